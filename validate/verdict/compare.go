package verdict

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/interval"
)

// compareAlpha is the chance of calling equal systems different in any figure.
const compareAlpha = 0.05

// Comparison says what changed between two sets of runs. Its JSON form is the
// --json output of compare. Whoever shows its text must escape it.
type Comparison struct {
	Schema int `json:"schema"`
	// Verdict is Fail on a regression, or else Inconclusive if a run is
	// incomplete, a class could not be compared, or every new run is far worse
	// and yet the runs vary too much for an interval to show it.
	Verdict  Result   `json:"verdict"`
	Why      []string `json:"why"` // what kept it from passing, gravest first
	Warnings []string `json:"warnings"`
	Caveats  []string `json:"caveats"` // what these runs cannot show

	Old    Side   `json:"old"`
	New    Side   `json:"new"`
	Margin Margin `json:"margin"`
	// Confidence is the chance that all intervals hold at once.
	Confidence float64           `json:"confidence"`
	Classes    []ClassComparison `json:"classes"` // those on both sides, by name

	regressions int // the first of Why
}

// Side is one system's runs.
type Side struct {
	Name string `json:"name"`
	Runs []Run  `json:"runs"`
}

// Run is one of a Side's runs.
type Run struct {
	Name    string   `json:"name"`
	Summary *Summary `json:"-"`
}

// Margin is how much worse the new side may clearly be without failing. A
// latency must be past both of its margins.
type Margin struct {
	LatencyPercent float64 `json:"latency_percent"` // of the old latency
	Latency        Millis  `json:"latency_ms"`
	ErrorPoints    float64 `json:"error_points"` // percentage points
}

// ClassComparison holds one class's changes, and its requests in all the runs
// of each side.
type ClassComparison struct {
	Name       string               `json:"name"`
	OldCounts  Counts               `json:"old_counts"`
	NewCounts  Counts               `json:"new_counts"`
	OldLatency *histogram.Histogram `json:"-"`
	NewLatency *histogram.Histogram `json:"-"`
	Changes    []Change             `json:"changes"` // errors, p50, p99
}

// Change is how one figure moved. Its numbers are percent for the metric
// "errors", and milliseconds for "p50" and "p99".
type Change struct {
	Metric string  `json:"metric"`
	Old    float64 `json:"old"`
	New    float64 `json:"new"`
	// Low and High bound New minus Old. A nil one is unbounded.
	Low     *float64 `json:"low"`
	High    *float64 `json:"high"`
	Finding Finding  `json:"finding"`
}

// Finding says in words what a Change's interval shows.
type Finding string

// The kinds of Finding.
const (
	Regression        Finding = "regression" // clearly worse, by more than the margin
	Worse             Finding = "worse"      // clearly worse, but perhaps within the margin
	Better            Finding = "better"
	NoClearDifference Finding = "no clear difference"
	TooFewSamples     Finding = "too few samples" // the interval has no lower end
)

// Compare says, class by class, how the error rate, p50 and p99 changed.
func Compare(before, after Side, margin Margin) *Comparison {
	c := &Comparison{
		Schema: 1, Old: before, New: after, Margin: margin, Confidence: 1 - compareAlpha,
		Why: []string{}, Warnings: []string{}, Caveats: []string{}, Classes: []ClassComparison{},
	}
	olds, news := before.classes(), after.classes()
	shared := slices.DeleteFunc(slices.Sorted(maps.Keys(olds)), func(name string) bool { return news[name] == nil })
	for _, name := range shared {
		// Bonferroni's correction: three figures a class share the chance. A fifth
		// is held back, since the spread between real runs is not quite normal.
		c.compareClass(name, olds[name], news[name], 0.8*compareAlpha/float64(3*len(shared)))
	}
	c.noteGaps(olds, news)
	c.noteLimits()
	switch {
	case c.regressions > 0:
		c.Verdict = Fail
	case len(c.Why) > 0:
		c.Verdict = Inconclusive
	default:
		c.Verdict = Pass
	}
	return c
}

