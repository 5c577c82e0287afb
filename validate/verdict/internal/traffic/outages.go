package traffic

import (
	"container/heap"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	maxCut = 1 << 16 // requests that wait to be dated by their failure
	// A request that fails within atOnce is dated by its due time.
	atOnce = 20 * time.Millisecond
	// CutAtLeast is how long a request, or its class, must take for a failure to be a cut in flight.
	CutAtLeast = 100 * time.Millisecond
)

type outageChecker struct {
	check.Base
	*timeline.Timeline
	all   outageLog // of every failure
	tape  outageTape
	final *outageLog // set by Judge
	// cut holds the requests that were cut in flight, until the run reaches the
	// time at which they failed. That time stands in their due field.
	cut  timeline.RequestHeap
	cuts []result.Cut
}

// NewOutageChecker returns a checker that times and lists the outages. A pass needs each to have ended.
func NewOutageChecker(t *timeline.Timeline) check.Checker {
	return &outageChecker{Timeline: t}
}

func (c *outageChecker) AddRequest(r *timeline.Request) {
	c.releaseCut(r.Due)
	if !r.Outcome.Failed() {
		c.add(r)
		return
	}

	if !c.wasCut(r) || len(c.cut) >= maxCut {
		c.add(r)
		return
	}
	if len(c.cuts) < maxCut {
		c.cuts = append(c.cuts, result.Cut{Due: result.Millis(r.Due), End: result.Millis(r.Ended()), Outcome: r.Outcome})
	}
	redated := *r
	redated.Due = r.Ended()
	heap.Push(&c.cut, &redated)
}

// wasCut reports whether a failed request was going as usual until it failed.
// One that timed out or was held was in trouble from its due time on.
func (c *outageChecker) wasCut(r *timeline.Request) bool {
	p := c.Baselines.Of(r.Class)
	known := &p.Stalls.RollingMedian
	if !c.DeployBegun(r.Due) && c.DeployBegun(r.Ended()) && r.ServerTime() < CutAtLeast {
		return true // the deploy must not follow its effect
	}
	if r.ServerTime() < atOnce || max(r.ServerTime(), known.Usual) < CutAtLeast || r.Reason == history.Timeout {
		return false
	}
	if known.Limit == 0 || r.ServerTime() <= p.Before.Max() {
		return true
	}
	return r.ServerTime() <= known.Limit && (r.InFlight || r.ServerTime() <= 2*known.Usual)
}

func (c *outageChecker) releaseCut(until time.Duration) {
	for len(c.cut) > 0 && c.cut[0].Due < until {
		c.add(heap.Pop(&c.cut).(*timeline.Request))
	}
}

func (c *outageChecker) add(r *timeline.Request) {
	s := step{
		at: r.Due, position: r.Position, class: r.Class, failed: r.Outcome.Failed(), status: r.Status, reason: r.Reason,
	}
	if c.HasBaseline() {
		c.tape.add(s, &c.all)
	}
	c.all.add(s)
}

// outages returns those that the service's own failures had no part in.
func (c *outageChecker) outages() *outageLog {
	switch {
	case c.final != nil:
		return c.final
	case c.Failures().Background == 0:
		return &c.all
	default:
		return c.tape.replay(c.Failures())
	}
}

// isScattered reports whether an outage is only some of the failures that a deploy check's gates allow by their number.
func (c *outageChecker) isScattered(o result.Outage) bool {
	const fewFailures, successesPerFailure = 5, 4
	timed, counted := c.tolerance("")
	return c.HasBaseline() && counted && !timed && (o.Failed < fewFailures || o.Succeeded > successesPerFailure*o.Failed)
}

func (c *outageChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	if subject.Metric != gate.Outage {
		return m, false
	}
	log := c.outages()
	clock := &log.whole
	if subject.Class != "" {
		clock = log.clocks.Of(c.ClassesOf(subject)[0])
	}
	m.Value = int64(clock.longest)
	if clock.count == 0 {
		m.Finding = check.Findingf("outage", "there was no outage")
	}
	return m, true
}

// unended returns an outage whose end the run did not see, if a gate tolerates
// failures and there is one.
func (c *outageChecker) unended(end time.Duration) *result.Finding {
	if len(c.Gates) == 0 {
		return nil
	}
	log := c.outages()
	for _, class := range c.Classes.Listed() {
		clock := log.clocks.Of(class)
		timed, counted := c.tolerance(class.Name)
		if clock.trailing > 0 && (timed || counted && c.all.clocks.Of(class).endsDown()) {
			if log.whole.trailing == 0 {
				return unendedOutage("the last outage of "+class.Name, end-clock.start)
			}
			return unendedOutage("the last outage", end-clock.start)
		}
		// The last request may succeed while every second one still fails.
		if timed && clock.count > 0 && log.current.Failed > 1 && end-clock.end < outageJoin {
			return unendedOutage("the last outage", end-log.whole.start)
		}
	}
	return nil
}

func unendedOutage(name string, length time.Duration) *result.Finding {
	return check.Findingf("outage_unended", "%v had no end: it began %v before the run's end, and may have gone on",
		name, max(0, length)).WithNext("Check that the service is up, and run for longer.")
}

// tolerance says how the written gates limit a class's failures: by their time,
// or by their number. A gate that asks for failures, or allows all, limits none.
func (c *outageChecker) tolerance(class string) (timed, counted bool) {
	for _, g := range c.Gates {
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

func (c *outageChecker) WaitsFor(end time.Duration) check.Wait {
	return check.Wait{Reason: c.unended(end)}
}

func (c *outageChecker) Judge(s *result.Summary, j *check.Judgement) {
	end := time.Duration(s.Duration)
	c.releaseCut(math.MaxInt64)
	c.final = c.outages()
	c.final.finish(end, c.Classes.All)
	s.Outages, s.OutageCount = []result.Outage{}, c.final.whole.count
	var scattered timeline.Occurrences
	for _, o := range c.final.list {
		o.StartTime = result.InstantOf(c.Start, o.Start)
		if c.isScattered(o) {
			scattered.Add(time.Duration(o.Start))
			scattered.Count += o.Failed - 1
			s.OutageCount--
		} else {
			s.Outages = append(s.Outages, o)
		}
	}
	s.Cuts = c.cuts
	if unended := c.unended(end); unended != nil && !c.EndedEarly() {
		j.AddMissingEvidence(unended)
	}

	if scattered.Count > 0 {
		j.AddEvent(scattered.First, result.EventNote, "%v, from here on",
			human.Plural(scattered.Count, "scattered failure"))
	}
	otherFailures := s.Counts.Errors() - c.Failures().Background - scattered.Count
	top, rest := check.MostSevere(s.Outages, func(o result.Outage) int64 { return int64(o.Length()) })
	for _, o := range top {
		j.AddHarm(time.Duration(o.Start), time.Duration(o.End), result.EventOutage, describeOutage(o, s))
		otherFailures -= o.Failed
	}
	if len(rest) > 0 {
		text := human.Sprintf("the first of %v more outages, in which %v failed",
			s.OutageCount-int64(len(top)), human.Plural(otherFailures, "request"))
		j.AddHarm(time.Duration(rest[0].Start), 0, result.EventOutage, text)
	}
}
