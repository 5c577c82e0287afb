package baseline

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// impliedSlowdown is the factor that fails a deploy, unless a gate says. One of noticeable is still shown.
	impliedSlowdown = 2
	noticeable      = 1.2
	enoughSamples   = timeline.EnoughToCompare
	// A baseline is long enough once the logarithm of each class's median has a standard error below this.
	medianError = 0.1
)

type speedChecker struct {
	check.Base
	*sides
	wait     check.Wait
	lookedAt time.Duration
	end      time.Duration // of the run, once it is being judged
}

// NewCheckers returns the checkers of errors and of speed.
func NewCheckers(t *timeline.Timeline) []check.Checker {
	s := &sides{Timeline: t}
	return []check.Checker{&errorChecker{sides: s}, &speedChecker{sides: s}}
}

func (c *speedChecker) AddRequest(r *timeline.Request) { c.addRequest(r) }

func (c *speedChecker) AddMark(m *history.Mark) {
	if answer, ok := m.Event.(*history.BaselineAnswer); ok {
		c.addLive(answer)
	}
}

func (c *speedChecker) ImpliedGates() []gate.Gate {
	return []gate.Gate{gate.Under(gate.Slowdown, impliedSlowdown)}
}

// NeedsBaseline asks for enough of each class to know its median, unless it is too quick for that to matter.
func (c *speedChecker) NeedsBaseline(now time.Duration) bool {
	return slices.ContainsFunc(c.Classes.Listed(), func(class *timeline.Class) bool {
		before := c.before(class, now)
		if len(before) < enoughSamples {
			return true
		}
		latency := &before.sample().Latency
		if latency.Count() < enoughSamples || latency.Quantile(0.5) < leastSlowdown/4 {
			return false
		}
		// For a normal distribution, the median's error is 0.93 times the interquartile range over the root of n.
		spread := math.Log(float64(latency.Quantile(0.75)) / float64(max(latency.Quantile(0.25), 1)))
		return spread/math.Sqrt(float64(latency.Count())) > medianError
	})
}

// limit returns the factor that a class is held to, or zero if a latency gate judges it.
func (c *speedChecker) limit(class *timeline.Class) float64 {
	limit := float64(impliedSlowdown)
	for _, g := range c.Gates {
		switch {
		case g.Class != "" && g.Class != class.Name:
		case g.Metric == gate.Slowdown:
			return g.Limit / gate.RatioUnit
		case g.Metric == gate.Percentile || g.Metric == gate.Max:
			limit = 0
		}
	}
	return limit
}

func (c *speedChecker) compare(class *timeline.Class, end time.Duration) comparison {
	return comparison{class.Name, c.before(class, end).succeeded(), c.settled(class, end).succeeded()}
}

// notCompared says why a class's speed cannot be compared, or is nil.
func (c *speedChecker) notCompared(class *timeline.Class) *result.Finding {
	sides := c.compare(class, c.end)
	switch {
	case len(sides.before) < enoughSamples:
		return check.Findingf("speed_unchecked", "the baseline has %v",
			human.Plural(len(sides.before), "answer")).WithNext(c.longerBaseline())
	case len(sides.after) == 0:
		return check.Findingf("speed_unchecked", "no answer followed the change")
	case c.loadRose(class):
		return check.Findingf("speed_unchecked", "the load was lighter before the change").
			WithNext("a steady rate")
	}
	return nil
}

// loadRose reports whether a load with stages was much heavier after the change, which may slow any version.
func (c *speedChecker) loadRose(class *timeline.Class) bool {
	const muchHeavier = 1.5
	rate := func(w window, s *series) float64 {
		return float64(len(w)<<s.halved) / max(w[len(w)-1].due-w[0].due, time.Second).Seconds()
	}
	late := c.late.Of(class)
	if len(late.points) == 0 {
		late = c.early.Of(class)
	}
	return c.Load.Shape != "" && c.Load.Against == "" &&
		rate(c.settled(class, c.end), late) > muchHeavier*rate(c.before(class, c.end), c.early.Of(class))
}

