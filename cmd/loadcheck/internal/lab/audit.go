package lab

import (
	"github.com/loadcheck/loadcheck/validate/history"
)

// audit sets what the client saw of each request beside the servers' own logs.
type audit struct {
	history.Discard
	succeeded map[string]bool // by request id
	// earlier is how many entries each log had before the run. A rollback's run
	// follows another on the same servers.
	earlier map[*serverLog]int
}

func newAudit(logs []*serverLog) (*audit, error) {
	a := &audit{succeeded: map[string]bool{}, earlier: map[*serverLog]int{}}
	for _, log := range logs {
		entries, err := log.read()
		if err != nil {
			return nil, err
		}
		a.earlier[log] = len(entries)
	}
	return a, nil
}

// Records implements history.Sink.
func (a *audit) Records(records []history.Record) error {
	for _, record := range records {
		a.succeeded[record.ID] = record.Outcome == history.OK
	}
	return nil
}

// compare fills in the trial's figures that come from the logs alone. It returns
// how many requests succeeded for the client, and yet are in no log.
func (a *audit) compare(t *Trial) (unlogged int, err error) {
	starts := map[string]int{}
	served := map[string]bool{}
	t.RanTwice = map[string]int64{}
	for log, earlier := range a.earlier {
		entries, err := log.read()
		if err != nil {
			return 0, err
		}
		for _, entry := range entries[earlier:] {
			switch entry.event {
			case began:
				starts[entry.id]++
				if starts[entry.id] == 2 {
					t.RanTwice[entry.method]++
				}
			case answered:
				served[entry.id] = true
			}
		}
	}
	for id, succeeded := range a.succeeded {
		if served[id] {
			t.Served++
		}
		if succeeded && starts[id] == 0 {
			unlogged++
		}
	}
	return unlogged, nil
}
