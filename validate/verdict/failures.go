package verdict

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/advice"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// Failures are grouped by address for this many addresses.
	maxAddresses = 16
	// So many ids of each group are looked for in the commands' output.
	maxFailureIDs = 1000
	// singledOutAlpha is the chance of blaming a class that only happened to get all the failures.
	singledOutAlpha = 0.001
	// A class with this share of the requests stands for the service.
	mostRequests = 0.75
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
	firstSeq          int64 // of First
	firstClass        *timeline.Class
	added             timeline.Occurrences // of its kind, in a run with background errors
	server            string
	answered          bool // the first had a status
	ids               []string
	last              time.Duration // when the last failed
	classes, versions []string      // the first two of each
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
	g.last = max(g.last, r.Ended())
	g.classes, g.versions = firstTwo(g.classes, record.Class), firstTwo(g.versions, record.Version)
	if len(g.ids) < maxFailureIDs && r.Outcome != history.Unsent {
		g.ids = append(g.ids, r.ID)
	}
	l.countForClients(record)
}

// firstTwo adds a name to a list that only has to tell one name from several.
func firstTwo(names []string, name string) []string {
	if len(names) == 2 {
		return names
	}
	return timeline.AppendNew(names, name)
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
func (l *failureLog) fill(s *result.Summary, split *timeline.Failures, output *outputLog, adviser advice.Adviser) {
	s.Clients = l.clients(s)
	l.setBackground(split)
	s.Failures = []result.Failure{}
	for _, g := range l.sorted() {
		f := g.Failure
		if len(l.addresses) < 2 {
			f.Address = "" // the others refused, so this one tells nothing
		}
		f.First.Time = s.Time(f.First.At)
		known := l.describe(g, s)
		known.MayBeBackground = split.MayBeBackground
		f.OnlyClass = known.OnlyClass
		f.Advice = adviser.OnFailures(known)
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
			g.Background, g.added = g.Count-own, ofKind
			ofKind.Count, totals[kind] = ofKind.Count-own, totals[kind]-g.Count
			added[kind] = ofKind
		}
	}
}

// describe says what sets a group apart, together with the others of its kind, which differ only in their connection
// or address.
func (l *failureLog) describe(g *failureGroup, s *result.Summary) advice.Failures {
	f := advice.Failures{Failure: g.Failure, Began: g.First.At, Server: g.server, Answered: g.answered}
	var count int64
	var addresses, classes, versions []string
	for _, other := range l.groups {
		if other.Reason == g.Reason && other.Status == g.Status {
			f.Began, f.Ended = min(f.Began, other.First.At), max(f.Ended, result.Millis(other.last))
			count, addresses = count+other.Count, append(addresses, other.Address)
			classes, versions = append(classes, other.classes...), append(versions, other.versions...)
		}
	}
	if g.added.Count > 0 {
		f.Began, f.Ended = result.Millis(g.added.First), result.Millis(g.added.Last)
	}
	f.OnlyVersion = onlyOne(versions)
	if len(l.addresses) > 1 {
		f.OnlyAt = onlyOne(addresses)
	}
	// A class is singled out if chance would hardly have spared the others, and it is not just the one in flight.
	f.InFlight = g.First.At-g.First.Due >= result.Millis(traffic.CutAtLeast)
	share := float64(g.firstClass.Counts.Started()) / float64(max(s.Counts.Started(), 1))
	if share < mostRequests && math.Pow(share, float64(count)) < singledOutAlpha && !f.InFlight {
		f.OnlyClass = onlyOne(classes)
	}

	chances := s.Counts.Started()
	switch g.Reason {
	case history.IDMismatch:
		chances = s.Checks[history.CheckID]
	case history.VersionMismatch:
		chances = s.Checks[history.CheckVersion]
	}
	f.Always = s.Reasons[g.Reason] >= chances
	// A process's first request never has to wait for another to end.
	f.BeforeProcess = 0 <= g.firstSeq && g.firstSeq < int64(max(1, s.Start.Shard.Count, s.Start.Merged))
	firstOK := l.firstOK.Of(g.firstClass)
	atDeploy := s.Deploy != nil && f.Began >= s.Deploy.Start
	f.MidRun = firstOK.Count > 0 && (atDeploy || time.Duration(f.Began)-firstOK.First >= traffic.MidRun)
	return f
}

// onlyOne returns the name that all have, or nothing.
func onlyOne(names []string) string {
	if len(slices.Compact(slices.Clone(names))) > 1 {
		return ""
	}
	return names[0]
}
