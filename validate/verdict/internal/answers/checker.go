// Package answers learns from the baseline what is always true of each class's answers, and judges whether that
// stays true. It sees only their shapes, which package shape makes.
package answers

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// During the run, the comparison is made anew this often, or less often as it grows.
	compareEvery = 250 * time.Millisecond
	// wantedBaseline is how many answers let a field be judged that only half of them could have.
	wantedBaseline = 2 * history.MinSightings
	// Without a command, a change may have begun a little before anything showed it.
	undatedMargin = time.Second
)

type checker struct {
	check.Base
	*timeline.Timeline
	series map[history.Series]*series
	latest time.Duration // of all answers

	found      findings
	comparedAt time.Duration
}

// findings is what a comparison of every series found.
type findings struct {
	changes  []change // one for each class and path
	allowed  []change
	compared map[string]bool // by class
}

// NewChecker returns a checker that measures shape_changes.
func NewChecker(t *timeline.Timeline) check.Checker {
	return &checker{Timeline: t, series: map[history.Series]*series{}}
}

func (c *checker) isOn() bool { return c.Load.Shapes && c.HasBaseline() }

func (c *checker) AddMark(m *history.Mark) {
	event, isShape := m.Event.(*history.AnswerShape)
	if !isShape {
		return
	}
	if c.series[event.Series] == nil {
		c.series[event.Series] = newSeries(event.Class)
	}
	c.series[event.Series].add(m.At, event, event.Live || c.Load.Against == "")
	c.latest = max(c.latest, m.At)
}

// split divides a series into its baseline and the rest, in a run that has lasted until end.
func (c *checker) split(s *series, end time.Duration) comparison {
	if c.Load.Against != "" {
		return comparison{s, s.live.kept, s.target.kept}
	}
	baselineEnd := c.BaselineEnd(end)
	if !c.HasDeploy() {
		baselineEnd -= min(undatedMargin, baselineEnd/4)
	}
	before, since := s.target.split(baselineEnd)
	return comparison{s, before, since}
}

// covered returns the classes most of whose baseline is in series that pass a test.
func (c *checker) covered(end time.Duration, passes func(comparison) bool) map[string]bool {
	balance := map[string]int{}
	for _, s := range c.series {
		if parts := c.split(s, end); passes(parts) {
			balance[s.class] += len(parts.before)
		} else {
			balance[s.class] -= len(parts.before)
		}
	}
	classes := map[string]bool{}
	for class, lead := range balance {
		classes[class] = lead > 0
	}
	return classes
}

// NeedsBaseline is false for a class that has given no shape at all, since it may never give one.
func (c *checker) NeedsBaseline(now time.Duration) bool {
	enough := c.covered(now, func(parts comparison) bool { return len(parts.before) >= wantedBaseline })
	return c.isOn() && slices.Contains(slices.Collect(maps.Values(enough)), false)
}

func (c *checker) compare(end time.Duration) {
	settled := c.ChangeEnd(end)
	c.found = findings{compared: c.covered(end, func(parts comparison) bool {
		return len(parts.before) >= history.MinSightings && len(parts.since) > 0 &&
			(c.Load.Against != "" || parts.since[len(parts.since)-1].at >= settled)
	})}
	var all []change
	for _, key := range slices.SortedFunc(maps.Keys(c.series), bySeries) {
		if parts := c.split(c.series[key], end); len(parts.before) >= history.MinSightings {
			all = append(all, parts.changes()...)
		}
	}
	slices.SortStableFunc(all, byGravity)
	listed := map[[2]string]bool{}
	for _, found := range all {
		switch key := [2]string{found.class, found.path}; {
		case listed[key]:
		case !c.allows(found.path):
			listed[key] = true
			c.found.changes = append(c.found.changes, found)
		case found.proved:
			listed[key] = true
			c.found.allowed = append(c.found.allowed, found)
		}
	}
	c.comparedAt = c.latest
}

func bySeries(a, b history.Series) int {
	return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Endpoint, b.Endpoint))
}

// byGravity puts the proved changes first, as they were found, and then the likeliest.
func byGravity(a, b change) int {
	rank := func(c change) float64 {
		if c.proved {
			return math.Inf(1)
		}
		return min(c.odds, math.MaxFloat64)
	}
	return cmp.Compare(rank(b), rank(a))
}

// current returns findings that are at most a moment old.
func (c *checker) current() *findings {
	if c.latest-c.comparedAt >= max(compareEvery, c.latest/100) {
		c.compare(max(c.latest, c.Scheduled.Last))
	}
	return &c.found
}

// allows reports whether --allow-change names a path, or one above it.
func (c *checker) allows(path string) bool {
	keys := keysOf(path)
	return slices.ContainsFunc(c.Criteria.AllowedChanges, func(allowed string) bool {
		above := keysOf(allowed)
		return len(above) <= len(keys) && slices.Equal(above, keys[:len(above)])
	})
}

// keysOf leaves out the steps into lists and maps, so that items[].id, items.0.id and $.items[*].id are the same.
func keysOf(path string) []string {
	steps := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	return slices.DeleteFunc(steps, func(step string) bool { return strings.Trim(step, "$*0123456789") == "" })
}

func (c *checker) ImpliedGates() []gate.Gate {
	if !c.isOn() {
		return nil
	}
	return []gate.Gate{gate.Zero(gate.ShapeChanges)}
}

func (c *checker) Measure(subject gate.Subject) (m check.Measurement, measured bool) {
	if subject.Metric != gate.ShapeChanges || !c.isOn() {
		return m, false
	}
	found := c.current()
	var proved []change
	var doubt *result.Finding
	for _, each := range found.changes {
		switch {
		case subject.Class != "" && subject.Class != each.class:
		case each.proved:
			proved = append(proved, each)
		case each.odds >= oddsToDoubt:
			doubt = cmp.Or(doubt, c.suspicion(each))
		}
	}
	m.Value = int64(len(proved))
	isCompared := func(class *timeline.Class) bool { return found.compared[class.Name] }
	switch {
	case len(proved) > 0:
		m.Finding = c.failure(proved)
	case doubt != nil:
		m.Unknown = doubt
	case slices.ContainsFunc(c.ClassesOf(subject), isCompared):
	case subject.Implied: // the classes are listed as not checked
		m.Finding = tooFewAnswers
	default:
		m.Unknown = tooFewAnswers
	}
	return m, true
}

func (c *checker) WaitsFor(time.Duration) check.Wait {
	if changes := c.current().changes; c.isOn() && len(changes) > 0 {
		if gravest := changes[0]; !gravest.proved && gravest.odds >= oddsToSuspect {
			return check.Wait{Reason: c.suspicion(gravest)}
		}
	}
	return check.Wait{}
}

func (c *checker) Judge(s *result.Summary, j *check.Judgement) {
	if !c.isOn() {
		return
	}
	c.compare(time.Duration(s.Duration))
	for i, found := range c.found.changes {
		told := i < check.MaxEventsPerKind
		switch {
		case found.proved:
			s.Regressions = append(s.Regressions, result.Regression{
				Class: found.class, Kind: result.RegressedShape, Path: found.path,
				Before: found.before, After: found.after,
			})
			if told {
				j.AddHarm(found.first, found.last, result.EventNote, c.describe(found))
			}
		case told && found.odds < oddsToDoubt && (found.isWhole || found.odds >= oddsToSuspect):
			j.AddWarning(c.suspicion(found))
		}
	}
	c.addScope(j)
}