// classRuns are one class's figures in each run that measured it.
type classRuns struct {
	counts    Counts
	errors    []interval.Rate
	latencies []*histogram.Histogram
	latency   histogram.Histogram
}

func (s Side) classes() map[string]*classRuns {
	all := map[string]*classRuns{}
	for _, run := range s.Runs {
		for name, class := range run.Summary.Classes {
			if class.Latency.Histogram.Count() == 0 {
				continue
			}
			if all[name] == nil {
				all[name] = &classRuns{}
			}
			all[name].include(class.Group)
		}
	}
	return all
}

func (r *classRuns) include(g Group) {
	r.counts.merge(g.Counts)
	r.errors = append(r.errors, interval.Rate{Hits: g.Counts.Errors(), Of: g.Counts.Started()})
	r.latencies = append(r.latencies, g.Latency.Histogram)
	r.latency.Merge(g.Latency.Histogram)
}

func (c *Comparison) compareClass(name string, before, after *classRuns, alpha float64) {
	class := ClassComparison{
		Name: name, OldCounts: before.counts, NewCounts: after.counts,
		OldLatency: &before.latency, NewLatency: &after.latency,
	}
	class.Changes = append(class.Changes, c.judgeChange(name, "errors", interval.Rates(before.errors, after.errors, alpha), c.Margin.ErrorPoints,
		leastRise(before.errors, after.errors, func(a, b []interval.Rate) interval.Difference { return interval.Rates(a, b, alpha) })))
	for _, percent := range []float64{50, 99} {
		between := func(a, b []*histogram.Histogram) interval.Difference {
			return interval.Quantiles(a, b, percent/100, alpha)
		}
		d := between(before.latencies, after.latencies)
		margin := max(d.Old*c.Margin.LatencyPercent/100, float64(c.Margin.Latency)/float64(time.Millisecond))
		class.Changes = append(class.Changes, c.judgeChange(name, fmt.Sprint("p", percent), d, margin, leastRise(before.latencies, after.latencies, between)))
	}
	c.Classes = append(c.Classes, class)
}

// leastRise returns how much worse each new run clearly is than each old one.
// It stops at the first pair that shows no rise.
func leastRise[Run any](before, after []Run, between func(before, after []Run) interval.Difference) float64 {
	least := math.Inf(1)
	for i := 0; i < len(before)*len(after) && least > 0; i++ {
		least = min(least, between(before[i/len(after):][:1], after[i%len(after):][:1]).Low)
	}
	return least
}

func (c *Comparison) judgeChange(class, metric string, d interval.Difference, margin, leastRise float64) Change {
	change := Change{Metric: metric, Old: d.Old, New: d.New, Finding: NoClearDifference}
	change.Low, change.High = d.Bounds()
	show := func(v float64) string {
		if metric == "errors" {
			return human.Percent(v / 100)
		}
		return human.Duration(time.Duration(v * float64(time.Millisecond)))
	}
	rose := fmt.Sprintf("%s: %s rose from %s to %s", class, metric, show(d.Old), show(d.New))
	switch {
	case d.Low > margin:
		change.Finding = Regression
		c.Why = slices.Insert(c.Why, c.regressions, rose)
		c.regressions++
	case d.Low > 0:
		change.Finding = Worse
	case d.High < 0:
		change.Finding = Better
	case change.Low == nil:
		change.Finding = TooFewSamples
	}
	switch {
	case change.Finding == Regression:
	case leastRise > 2*margin:
		// Bad runs that differ widely stretch the interval down past zero.
		c.Why = append(c.Why, rose+": every new run is worse than every old one, but they vary too much to say how far")
	case change.Finding == TooFewSamples && metric == "p50":
		c.Warnings = append(c.Warnings, class+": too few requests to compare latency")
	case d.New-d.Old > 2*margin && change.Low != nil:
		c.Warnings = append(c.Warnings, rose+", but these runs cannot show that it is past the margin: longer runs or more repeats could")
	}
	return change
}
