package sample

import (
	"math"
	"sort"
	"time"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/combin"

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

// Quantiles compares the quantile q, in milliseconds, of samples that are not empty. The interval misses with chance
// alpha at most, whatever the distribution, if one side is a multiple of the other.
func Quantiles(before, after []*Sample, q, alpha float64) Difference {
	allA, runsA := mergeRuns(before, q)
	allB, runsB := mergeRuns(after, q)
	low, high := math.Log(leastRatio(allA, allB, q, alpha/2)), -math.Log(leastRatio(allB, allA, q, alpha/2))
	if from, to, ok := betweenRuns(runsA, runsB, alpha); ok {
		low, high = min(low, from), max(high, to)
	}
	d := Difference{Old: millis(allA.Quantile(q)), New: millis(allB.Quantile(q)), Low: low}
	d.High = d.Old * math.Expm1(high)
	if !math.IsInf(low, 0) {
		d.Low = d.Old * math.Expm1(low)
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

// leastRatio returns a factor by which b is slower than a at the quantile q, or zero if the samples are too few. It is
// the precedence test: more of b's samples lie beyond one of a's than would if the two were alike. That one is a's
// quantile, or else its slowest, which shows a new tail in few samples.
func leastRatio(a, b *histogram.Histogram, q, alpha float64) (ratio float64) {
	for _, rank := range []int64{int64(math.Ceil(q * float64(a.Count()))), a.Count()} {
		fromTop := a.Count() - max(rank, 1) + 1
		needed := 1 + int64(sort.Search(int(b.Count()), func(i int) bool {
			return chanceBeyond(int64(i+1), b.Count(), fromTop, a.Count()) <= alpha/2
		}))
		if needed <= b.Count() {
			reached := min(b.AtRank(b.Count()-needed+1), b.Quantile(q))
			ratio = max(ratio, millis(reached-time.Microsecond)/millis(a.AtRank(rank)+time.Microsecond))
		}
	}
	// With so few samples a's true quantile may lie beyond them all, so they cannot show that b is about as quick.
	if ratio /= resolution * resolution; ratio <= 1 && math.Pow(q, float64(a.Count())) > alpha {
		return 0
	}
	return ratio
}

// chanceBeyond returns the chance that k or more of n samples lie beyond the r-th slowest of m others from the same
// distribution. The slowest k+r-1 of them all then hold k or more of the n, so it is a hypergeometric tail.
func chanceBeyond(k, n, r, m int64) (chance float64) {
	const negligible = 1e-9
	ours, theirs, drawn := float64(n), float64(m), float64(k+r-1)
	if float64(k) <= drawn*ours/(ours+theirs) {
		return 1 // it is half or more, which no test asks about
	}
	x := float64(k)
	term := math.Exp(combin.LogGeneralizedBinomial(ours, x) + combin.LogGeneralizedBinomial(theirs, drawn-x) -
		combin.LogGeneralizedBinomial(ours+theirs, drawn))
	for ; term > negligible*chance; x++ {
		chance += term
		term *= (ours - x) * (drawn - x) / ((x + 1) * (theirs - drawn + x + 1))
	}
	return chance
}

// millis is never zero, so that it has a logarithm.
func millis(d time.Duration) float64 { return float64(max(d.Microseconds(), 1)) / 1000 }

// estimate is a value and its bounds.
type estimate struct{ value, low, high float64 }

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
