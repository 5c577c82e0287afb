package baseline

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/background"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// A noisy service's baseline is long enough once it has failed this many times, independently.
	enoughEvents = 20
	// After the change, the run waits until a rise of this many points in its error rate could not hide.
	hiddenRise = 3.5
	// hiddenAlpha is twice the chance that a greater rise than the stated one was there.
	hiddenAlpha = 0.01
)

// errorChecker judges the failures that the baseline does not explain, and whether the service ends in good health.
type errorChecker struct {
	check.Base
	*sides
}

func (c *errorChecker) ImpliedGates() []gate.Gate { return []gate.Gate{gate.Zero(gate.AddedErrors)} }

// NeedsBaseline asks for enough failures to know how they come, unless the service has none or is simply down.
func (c *errorChecker) NeedsBaseline(time.Duration) bool {
	b := c.Failures().Baseline
	return c.Tally.Counts.Errors() > 0 && b.Share() < mostly && b.Events() < enoughEvents
}

func (c *errorChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	if subject.Metric != gate.AddedErrors {
		return m, false
	}
	failures := c.Failures()
	m.Total = c.CountsOf(subject).Started()
	for _, f := range failures.Added {
		isTolerated := subject.Implied && c.Tolerates(f.Class, f.Outcome)
		if (subject.Class == "" || subject.Class == f.Class) && !isTolerated {
			m.Value++
		}
	}
	if failures.Unlisted > 0 {
		m.Doubt = check.Findingf("too_many_failures", "only the first %v failures were held against the baseline",
			int64(timeline.MaxFailures))
	}
	m.Headline = c.rise(failures)
	return m, true
}

// rise describes failures that are scattered among the service's own, as a change of rate. It is nil for others.
func (c *errorChecker) rise(failures *timeline.Failures) *result.Finding {
	requests, failed := c.SinceChange()
	added := int64(len(failures.Added))
	if !c.isNoisy() || added < enoughSamples || 2*failed < added {
		return nil
	}
	first, last := failures.Added[0], failures.Added[added-1]
	before, after := failures.Baseline.Share(), float64(failed)/float64(max(requests, 1))
	if isScattered := float64(added) < mostly*float64(last.Position-first.Position); !isScattered || after < 2*before {
		return nil
	}
	format := "errors rose from %v to %v (%v)"
	if c.Load.Against != "" {
		format = "the target failed %[2]v of requests (%[3]v), and the live service %[1]v"
	}
	return check.Findingf(result.KindErrorsRose, format, human.Percent(before), human.Percent(after), last.Kind)
}

// hidden returns the greatest rise in the error rate, in points, that the requests since the change leave open.
func (c *errorChecker) hidden() float64 {
	b := c.Failures().Baseline
	requests, failed := c.SinceChange()
	if requests == 0 {
		return 100
	}
	// Failures that come together count as one, and so do that many requests.
	together := float64(len(b.Failures)) / b.Events()
	thinned := func(failed, requests float64) []*sample.Sample {
		errors := int64(failed/together + 0.5)
		return []*sample.Sample{{Counts: result.Counts{HTTP: errors, OK: max(1, int64(requests/together)-errors)}}}
	}
	before, after := thinned(float64(len(b.Failures)), b.Requests), thinned(float64(failed), float64(requests))
	return max(0, sample.Errors(before, after, hiddenAlpha).High)
}

// isNoisy reports whether the baseline has failures that could cover for a deploy's.
func (c *errorChecker) isNoisy() bool {
	b := c.Failures().Baseline
	return len(b.Failures) > 0 && b.Share() < mostly && (c.Load.Against != "" || len(b.Recurring().Failures) > 0)
}

func (c *errorChecker) WaitsFor(end time.Duration) check.Wait {
	if !c.DeployEnded(end - c.Criteria.StableFor) {
		return check.Wait{}
	}
	for _, class := range c.Classes.Listed() {
		if h := c.health(class, end); h.isOver() {
			return check.Wait{Reason: h.finding(), Trouble: h.isFailing()}
		}
	}
	if c.isNoisy() && len(c.Failures().Added) == 0 && c.hidden() > hiddenRise {
		return check.Wait{Reason: check.Findingf("rise_could_hide", "a rise in errors could still hide")}
	}
	return check.Wait{}
}

func (c *errorChecker) Judge(s *result.Summary, j *check.Judgement) {
	failures := c.Failures()
	b := failures.Baseline
	s.BackgroundErrors = &failures.Background
	s.Regressions = append(append([]result.Regression{}, s.Regressions...), c.regressions(failures)...)
	c.judgeHealth(time.Duration(s.Duration), j)
	if c.Load.Against != "" {
		c.judgeLive(j)
	}
	if c.isNoisy() {
		j.AddCaveat(check.Findingf(result.KindBackground,
			"%v (%v of %v), and a rise of up to %v points could hide in that",
			c.describeBackground(b), int64(len(b.Failures)), int64(b.Requests), human.Number(roundUp(c.hidden()))))
	}
	if n := int64(len(b.Failures)); n > 0 && !c.isNoisy() && c.Load.Against == "" {
		j.AddWarning(check.Findingf("failed_before", "%v failed before the change (%v), which is not the deploy's doing",
			human.Plural(n, "request"), b.Failures[0].Kind))
	}
	isGated := slices.ContainsFunc(failures.Added, func(f timeline.Failure) bool {
		return !c.Tolerates(f.Class, f.Outcome)
	})
	if failures.MayBeBackground && isGated {
		j.AddWarning(check.Findingf(result.KindBaselineTooShort, "the baseline was too short to rule out the "+
			"service's own errors: give %v or a tolerance (--assert 'errors<1%%')", c.longerBaseline()))
	}
}

func roundUp(points float64) float64 { return float64(int(points*10)+1) / 10 }

func (c *errorChecker) describeBackground(b background.Baseline) string {
	if c.Load.Against != "" {
		return human.Percent(b.Share()) + " failed on the live service"
	}
	return human.Percent(b.Share()) + " failed before the change"
}

// regressions has an entry for each class and kind of added failure.
func (c *errorChecker) regressions(failures *timeline.Failures) (regressions []result.Regression) {
	type way struct{ class, kind string }
	var ways []way
	before, added := map[way]int64{}, map[way]int64{}
	for _, f := range failures.Baseline.Failures {
		before[way{f.Class, f.Kind}]++
	}
	for _, f := range failures.Added {
		ways = timeline.AppendNew(ways, way{f.Class, f.Kind})
		added[way{f.Class, f.Kind}]++
	}
	for _, w := range ways {
		regressions = append(regressions, result.Regression{
			Class: w.class, Kind: result.RegressedErrors, Path: w.kind,
			Before: human.Count(before[w]) + " failed", After: human.Count(added[w]) + " added",
		})
	}
	return regressions
}

// judgeLive speaks when the live service gave too little to compare with.
func (c *errorChecker) judgeLive(j *check.Judgement) {
	var failing []string
	compared := false
	for _, class := range c.Classes.Listed() {
		if live := c.before(class, 0); live.failedShare() >= mostly {
			failing = append(failing, class.Name)
		} else if len(live) >= enoughSamples {
			compared = true
		}
	}
	switch {
	case !compared:
		j.AddMissingEvidence(check.Findingf("no_live_baseline", "%v gave too few good answers to compare with",
			c.Load.Against).WithNext("Check the URL of --against with --once, and send it GET, HEAD or GraphQL queries."))
	case len(failing) > 0:
		j.AddUnchecked("live_class_fails", human.Abridge(failing, 3)+": the live service fails it", "")
	}
}
