package baseline

import (
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// brokenShare is how much of a class may fail at the end, whatever the baseline, unless a gate allows more.
	brokenShare = 0.05
	// mostly is the share of failures from which a service counts as down.
	mostly = 0.5
	// healthAlpha is the chance of calling a class broken that fails half as often as it may.
	healthAlpha = 0.0005
)

// health is how one class's requests fared in a stretch.
type health struct {
	class    string
	requests window
	limit    float64
}

// health looks at the run's last stretch: the settled time, or --stable-for if that is longer.
func (c *errorChecker) health(class *timeline.Class, end time.Duration) health {
	h := health{class.Name, c.settled(class, end), brokenShare}
	if last := c.after(class, end).from(end - c.Criteria.StableFor); len(last) > len(h.requests) {
		h.requests = last
	}
	for _, g := range c.Gates {
		switch {
		case g.Class != "" && g.Class != class.Name || !g.Metric.CountsFailures() || g.Metric == gate.AddedErrors:
		case !g.LimitsFailures(): // it asks for failures
			h.limit = 1
		case g.Percent:
			h.limit = max(h.limit, g.Limit/100)
		}
	}
	return h
}

func (h health) isOver() bool { return h.requests.failedShare() > h.limit }

func (h health) isDown() bool { return h.isOver() && h.requests.failedShare() >= mostly }

// isFailing reports whether the share is over the limit, by more than chance explains in a service that keeps to half
// of it, and whether failures go on to the end.
func (h health) isFailing() bool {
	const mostTogether = 5 // a longer run of failures is no chance clump
	failed, runs := float64(h.requests.count(hasFailed)), 0.0
	for i, p := range h.requests {
		if p.failed && (i == 0 || !h.requests[i-1].failed) {
			runs++
		}
	}
	if !h.isOver() || h.requests.thirds()[2].failedShare() <= h.limit/2 {
		return false
	}
	together := min(failed/runs, mostTogether)
	k, n := failed/together, float64(len(h.requests))/together
	return mathext.RegIncBeta(k, n-k+1, h.limit/2) < healthAlpha
}

func (h health) finding() *result.Finding {
	return check.Findingf("still_failing", "%v of %v still failed at the end (%v of the last %v)",
		human.Percent(h.requests.failedShare()), h.class, h.requests.count(hasFailed), len(h.requests))
}

// judgeHealth fails a run that ends with a class broken, and tells of one that was broken and is no longer.
func (c *errorChecker) judgeHealth(end time.Duration, j *check.Judgement) {
	var repaired *result.Finding
	for _, class := range c.Classes.Listed() {
		after := c.health(class, end)
		before := health{class.Name, c.before(class, end), after.limit}
		isUnexplained := len(c.Failures().Added) > 0 && !c.HasGateOn(gate.Errors, gate.AddedErrors, gate.Outage,
			gate.HTTP, gate.Transport, gate.Invalid) // and so fails the run already
		switch {
		case (after.isFailing() || after.isDown() && before.isDown()) && !isUnexplained && !c.EndedEarly():
			found := after.finding()
			if before.isOver() {
				found.Text += ", and " + human.Percent(before.requests.failedShare()) + " had before the change"
			}
			j.AddCheck(check.Condition{Name: "healthy end", Implied: true, Verdict: result.Fail, Finding: found})
			return
		case after.isDown() && !isUnexplained:
			j.AddMissingEvidence(after.finding().WithNext("Send more of it: raise --rps or --dur."))
			return
		case before.isFailing() && c.Load.Against == "" && !after.isOver() && len(after.requests) >= enoughSamples:
			repaired = check.Findingf(result.KindRepaired, "the deploy repaired the service: %v of %v failed before it, "+
				"and %v after", human.Percent(before.requests.failedShare()), class.Name,
				human.Percent(after.requests.failedShare()))
		}
	}
	if repaired != nil {
		j.AddProved(repaired)
	}
}
