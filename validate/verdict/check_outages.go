package verdict

import (
	"container/heap"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	maxOutages = 1000
	maxCut     = 1 << 16 // requests that wait to be dated by their failure
	// A request is dated by its due time if it fails at once, or sooner than
	// cutAtLeast in a class that is quicker than that.
	atOnce     = 20 * time.Millisecond
	cutAtLeast = 100 * time.Millisecond
)

// outageChecker times and lists the outages. A pass needs each to have ended.
type outageChecker struct {
	noChecks
	*run
	whole  outageClock
	clocks byClass[outageClock]
	// cut holds the requests that were cut in flight, until the run reaches the
	// time at which they failed. That time stands in their due field.
	cut requestHeap

	list      []result.Outage
	current   result.Outage
	succeeded int64 // since the latest failure
}

func newOutageChecker(t *run) *outageChecker {
	return &outageChecker{run: t, list: []result.Outage{}}
}

func (c *outageChecker) request(r *request) {
	c.releaseCut(r.due)
	if !r.outcome.Failed() {
		c.add(r)
		return
	}

	if !c.wasCut(r) || len(c.cut) >= maxCut {
		c.add(r)
		return
	}
	redated := *r
	redated.due = r.ended()
	heap.Push(&c.cut, &redated)
}

// wasCut reports whether a failed request was going as usual until it failed.
// One that timed out or was held was in trouble from its due time on.
func (c *outageChecker) wasCut(r *request) bool {
	p := c.paces.of(r.class)
	known := &p.finder.baseline
	if !c.deployBegun(r.due) && c.deployBegun(r.ended()) && r.took() < cutAtLeast {
		return true // the deploy must not follow its effect
	}
	if r.took() < atOnce || max(r.took(), known.usual) < cutAtLeast || r.reason == history.Timeout {
		return false
	}
	if known.limit == 0 || r.took() <= p.before.Max() {
		return true
	}
	return r.took() <= known.limit && (r.inFlight || r.took() <= 2*known.usual)
}

func (c *outageChecker) releaseCut(until time.Duration) {
	for len(c.cut) > 0 && c.cut[0].due < until {
		c.add(heap.Pop(&c.cut).(*request))
	}
}

func (c *outageChecker) add(r *request) {
	failed := r.outcome.Failed()
	c.clocks.of(r.class).add(r.due, failed)
	previous := c.whole.span()
	if c.whole.add(r.due, failed) {
		c.file(previous)
		c.current = result.Outage{Reasons: map[history.Reason]int64{}, Statuses: map[int]int64{}}
		c.succeeded = 0
	}
	if !failed {
		c.succeeded++
		return
	}
	c.current.Succeeded += c.succeeded
	c.succeeded = 0
	c.current.Failed++
	c.current.Reasons[r.reason]++
	if r.reason == history.Status && r.status != 0 {
		c.current.Statuses[int(r.status)]++
	}
}

// file lists the current outage. Once the list is full, its last place goes to
// the longest of the rest.
func (c *outageChecker) file(span result.Span) {
	c.current.Span = span
	c.current.StartTime = result.InstantOf(c.Start, span.Start)
	switch {
	case c.current.Failed == 0:
	case len(c.list) < maxOutages:
		c.list = append(c.list, c.current)
	case span.Length() > c.list[maxOutages-1].Length():
		c.list[maxOutages-1] = c.current
	}
}

func (c *outageChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	if subject.Metric != gate.Outage {
		return m, false
	}
	clock := &c.whole
	if subject.Class != "" {
		clock = c.clocks.of(c.classesOf(subject)[0])
	}
	m.value = int64(clock.longest)
	if clock.count == 0 {
		m.found = findingf("outage", "there was no outage")
	}
	return m, true
}

// unended returns an outage whose end the run did not see, if a gate tolerates
// failures and there is one.
func (c *outageChecker) unended(end time.Duration) *result.Finding {
	for _, class := range c.classes.listed() {
		clock := c.clocks.of(class)
		timed, counted := c.tolerance(class.name)
		if timed && clock.trailing > 0 || counted && clock.endsDown() {
			if c.whole.trailing == 0 {
				return unendedOutage("the last outage of "+class.name, end-clock.start)
			}
			return unendedOutage("the last outage", end-clock.start)
		}
		// The last request may succeed while every second one still fails.
		if timed && clock.count > 0 && c.current.Failed > 1 && end-clock.end < outageJoin {
			return unendedOutage("the last outage", end-c.whole.start)
		}
	}
	return nil
}

func unendedOutage(name string, length time.Duration) *result.Finding {
	return findingf("outage_unended", "%v had no end: it began %v before the run's end, and may have gone on",
		name, max(0, length)).WithNext("Check that the service is up, and run for longer.")
}

// tolerance says how the written gates limit a class's failures: by their time,
// or by their number. A gate that asks for failures, or allows all, limits none.
func (c *outageChecker) tolerance(class string) (timed, counted bool) {
	for _, g := range c.gates {
		switch {
		case g.Class != "" && g.Class != class:
		case g.Metric == gate.Outage:
			timed = true
		case !g.Metric.CountsFailures():
		case !g.LimitsFailures() || g.Percent && g.Holds(100):
			return false, false
		default:
			counted = counted || g.Limit > 0
		}
	}
	return timed, counted
}

func (c *outageChecker) waitsFor(end time.Duration) wait { return wait{reason: c.unended(end)} }

func (c *outageChecker) judge(s *result.Summary, j *judgement) {
	end := time.Duration(s.Duration)
	c.releaseCut(math.MaxInt64)
	for _, class := range c.classes.all {
		c.clocks.of(class).finish(end)
	}
	c.whole.finish(end)
	c.file(c.whole.span())
	s.Outages, s.OutageCount = c.list, c.whole.count
	if unended := c.unended(end); unended != nil && !c.endedEarly() {
		j.addMissingEvidence(unended)
	}

	told, rest := gravest(s.Outages, func(o result.Outage) int64 { return int64(o.Length()) })
	untoldFailures := s.Counts.Errors()
	for _, o := range told {
		j.addHarm(time.Duration(o.Start), time.Duration(o.End), result.EventOutage, describeOutage(o, s))
		untoldFailures -= o.Failed
	}
	if len(rest) > 0 {
		text := human.Sprintf("the first of %v more outages, in which %v failed",
			s.OutageCount-int64(len(told)), human.Plural(untoldFailures, "request"))
		j.addHarm(time.Duration(rest[0].Start), 0, result.EventOutage, text)
	}
}
