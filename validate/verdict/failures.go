package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// Failures are grouped by address for this many addresses.
	maxAddresses = 16
	// So many ids of each group are looked for in the commands' output.
	maxFailureIDs = 1000
)

// failureKey is what the requests of one Failure have in common.
type failureKey struct {
	outcome history.Outcome
	conn    history.ConnUse
	reason  history.Reason
	cause   history.Cause
	status  uint16
	address string
}

// failureGroup gathers a Failure.
type failureGroup struct {
	result.Failure
	firstSeq   int64 // of First
	firstClass *timeline.Class
	firstAdded result.Millis // of its kind, in a run with background errors
	server     string
	answered   bool // the first had a status
	ids        []string
}

// failureLog groups the requests that were not OK.
type failureLog struct {
	groups    map[failureKey]*failureGroup
	addresses []string // that any request went to
	firstOK   timeline.ByClass[timeline.Occurrences]
	server    string // the Server header of an OK response

	// These are for Clients.
	idleCloses, resendable, causeUnknown int64
}

func (l *failureLog) add(record *history.Record, r *timeline.Request) {
	if record.Address != "" && len(l.addresses) < maxAddresses {
		l.addresses = timeline.AppendNew(l.addresses, record.Address)
	}
	if r.Outcome == history.OK {
		l.server = max(l.server, record.Server) // whatever the order of arrival
		if first := l.firstOK.Of(r.Class); first.Count == 0 || r.Due < first.First {
			*first = timeline.Occurrences{Count: 1, First: r.Due, Last: r.Due}
		}
		return
	}
	g := l.groupOf(record, r)
	if g.Count == 0 || cmp.Or(cmp.Compare(result.Millis(r.Due), g.First.Due), cmp.Compare(r.ID, g.First.ID)) < 0 {
		g.First = result.Example{
			Due: result.Millis(r.Due), At: result.Millis(r.Ended()), ID: r.ID, Class: record.Class,
			Detail: record.Detail,
		}
		if r.Reason == history.Timeout {
			g.First.At = g.First.Due
		}
		g.firstSeq, g.firstClass = r.Seq, r.Class
		g.server, g.answered = record.Server, r.Status != 0
	}
	g.Count++
	if len(g.ids) < maxFailureIDs && r.Outcome != history.Unsent {
		g.ids = append(g.ids, r.ID)
	}
	l.countForClients(record)
}

func (l *failureLog) groupOf(record *history.Record, r *timeline.Request) *failureGroup {
	key := failureKey{outcome: r.Outcome, conn: r.Conn, reason: r.Reason}
	if r.Reason == history.Status {
		key.status = r.Status
	}
	if slices.Contains([]history.Cause{history.IdleClose, history.Race, history.InFlight}, record.Cause) {
		key.cause = record.Cause
	}
	if slices.Contains(l.addresses, record.Address) {
		key.address = record.Address
	}
	if l.groups[key] == nil {
		f := result.Failure{
			Outcome: r.Outcome, Reason: r.Reason, Status: int(key.status), Cause: key.cause, Address: key.address,
		}
		if r.Conn != history.NoConn {
			f.Reused = new(r.Conn == history.ReusedConn)
		}
		l.groups[key] = &failureGroup{Failure: f}
	}
	return l.groups[key]
}

// countForClients notes the failures that a better client would not have had.
// Clients resend only what failed on a connection that they had used before.
func (l *failureLog) countForClients(record *history.Record) {
	switch {
	case record.Outcome != history.Transport:
	case record.Cause == history.IdleClose:
		l.idleCloses++
	case record.Cause != "" && record.Conn == history.ReusedConn && !record.Write,
		record.Reason == history.RefusedStream:
		l.resendable++
	case record.Cause == "" && record.Reason == history.StaleConn:
		l.causeUnknown++
	}
}

// clients is nil if the history does not say why connections ended.
func (l *failureLog) clients(s *result.Summary) *result.Clients {
	if l.causeUnknown > 0 {
		return nil
	}
	c := &result.Clients{Simple: s.Counts.Errors()}
	c.Careful = c.Simple - l.idleCloses
	c.Resending = c.Careful - l.resendable
	if s.Start.Load.Stale == history.StaleRedial {
		c.Simple += s.Connections.IdleCloses // we looked first, and a simple client would not have
	}
	return c
}

// sorted returns the groups, the most frequent first.
func (l *failureLog) sorted() []*failureGroup {
	keys := slices.SortedFunc(maps.Keys(l.groups), func(x, y failureKey) int {
		a, b := l.groups[x], l.groups[y]
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.First.Due, b.First.Due),
			cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Status, b.Status),
			cmp.Compare(x.conn, y.conn), cmp.Compare(x.cause, y.cause), cmp.Compare(x.address, y.address))
	})
	groups := make([]*failureGroup, len(keys))
	for i, key := range keys {
		groups[i] = l.groups[key]
	}
	return groups
}

