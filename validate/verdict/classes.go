package verdict

import (
	"cmp"
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate"
)

// group gathers a Group.
type group struct {
	counts  Counts
	reasons map[validate.Reason]int64
	latency histogram.Histogram
}

func (g *group) add(p *point, reason validate.Reason) {
	g.counts.Add(p.outcome)
	if p.outcome != validate.OK {
		g.addReason(reason, 1)
	}
	if p.sampled() {
		g.latency.Record(p.latency)
	}
}

func (g *group) addReason(reason validate.Reason, n int64) {
	if g.reasons == nil {
		g.reasons = map[validate.Reason]int64{}
	}
	g.reasons[reason] += n
}

func (g *group) merge(other *group) {
	g.counts.merge(other.counts)
	for reason, n := range other.reasons {
		g.addReason(reason, n)
	}
	g.latency.Merge(&other.latency)
}

func (g *group) reset() {
	g.counts = Counts{}
	clear(g.reasons)
	g.latency.Reset()
}

func (g *group) figures() Group {
	reasons := map[validate.Reason]int64{}
	maps.Copy(reasons, g.reasons)
	return Group{Counts: g.counts, Reasons: reasons, Latency: percentiles(&g.latency)}
}

func percentiles(h *histogram.Histogram) Percentiles {
	if h.Count() == 0 {
		return Percentiles{Histogram: h}
	}
	at := func(q float64) *Millis { return new(Millis(h.Quantile(q))) }
	return Percentiles{P50: at(0.5), P90: at(0.9), P99: at(0.99), P999: at(0.999), Max: at(1), Histogram: h}
}

// classState is all that is known of one class.
type classState struct {
	name  string
	index uint8
	// listed says that the run declared the class or had a request of it, as
	// opposed to a gate naming it.
	listed bool

	// These are counted on arrival,
	group
	attemptsKnown, retried int64

	// and these in order of due time.
	outage  outageClock
	stalls  stallWatch
	phases  *phaseGroups
	second  group
	version string // the latest seen

	// These are known at the end.
	suspected, executedTwice int64
	inscrutable              bool // slow enough for a retry to show, yet its latency cannot tell
}

// classTable finds classes by name and by index.
type classTable struct {
	all    []*classState
	byName map[string]*classState
	last   *classState
}

func (t *classTable) get(name string) *classState {
	if t.last != nil && t.last.name == name {
		return t.last
	}
	c := t.byName[name]
	if c == nil && len(t.all) >= maxClasses {
		name, c = otherClass, t.byName[otherClass]
	}
	if c == nil {
		c = &classState{name: name, index: uint8(len(t.all))}
		t.all, t.byName[name] = append(t.all, c), c
	}
	t.last = c
	return c
}

// listed returns the run's classes in order of name.
func (t *classTable) listed() []*classState {
	listed := slices.DeleteFunc(slices.Clone(t.all), func(c *classState) bool { return !c.listed })
	slices.SortFunc(listed, func(a, b *classState) int { return cmp.Compare(a.name, b.name) })
	return listed
}
