package lab

import (
	"fmt"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// audit sets what the client saw of each request beside the servers' own logs.
type audit struct {
	history.Discard
	succeeded map[string]bool // by request id
}

// Records implements history.Sink.
func (a *audit) Records(records []history.Record) error {
	for _, record := range records {
		a.succeeded[record.ID] = record.Outcome == validate.OK
	}
	return nil
}

// compare fills in the trial's figures that come from the logs alone. It fails
// if a log lacks work that the client saw done, since it could then lack more.
func (a *audit) compare(logs []*serverLog, t *Trial) error {
	starts := map[string]int{}
	served := map[string]bool{}
	t.RanTwice = map[string]int64{}
	for _, log := range logs {
		entries, err := log.read()
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if _, ours := a.succeeded[entry.id]; !ours {
				continue // it is of the run before a rollback
			}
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
	t.Served = int64(len(served))

	unlogged := 0
	for id, succeeded := range a.succeeded {
		if succeeded && starts[id] == 0 {
			unlogged++
		}
	}
	if unlogged > 0 {
		return fmt.Errorf("the servers' logs lack %s that succeeded", human.Plural(unlogged, "request"))
	}
	return nil
}
