package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// A failure that took this long was not a connection found dead on arrival.
const inFlightAtLeast = 250 * time.Millisecond

// failureKey is what the requests of one Failure have in common.
type failureKey struct {
	outcome validate.Outcome
	conn    history.ConnUse
	reason  uint8
	status  uint16
}

func (t *tally) addFailure(r *history.Record, p *point) {
	key := failureKey{outcome: r.Outcome, conn: r.Conn, reason: p.reason}
	if r.Outcome == validate.HTTP {
		key.status = p.status
	}
	example := Example{Due: Millis(p.due), ID: r.ID, Class: r.Class, Detail: r.Detail}
	f := t.failures[key]
	if f == nil {
		f = &Failure{Outcome: r.Outcome, Reason: t.reasons[p.reason], Status: int(key.status), First: example, firstSeq: r.Seq}
		if r.Conn != history.NoConn {
			f.Reused = new(r.Conn == history.ReusedConn)
		}
		t.failures[key] = f
	}
	f.Count++
	if p.latency-p.lag >= inFlightAtLeast {
		f.inFlight++
	}
	if example.Due < f.First.Due || example.Due == f.First.Due && example.ID < f.First.ID {
		f.First, f.firstSeq = example, r.Seq
	}
}

func (t *tally) sortedFailures() []Failure {
	keys := slices.SortedFunc(maps.Keys(t.failures), func(x, y failureKey) int {
		a, b := t.failures[x], t.failures[y]
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.First.Due, b.First.Due),
			cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Reason, b.Reason),
			cmp.Compare(a.Status, b.Status), cmp.Compare(x.conn, y.conn))
	})
	failures := make([]Failure, len(keys))
	for i, key := range keys {
		failures[i] = *t.failures[key]
	}
	return failures
}
