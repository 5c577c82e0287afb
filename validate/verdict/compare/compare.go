// Package compare says what changed between two samples of requests, or two sets of runs.
package compare

import (
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// compareAlpha is the chance of calling equal systems different in any figure.
const compareAlpha = 0.05

// Comparison says what changed between two sets of runs. Its JSON form is the
// --json output of compare. Whoever shows its text must escape it.
type Comparison struct {
	Schema int `json:"schema"`
	// Verdict is Fail on a regression. Otherwise it is Inconclusive if a run is
	// incomplete, a class could not be compared, or new runs are far worse than
	// the old ones and yet vary too much for an interval to show it.
	Verdict  result.Verdict `json:"verdict"`
	Why      []string       `json:"why"` // what kept it from passing, most severe first
	Warnings []string       `json:"warnings"`
	Caveats  []string       `json:"caveats"` // what these runs cannot show

	Old    Side   `json:"old"`
	New    Side   `json:"new"`
	Margin Margin `json:"margin"`
	// Confidence is the chance that all intervals hold at once.
	Confidence float64           `json:"confidence"`
	Classes    []ClassComparison `json:"classes"` // those on both sides, by name

	regressions int // how many of Why are regressions; they come first
}

// Side is one system's runs.
type Side struct {
	Name string `json:"name"`
	Runs []Run  `json:"runs"`
}

// Run is one of a Side's runs.
type Run struct {
	Name    string          `json:"name"`
	Summary *result.Summary `json:"-"`
}

// Margin is how much worse the new side may clearly be without failing. A
// latency must be past both of its margins.
type Margin struct {
	LatencyPercent float64       `json:"latency_percent"` // of the old latency
	Latency        result.Millis `json:"latency_ms"`
	ErrorPoints    float64       `json:"error_points"` // percentage points
}

// ClassComparison holds one class's changes, and its requests in all the runs
// of each side.
type ClassComparison struct {
	Name       string               `json:"name"`
	OldCounts  result.Counts        `json:"old_counts"`
	NewCounts  result.Counts        `json:"new_counts"`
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

// Runs says, class by class, how the error rate, p50 and p99 changed.
func Runs(before, after Side, margin Margin) *Comparison {
	c := &Comparison{
		Schema: 1, Old: before, New: after, Margin: margin, Confidence: 1 - compareAlpha,
		Why: []string{}, Warnings: []string{}, Caveats: []string{}, Classes: []ClassComparison{},
	}
	olds, news := before.classes(), after.classes()
	shared := slices.DeleteFunc(slices.Sorted(maps.Keys(olds)), func(name string) bool { return news[name] == nil })
	// Bonferroni's correction divides compareAlpha among the three figures of every class. A fifth of it is
	// held back, since the spread between real runs is not quite normal.
	const spent, figures = 0.8, 3
	alpha := spent * compareAlpha / float64(figures*len(shared))
	for _, name := range shared {
		c.compareClass(name, olds[name], news[name], alpha)
	}
	c.noteGaps(olds, news)
	c.noteLimits()
	switch {
	case c.regressions > 0:
		c.Verdict = result.Fail
	case len(c.Why) > 0:
		c.Verdict = result.Inconclusive
	default:
		c.Verdict = result.Pass
	}
	return c
}

// classRuns are one class's figures in each run that measured it.
type classRuns struct {
	names   []string // of the runs
	samples []*sample.Sample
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
			all[name].names = append(all[name].names, run.Name)
			all[name].samples = append(all[name].samples, sample.Of(class.Group))
		}
	}
	return all
}
