package users

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxWriteIDs = 1000

type writeChecker struct {
	check.Base
	*timeline.Timeline
	writes []*writeClass
	byName map[string]*writeClass

	lost, duplicated, recovered writeSet
	problem                     string // why the first unknown write is unknown
}

// writeClass counts the writes of one class.
type writeClass struct {
	history.WriteClass
	started, acknowledged int64
	answered              int64 // read-backs that said how many copies there are
	kept, found, lost     int64 // found is stored at least once

	lastAcknowledged, lastLost time.Duration // due times
}

// writeSet gathers the writes that met one fate, dated by their due times.
type writeSet struct {
	timeline.Occurrences
	list []history.OddWrite
}

func (o *writeSet) add(w *history.OddWrite) {
	o.AddUnordered(time.Duration(w.Due))
	if len(o.list) < maxWriteIDs {
		o.list = append(o.list, *w)
	}
}

func (o *writeSet) ids() []string {
	slices.SortFunc(o.list, func(a, b history.OddWrite) int {
		return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.ID, b.ID))
	})
	ids := []string{}
	for _, w := range o.list {
		ids = append(ids, w.ID)
	}
	return ids
}

// NewWriteChecker returns a checker that compares the writes that were started with those that were read
// back. The first come from the records, so a write that no event tells of is
// unknown and never kept.
func NewWriteChecker(t *timeline.Timeline) check.Checker {
	c := &writeChecker{Timeline: t, byName: map[string]*writeClass{}}
	for _, declared := range t.Load.Users.Writes {
		class := &writeClass{WriteClass: declared}
		c.writes = append(c.writes, class)
		c.byName[declared.Class] = class
	}
	return c
}

func (c *writeChecker) AddRequest(r *timeline.Request) {
	class := c.byName[r.Class.Name]
	if class == nil {
		return
	}
	class.started++
	if r.Outcome == history.OK && r.Status < http.StatusBadRequest {
		class.acknowledged++
		class.lastAcknowledged = r.Due
	}
}

func (c *writeChecker) AddMark(m *history.Mark) {
	switch event := m.Event.(type) {
	case *history.ReadBacks:
		if class := c.byName[event.Class]; class != nil {
			class.answered += event.Kept + event.Absent
			class.kept += event.Kept
			class.found += event.Kept
			c.problem = cmp.Or(event.Abandoned, c.problem)
		}
	case *history.OddWrite:
		if class := c.byName[event.Class]; class != nil {
			c.addOddWrite(class, event)
		}
	}
}

func (c *writeChecker) addOddWrite(class *writeClass, w *history.OddWrite) {
	switch {
	case w.Copies < 0:
		c.problem = cmp.Or(c.problem, w.Problem)
		return
	case w.Copies == 0:
		class.lost++
		class.lastLost = max(class.lastLost, time.Duration(w.Due))
		c.lost.add(w)
	case w.Copies == 1:
		class.found++
		c.recovered.add(w)
	default:
		class.found++
		c.duplicated.add(w)
	}
	class.answered++
}

// sum adds up the classes. Its Counted says whether any counts copies.
func (c *writeChecker) sum() (all writeClass, unknown int64) {
	for _, class := range c.writes {
		all.Counted = all.Counted || class.Counted
		all.started += class.started
		all.acknowledged += class.acknowledged
		all.kept += class.kept
		unknown += max(class.started-class.answered, 0)
	}
	return all, unknown
}

func (c *writeChecker) ImpliedGates() []gate.Gate {
	gates := []gate.Gate{gate.Zero(gate.WritesLost)}
	if all, _ := c.sum(); all.Counted {
		gates = append(gates, gate.Zero(gate.WritesDuplicated))
	}
	return gates
}

func (c *writeChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	all, _ := c.sum()
	switch subject.Metric {
	case gate.WritesLost:
		m = check.Measurement{Value: c.lost.Count, Total: all.acknowledged, Finding: c.losses()}
	case gate.WritesDuplicated:
		m = check.Measurement{Value: c.duplicated.Count, Total: all.started, Finding: c.duplicates()}
		if !all.Counted {
			m.Unknown = check.Findingf("copies_uncounted", "no verify has a count, so a second copy could not be seen")
		}
	default:
		return m, false
	}
	m.Doubt = c.doubt()
	m.Headline = m.Finding
	return m, true
}

