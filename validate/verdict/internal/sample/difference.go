package sample

import (
	"math"
	"sort"
	"time"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/mathext"

	"github.com/loadcheck/loadcheck/histogram"
)

const resolution = 1.001 // of a histogram

// Difference is a figure on each side, and bounds on New minus Old, which may be infinite.
//
// Each side is one or more runs. The interval is the wider, on either side, of two: one for the
// chance in which requests were sampled, and, given repeats, Student's for the spread between runs.
type Difference struct{ Old, New, Low, High float64 }

// Bounds returns Low and High, with nil for an infinite one.
func (d Difference) Bounds() (low, high *float64) {
	if !math.IsInf(d.Low, 0) {
		low = &d.Low
	}
	if !math.IsInf(d.High, 0) {
		high = &d.High
	}
	return low, high
}

// Errors compares the error rates, in percent, of samples that are not empty. The interval misses
// with chance alpha at most.
func Errors(before, after []*Sample, alpha float64) Difference {
	a, runsA := rateOf(before, alpha)
	b, runsB := rateOf(after, alpha)
	low, high := subtract(b, a)
	if from, to, ok := betweenRuns(runsA, runsB, alpha); ok {
		base := toAngle(a.value)
		low = min(low, fromAngle(base+from)-a.value)
		high = max(high, fromAngle(base+to)-a.value)
	}
	return Difference{Old: 100 * a.value, New: 100 * b.value, Low: 100 * low, High: 100 * high}
}

// toAngle is the arcsine transform. On its scale, the spread of a rate does not depend on its size.
func toAngle(rate float64) float64 { return math.Asin(math.Sqrt(rate)) }

func fromAngle(angle float64) float64 { return math.Pow(math.Sin(min(max(angle, 0), math.Pi/2)), 2) }

// rateOf returns Clopper and Pearson's interval for all the runs together, and
// each run's rate as an angle.
func rateOf(runs []*Sample, alpha float64) (all estimate, each []float64) {
	var hits, of float64
	for _, r := range runs {
		hits += float64(r.Counts.Errors())
		of += float64(r.Counts.Started())
		each = append(each, toAngle(float64(r.Counts.Errors())/float64(r.Counts.Started())))
	}
	all = estimate{value: hits / of, high: 1}
	if hits > 0 {
		all.low = mathext.InvRegIncBeta(hits, of-hits+1, alpha/2)
	}
	if hits < of {
		all.high = mathext.InvRegIncBeta(hits+1, of-hits, 1-alpha/2)
	}
	return all, each
}

// Quantiles compares the quantile q, in milliseconds, of samples that are
// not empty. The interval misses with chance alpha at most.
func Quantiles(before, after []*Sample, q, alpha float64) Difference {
	allA, runsA := mergeRuns(before, q)
	allB, runsB := mergeRuns(after, q)
	a, b := quantileOf(allA, q, alpha), quantileOf(allB, q, alpha)
	low, high := subtract(b.log(), a.log())
	// Too few old samples give no lower bound, but a new tail beyond all of them still does.
	beyond := min(b.low, surelyReached(allB, allA, alpha))
	if math.IsInf(low, 0) && beyond > millis(allA.Max()) {
		low = math.Log(beyond / millis(allA.Max()))
	}
	if from, to, ok := betweenRuns(runsA, runsB, alpha); ok {
		low, high = min(low, from), max(high, to)
	}
	d := Difference{Old: a.value, New: b.value, Low: low, High: a.value * math.Expm1(high)}
	if !math.IsInf(low, 0) {
		d.Low = a.value * math.Expm1(low)
	}
	return d
}

// mergeRuns returns the runs' samples together, and the logarithm of each run's
// quantile.
func mergeRuns(runs []*Sample, q float64) (merged *histogram.Histogram, each []float64) {
	merged = &histogram.Histogram{}
	for _, r := range runs {
		merged.Merge(&r.Latency)
		each = append(each, math.Log(millis(r.Latency.Quantile(q))))
	}
	return merged, each
}

// surelyReached returns a latency that so many of h's samples reach that, if
// none of other's does, the two cannot be alike. That shows a slower tail even
// where other has too few samples to bound its quantile.
func surelyReached(h, other *histogram.Histogram, alpha float64) float64 {
	share := float64(h.Count()) / float64(h.Count()+other.Count())
	needed := int64(math.Ceil(math.Log(alpha/2) / math.Log(share)))
	if needed > h.Count() {
		return 0
	}
	return millis(h.AtRank(h.Count()-needed+1)) / resolution
}

// quantileOf returns the two samples between which the true quantile lies,
// whatever the distribution.
func quantileOf(merged *histogram.Histogram, q, alpha float64) estimate {
	n := int(merged.Count())
	// The chance that the sample of this rank, from 1, is below the true quantile.
	below := func(rank int) float64 { return mathext.RegIncBeta(float64(rank), float64(n-rank+1), q) }
	lowRank := sort.Search(n, func(i int) bool { return below(i+1) < 1-alpha/2 })
	highRank := 1 + sort.Search(n, func(i int) bool { return below(i+1) <= alpha/2 })

	all := estimate{value: millis(merged.Quantile(q)), high: math.Inf(1)}
	if lowRank >= 1 {
		all.low = millis(merged.AtRank(int64(lowRank))-time.Microsecond) / resolution
	}
	if highRank <= n {
		all.high = millis(merged.AtRank(int64(highRank))+time.Microsecond) * resolution
	}
	return all
}

// millis is never zero, so that it has a logarithm.
func millis(d time.Duration) float64 { return float64(max(d.Microseconds(), 1)) / 1000 }

// estimate is a value and its bounds.
type estimate struct{ value, low, high float64 }

func (e estimate) log() estimate {
	return estimate{math.Log(e.value), math.Log(e.low), math.Log(e.high)}
}

// subtract bounds a minus b, adding their errors in quadrature side by side.
func subtract(a, b estimate) (low, high float64) {
	d := a.value - b.value
	return d - math.Hypot(a.value-a.low, b.high-b.value), d + math.Hypot(a.high-a.value, b.value-b.low)
}

// betweenRuns bounds the difference of the means, if there is a repeat.
func betweenRuns(before, after []float64, alpha float64) (low, high float64, ok bool) {
	m, n := float64(len(before)), float64(len(after))
	freedom := m + n - 2
	if freedom < 1 {
		return 0, 0, false
	}
	// These fail only on an empty input.
	meanA, _ := stats.Mean(before)
	meanB, _ := stats.Mean(after)
	varA, _ := stats.PopulationVariance(before)
	varB, _ := stats.PopulationVariance(after)
	variance := (m*varA + n*varB) / freedom * (1/m + 1/n)
	if m > 1 && n > 1 {
		// Pooling would hide the spread of a side with few, erratic runs.
		variance = max(variance, varA/(m-1)+varB/(n-1))
	}
	// Student's t with both tails holding alpha.
	x := mathext.InvRegIncBeta(freedom/2, 0.5, alpha)
	reach := math.Sqrt(freedom * (1 - x) / x * variance)
	return meanB - meanA - reach, meanB - meanA + reach, true
}
