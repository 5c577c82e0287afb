package compare

import (
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
)

// One new run is grossly worse than one old run if a figure clearly rose by twice its margin, and also by as much as
// these say. Runs of one system differ by chance, so a smaller rise in a single run means nothing.
const (
	grossErrorFactor   = 4  // times the old error rate,
	grossErrorPoints   = 20 // or by this many percentage points
	grossMedianFactor  = 1  // times the old p50
	grossTailFactor    = 3  // times the old p99
	grossLatencyMillis = 10 // and either latency by at least this

	// A single old run does not show how much error rates vary by themselves, so beside it more is needed.
	loneErrorFactor = 12
	loneErrorPoints = 30
)

// figure is one metric of one class, on both sides. Its numbers are percent or milliseconds.
type figure struct {
	class, metric string
	overall       sample.Difference // between all the old runs and all the new
	margin        float64
	show          func(float64) string

	oldRuns int
	newRuns []string
	// pair compares one old run with one new run, by their positions.
	pair func(before, after int) sample.Difference
	// gross returns the rise from an old value that is gross, whatever the margin.
	gross func(old float64) float64
}

func (c *Comparison) compareClass(name string, before, after *classRuns, alpha float64) {
	allOld, allNew := sample.Pool(before.samples), sample.Pool(after.samples)
	class := ClassComparison{
		Name: name, OldCounts: allOld.Counts, NewCounts: allNew.Counts,
		OldLatency: &allOld.Latency, NewLatency: &allNew.Latency,
	}
	for _, f := range []figure{
		c.errorFigure(before.samples, after.samples, alpha),
		c.latencyFigure(before.samples, after.samples, alpha, 50, grossMedianFactor),
		c.latencyFigure(before.samples, after.samples, alpha, 99, grossTailFactor),
	} {
		f.class = name
		f.oldRuns, f.newRuns = len(before.names), after.names
		class.Changes = append(class.Changes, c.judgeChange(f))
	}
	c.Classes = append(c.Classes, class)
}

func (c *Comparison) errorFigure(before, after []*sample.Sample, alpha float64) figure {
	return figure{
		metric:  "errors",
		overall: sample.Errors(before, after, alpha),
		margin:  c.Margin.ErrorPoints,
		show:    func(percent float64) string { return human.Percent(percent / 100) },
		pair:    func(i, j int) sample.Difference { return sample.Errors(before[i:i+1], after[j:j+1], alpha) },
		gross: func(old float64) float64 {
			if len(before) == 1 {
				return min(loneErrorFactor*old, loneErrorPoints)
			}
			return min(grossErrorFactor*old, grossErrorPoints)
		},
	}
}

func (c *Comparison) latencyFigure(before, after []*sample.Sample, alpha, percentile,
	grossFactor float64) figure {
	const millisecond = float64(time.Millisecond)
	quantile := percentile / 100
	overall := sample.Quantiles(before, after, quantile, alpha)
	return figure{
		metric:  fmt.Sprint("p", percentile),
		overall: overall,
		margin:  max(overall.Old*c.Margin.LatencyPercent/100, float64(c.Margin.Latency)/millisecond),
		show:    func(millis float64) string { return human.Duration(time.Duration(millis * millisecond)) },
		pair: func(i, j int) sample.Difference {
			return sample.Quantiles(before[i:i+1], after[j:j+1], quantile, alpha)
		},
		gross: func(old float64) float64 { return max(grossFactor*old, grossLatencyMillis) },
	}
}

// worseThanEveryOld reports whether a new run is clearly worse than each old run by twice the margin, and whether it
// is grossly so.
func (f figure) worseThanEveryOld(newRun int) (worse, grossly bool) {
	grossly = true
	for oldRun := range f.oldRuns {
		d := f.pair(oldRun, newRun)
		if d.Low <= 2*f.margin {
			return false, false
		}
		grossly = grossly && d.Low > f.gross(d.Old)
	}
	return true, grossly
}

// hiddenRise says why the new runs cannot pass although their interval shows no regression, if they cannot. Bad runs
// that differ widely from each other stretch the interval down past zero.
func (f figure) hiddenRise() string {
	allWorse := true
	gross := -1 // a new run that is grossly worse
	for run := range f.newRuns {
		worse, grossly := f.worseThanEveryOld(run)
		allWorse = allWorse && worse
		if grossly && gross < 0 {
			gross = run
		}
	}
	switch {
	case allWorse:
		return f.rise() + ": every new run is worse than every old one, but they vary too much to say how far"
	case gross >= 0:
		return fmt.Sprintf("%s: %s reached %s in %s, far worse than in every old run (%s overall); "+
			"the new runs vary too much to say more",
			f.class, f.metric, f.show(f.pair(0, gross).New), f.newRuns[gross], f.show(f.overall.Old))
	}
	return ""
}

func (f figure) rise() string {
	return fmt.Sprintf("%s: %s rose from %s to %s", f.class, f.metric, f.show(f.overall.Old), f.show(f.overall.New))
}

// judgeChange also adds to the comparison's reasons and warnings.
func (c *Comparison) judgeChange(f figure) Change {
	d := f.overall
	change := Change{Metric: f.metric, Old: d.Old, New: d.New, Finding: NoClearDifference}
	change.Low, change.High = d.Bounds()
	switch {
	case d.Low > f.margin:
		change.Finding = Regression
		c.Why = slices.Insert(c.Why, c.regressions, f.rise())
		c.regressions++
		return change
	case d.Low > 0:
		change.Finding = Worse
	case d.High < 0:
		change.Finding = Better
	case change.Low == nil:
		change.Finding = TooFewSamples
	}
	switch hidden := f.hiddenRise(); {
	case hidden != "":
		c.Why = append(c.Why, hidden)
	case change.Finding == TooFewSamples && f.metric == "p50":
		c.Warnings = append(c.Warnings, f.class+": too few requests to compare latency")
	case d.New-d.Old > 2*f.margin && change.Low != nil:
		c.Warnings = append(c.Warnings,
			f.rise()+", but these runs cannot show that it is past the margin: longer runs or more repeats could")
	}
	return change
}