func (c *writeChecker) losses() *result.Finding {
	all, _ := c.sum()
	f := check.Findingf("writes_lost",
		"%v of %v got lost", c.lost.Count, human.Plural(all.acknowledged, "acknowledged write"))
	f.Next = "Store a write for good before answering, and flush queues on SIGTERM."
	var neverFound []string
	for _, class := range c.writes {
		if class.lost > 0 && class.lastLost >= class.lastAcknowledged {
			f.Next = "The newest writes are among them: if writes take time to appear, give the verify a longer within."
		}
		if class.lost > 0 && class.found == 0 {
			neverFound = append(neverFound, class.Class)
		}
	}
	switch {
	case len(neverFound) > 0:
		f.Text += "; no write of " + human.List(neverFound) + " was found at all, so its verify may be wrong"
		f.Next = "Check the verify with --once. If writes take time to appear, give it a within."
	case c.Deploy != nil && c.lost.Count > 0 && c.lost.First < time.Duration(c.Deploy.Start):
		f.Text += human.Sprintf(", made from %v before the deploy", time.Duration(c.Deploy.Start)-c.lost.First)
	case c.lost.Count > 1:
		f.Text += ", all made within " + human.Duration(c.lost.Last-c.lost.First)
	}
	return f
}

func (c *writeChecker) duplicates() *result.Finding {
	all, _ := c.sum()
	f := check.Findingf("writes_duplicated", "%v of %v got stored more than once",
		c.duplicated.Count, human.Plural(all.started, "write"))
	if c.duplicated.Count > 0 {
		f.Text += ": each was sent once, so something retried it"
	}
	return f.WithNext("Keep the proxy from retrying writes, or make them idempotent by their id.")
}

func (c *writeChecker) doubt() *result.Finding {
	all, unknown := c.sum()
	if unknown > 0 {
		return check.Findingf("writes_unknown", "%v could not be read back: %v",
			human.Plural(unknown, "write"), cmp.Or(c.problem, "the run ended first"))
	}
	for _, class := range c.writes {
		switch {
		case class.answered > class.started:
			return check.Findingf("extra_read_backs", "the history holds more read-backs than writes")
		// A shard that is judged alone may miss a class that the others sent.
		case class.acknowledged == 0 && (c.Shard.Count <= 1 || all.acknowledged == 0):
			return check.Findingf("no_write_acknowledged", "no write of %v was acknowledged", class.Class)
		}
	}
	return nil
}

func (c *writeChecker) Judge(s *result.Summary, j *check.Judgement) {
	all, unknown := c.sum()
	s.Writes = &result.Writes{
		Acknowledged: all.acknowledged, Kept: all.kept, Unknown: unknown,
		Lost: c.lost.Count, Duplicated: c.duplicated.Count, Recovered: c.recovered.Count,
		LostIDs: c.lost.ids(), DuplicatedIDs: c.duplicated.ids(),
	}
	if c.lost.Count > 0 {
		c.addHarm(j, c.lost.Occurrences, c.losses())
	}
	if c.duplicated.Count > 0 {
		c.addHarm(j, c.duplicated.Occurrences, c.duplicates())
	}
	if c.recovered.Count > 0 {
		j.AddEvent(c.recovered.First, result.EventWrite,
			"%v failed for the client yet got stored, so trying again would make a second copy",
			human.Plural(c.recovered.Count, "write"))
	}
	for _, class := range c.writes {
		if !class.Counted {
			what := "whether a write of " + class.Class + " was stored twice: its verify has no count"
			j.AddUnchecked("copies_uncounted", what, "")
		}
	}
	if all.kept == all.acknowledged && c.duplicated.Count == 0 && c.doubt() == nil {
		j.AddProved(check.Findingf("writes_kept", "every acknowledged write was read back (%v)", all.kept))
	}
}

// addHarm tells of writes that came to harm. The history knows only when they were made, and those from before a
// deploy were harmed no sooner than it began.
func (c *writeChecker) addHarm(j *check.Judgement, made timeline.Occurrences, found *result.Finding) {
	from := made.First
	if c.Deploy != nil {
		from = max(from, time.Duration(c.Deploy.Start))
	}
	j.AddHarm(from, max(from, made.Last), result.EventWrite, found.Text)
}