func (c *speedChecker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	if subject.Metric != gate.Slowdown {
		return m, false
	}
	m = check.Measurement{Value: gate.RatioUnit, Finding: check.Findingf("slowdown", "no slowdown was found")}
	var worst slowdown
	var overLimit int
	for _, class := range c.ClassesOf(subject) {
		if why := c.notCompared(class); why != nil {
			if !subject.Implied {
				m.Doubt = check.Findingf(why.Kind, "the speed of %v was not compared: %v", class.Name, why.Text)
			}
			continue
		}
		sides, limit := c.compare(class, c.end), max(c.limit(class), 1)
		switch sure, likely := sides.worst(sureAlpha), sides.worst(likelyAlpha); {
		case sure.factor >= limit && sure.mayPass:
			m.Doubt = check.Findingf("still_warming_up", "%v, which may yet pass: raise --settle-timeout or --dur", sure)
		case sure.factor < limit && (likely.factor >= limit || sides.isTooFewToTell(limit)):
			m.Doubt = check.Findingf("may_be_slower", "%v may be %vx as slow or more: give a higher --rps or %v",
				class.Name, human.Number(limit), c.longerBaseline())
		default:
			if sure.factor >= max(limit, noticeable) {
				overLimit++
			}
			if sure.factor > worst.factor {
				worst = sure
			}
		}
	}
	if worst.factor > 1 {
		m.Value, m.Finding = int64(worst.factor*gate.RatioUnit), worst.finding(overLimit-1)
	}
	if m.Value == gate.RatioUnit {
		m.Unknown = m.Doubt
	}
	return m, true
}

// WaitsFor waits while a class looks slower, since it may be warming up, or need more samples.
func (c *speedChecker) WaitsFor(end time.Duration) check.Wait {
	const lookAgainAfter = time.Second // comparing is not free
	if !c.DeployEnded(end-c.Criteria.StableFor) || (end-c.lookedAt).Abs() < lookAgainAfter {
		return c.wait
	}
	c.wait, c.lookedAt = check.Wait{}, end
	for _, class := range c.Classes.Listed() {
		if limit := c.limit(class); limit > 0 && c.compare(class, end).looksSlower(limit) {
			c.wait.Reason = check.Findingf("looks_slower", "%v looks slower than before", class.Name)
			break
		}
	}
	return c.wait
}

func (c *speedChecker) Judge(s *result.Summary, j *check.Judgement) {
	c.end = time.Duration(s.Duration)
	var unchecked []string
	var firstWhy *result.Finding
	for _, class := range c.Classes.Listed() {
		if class.Counts.Started() == 0 {
			continue
		}
		s.Classes[class.Name].Baseline = &result.Comparison{
			Before: side(c.before(class, c.end)), After: side(c.settled(class, c.end)),
		}
		if why := c.notCompared(class); why != nil {
			unchecked, firstWhy = append(unchecked, class.Name), cmp.Or(firstWhy, why)
			continue
		}
		if found := c.compare(class, c.end).worst(sureAlpha); found.factor >= noticeable {
			s.Regressions = append(s.Regressions, found.regression())
			if limit := c.limit(class); found.factor < limit || limit == 0 {
				j.AddWarning(check.Findingf("slightly_slower", "%v", found))
			}
		} else if limit := c.limit(class); limit > 0 {
			if warning := c.compare(class, c.end).belowLeast(limit); warning != nil {
				j.AddWarning(warning)
			}
		}
	}
	if firstWhy != nil {
		j.AddUnchecked(firstWhy.Kind, "the speed of "+human.Abridge(unchecked, 3)+": "+firstWhy.Text, firstWhy.Next)
	}
}

func (s *sides) longerBaseline() string {
	if s.HasDeploy() {
		return s.LaterDeploy()
	}
	return "a longer --dur"
}
