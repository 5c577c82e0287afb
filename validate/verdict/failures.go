package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// A failure that took this long was not a connection found dead on arrival.
const inFlightAtLeast = 250 * time.Millisecond

// failureKey is what the requests of one Failure have in common.
type failureKey struct {
	outcome validate.Outcome
	conn    history.ConnUse
	reason  validate.Reason
	status  uint16
}

// failureGroup gathers a Failure.
type failureGroup struct {
	Failure
	firstSeq int64 // of First
	inFlight int64 // how many had been under way for a while
}

type failureGroups map[failureKey]*failureGroup

func (groups failureGroups) add(record *history.Record, r *request) {
	key := failureKey{outcome: r.outcome, conn: r.conn, reason: r.reason}
	if r.outcome == validate.HTTP {
		key.status = r.status
	}
	g := groups[key]
	if g == nil {
		g = &failureGroup{Failure: Failure{Outcome: r.outcome, Reason: r.reason, Status: int(key.status)}}
		if r.conn != history.NoConn {
			g.Reused = new(r.conn == history.ReusedConn)
		}
		groups[key] = g
	}
	if g.Count == 0 || cmp.Or(cmp.Compare(Millis(r.due), g.First.Due), cmp.Compare(r.id, g.First.ID)) < 0 {
		g.First = Example{Due: Millis(r.due), ID: r.id, Class: record.Class, Detail: record.Detail}
		g.firstSeq = r.seq
	}
	g.Count++
	if r.took() >= inFlightAtLeast {
		g.inFlight++
	}
}

// figures returns the groups, the most frequent first.
func (groups failureGroups) figures(s *Summary) []Failure {
	keys := slices.SortedFunc(maps.Keys(groups), func(x, y failureKey) int {
		a, b := groups[x], groups[y]
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.First.Due, b.First.Due),
			cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Reason, b.Reason),
			cmp.Compare(a.Status, b.Status), cmp.Compare(x.conn, y.conn))
	})
	failures := make([]Failure, len(keys))
	for i, key := range keys {
		failures[i] = groups[key].Failure
		failures[i].Advice = groups[key].advice(s).String()
	}
	return failures
}

func (g *failureGroup) advice(s *Summary) finding.Advice {
	chances := s.Counts.Started()
	switch g.Reason {
	case validate.IDMismatch:
		chances = s.Checks[validate.CheckID]
	case validate.VersionMismatch:
		chances = s.Checks[validate.CheckVersion]
	}
	processes := int64(max(1, s.Start.Shard.Count, s.Start.Merged))
	return finding.Advice{
		Outcome: g.Outcome, Reason: g.Reason, Status: g.Status,
		Always: s.Reasons[g.Reason] >= chances,
		// A process's first request never has to wait for another to end.
		BeforeProcess:  0 <= g.firstSeq && g.firstSeq < processes,
		MostlyInFlight: 2*g.inFlight > g.Count,
		Redials:        s.Start.Load.Stale == history.StaleRedial,
	}
}