// fill comes after the checkers, since advice uses what they found.
func (l *failureLog) fill(s *result.Summary, split *timeline.Failures, output *outputLog, deployed stack.Name) {
	s.Clients = l.clients(s)
	l.setBackground(split)
	s.Failures = []result.Failure{}
	pointedToRecipe := false
	for _, g := range l.sorted() {
		f := g.Failure
		if len(l.addresses) < 2 {
			f.Address = "" // the others refused, so this one tells nothing
		}
		f.First.Time = s.Time(f.First.At)
		known := l.context(g, s)
		f.Advice = known.advice()
		if known.BlamesDeploy() && !pointedToRecipe {
			f.Advice = stack.WithRecipe(f.Advice, cmp.Or(deployed, stack.In(g.server)))
			pointedToRecipe = true
		}
		f.Output = output.holding(g.ids)
		s.Failures = append(s.Failures, f)
	}
}

// setBackground counts each group's failures that the baseline explains, and dates the group by the others.
func (l *failureLog) setBackground(split *timeline.Failures) {
	if split.Background == 0 {
		return
	}
	added := map[string]timeline.Occurrences{}
	for _, f := range split.Added {
		ofKind := added[f.Kind]
		ofKind.Add(f.Ended)
		added[f.Kind] = ofKind
	}
	totals := map[string]int64{}
	for _, g := range l.groups {
		totals[timeline.FailureKind(g.Reason, g.Status)] += g.Count
	}
	// Groups of one kind differ only in their connection or address, so they share alike.
	for _, g := range l.sorted() {
		kind := timeline.FailureKind(g.Reason, g.Status)
		if ofKind := added[kind]; g.Outcome.Failed() {
			own := (ofKind.Count*g.Count + totals[kind] - 1) / totals[kind]
			g.Background, g.firstAdded = g.Count-own, result.Millis(ofKind.First)
			ofKind.Count, totals[kind] = ofKind.Count-own, totals[kind]-g.Count
			added[kind] = ofKind
		}
	}
}

func (l *failureLog) context(g *failureGroup, s *result.Summary) failureContext {
	chances := s.Counts.Started()
	switch g.Reason {
	case history.IDMismatch:
		chances = s.Checks[history.CheckID]
	case history.VersionMismatch:
		chances = s.Checks[history.CheckVersion]
	}
	processes := int64(max(1, s.Start.Shard.Count, s.Start.Merged))
	firstOK, began := l.firstOK.Of(g.firstClass), l.began(g)
	isMidRun := firstOK.Count > 0 && time.Duration(began)-firstOK.First >= traffic.MidRun
	atDeploy := s.Deploy != nil && began >= s.Deploy.Start
	return failureContext{
		Outcome: g.Outcome, Reason: g.Reason, Status: g.Status, Cause: g.Cause, Server: g.server,
		Always: s.Reasons[g.Reason] >= chances,
		// A process's first request never has to wait for another to end.
		BeforeProcess: 0 <= g.firstSeq && g.firstSeq < processes,
		MidRun:        isMidRun || atDeploy && firstOK.Count > 0,
		AtDeploy:      atDeploy,
		Restarted:     len(s.Restarts) > 0 || len(s.Versions) > 1,
		Scattered:     scattered(s),
		Slow:          g.First.At-g.First.Due >= result.Millis(traffic.CutAtLeast),
		OnlyAt:        l.onlyAt(g),
		Answered:      g.answered,
		Redials:       s.Start.Load.Stale == history.StaleRedial,
	}
}

// onlyAt returns the address of g, if the run reached others and none of them
// failed in the same way.
func (l *failureLog) onlyAt(g *failureGroup) string {
	for _, other := range l.groups {
		if len(l.addresses) < 2 || other.Reason == g.Reason && other.Status == g.Status && other.Address != g.Address {
			return ""
		}
	}
	return g.Address
}

// began is when the first failure of g's kind came, on any connection or address.
func (l *failureLog) began(g *failureGroup) result.Millis {
	began := g.First.At
	for _, other := range l.groups {
		if other.Reason == g.Reason && other.Status == g.Status {
			began = min(began, other.First.At)
		}
	}
	return max(began, g.firstAdded)
}

// scattered reports whether failures stood among successes, and not in a block.
func scattered(s *result.Summary) bool {
	// An outage is scattered if it has only a few failures, or a success for every few of them.
	const fewFailures, failuresPerSuccess = 2, 4
	var among, failed int64
	for _, o := range s.Outages {
		failed += o.Failed
		if o.Failed <= fewFailures || failuresPerSuccess*o.Succeeded >= o.Failed {
			among += o.Failed
		}
	}
	return 2*among >= failed
}
