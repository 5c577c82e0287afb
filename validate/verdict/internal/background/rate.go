package background

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// factors are the rises in the rate that the test looks for.
var factors = []float64{2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}

// rateAlpha is a bound, and the test keeps well under it.
const rateAlpha = 4 * alpha

// A stretch has a higher rate only if this many times the usual share of its requests failed.
const leastRise = 1.5

// rises returns the failures beyond the usual number, in stretches where clumps come too often: over all classes, or
// in one.
func (b Baseline) rises(failures []Failure, from int64) []Failure {
	usual, later := clumpsOf(b.Failures), clumpsOf(failures)
	excess := b.rateTest(usual, from, 1).excess(later)
	if len(b.Shares) == 1 {
		return excess
	}
	usualByClass := byClass(usual)
	for class, clumps := range byClass(later) {
		excess = append(excess, b.rateTest(usualByClass[class], from, len(b.Shares)).excess(clumps)...)
	}
	return excess
}

// byClass returns each class's part of each clump.
func byClass(clumps []clump) map[string][]clump {
	classes := map[string][]clump{}
	for _, c := range clumps {
		for _, f := range c {
			own := classes[f.Class]
			if len(own) == 0 || own[len(own)-1].first().Position < c.first().Position {
				own = append(own, nil)
			}
			own[len(own)-1] = append(own[len(own)-1], f)
			classes[f.Class] = own
		}
	}
	return classes
}

// rateTest compares how often clumps come in a stretch and in the baseline. It is a sequential probability ratio test
// of two Poisson rates, mixed over factors. The ratio is a martingale whatever the common rate, so by Ville's
// inequality it passes 1/level with no more chance than level, however often one looks.
type rateTest struct {
	Baseline
	from       int64
	tests      float64 // how many share alpha
	clumps     int     // in the baseline
	dispersion float64
}

func (b Baseline) rateTest(clumps []clump, from int64, tests int) rateTest {
	b.Failures = slices.Concat(clumps...)
	return rateTest{b, from, float64(tests), len(clumps), dispersion(clumps, b.Length)}
}

// excess returns the failures beyond the usual number in each stretch that fails the test.
func (t rateTest) excess(clumps []clump) []Failure {
	var first, last int
	strongest := 0.0
	for _, factor := range factors {
		i, j := t.densest(clumps, factor)
		if j == i {
			continue
		}
		if margin := t.margin(clumps[i : j+1]); margin > strongest {
			first, last, strongest = i, j, margin
		}
	}
	if strongest == 0 {
		return nil
	}
	return slices.Concat(t.excess(clumps[:first]), t.beyondUsual(clumps[first:last+1]), t.excess(clumps[last+1:]))
}

// densest returns the first and last clump of the stretch that best fits a rate so many times the usual. It is
// Page's cumulative sum.
func (t rateTest) densest(clumps []clump, factor float64) (first, last int) {
	usualRate := (float64(t.clumps) + 0.5) / t.Requests
	gain := math.Log(factor)
	var sum, best float64
	start := 0
	for i := 1; i < len(clumps); i++ {
		gap := float64(clumps[i].first().Position - clumps[i-1].last().Position)
		if sum += gain - (factor-1)*usualRate*gap; sum <= 0 {
			sum, start = 0, i
		} else if sum > best {
			best, first, last = sum, start, i
		}
	}
	return first, last
}

// margin is the logarithm of a stretch's likelihood ratio, less what it takes to fail the test.
func (t rateTest) margin(stretch []clump) float64 {
	start := stretch[0].first().Position
	requests := float64(stretch[len(stretch)-1].last().Position - start + 1)
	failures := 0
	for _, c := range stretch {
		failures += len(c)
	}
	if float64(failures) < leastRise*t.Share()*requests {
		return 0
	}
	// The stretch was picked to begin with a clump, so that one is no evidence.
	before, after := float64(t.clumps)/t.dispersion, float64(len(stretch))/t.dispersion-1
	ratios := make([]float64, len(factors))
	for i, factor := range factors {
		ratios[i] = after*math.Log(factor) - (before+after)*math.Log((t.Requests+factor*requests)/(t.Requests+requests))
	}
	level := rateAlpha / t.tests / (t.chances(t.clumps, t.from, start) / t.dispersion)
	return floats.LogSumExp(ratios) - math.Log(float64(len(factors))) + math.Log(min(level, 2*rateAlpha))
}

// beyondUsual returns a stretch's failures, but for as many as the baseline explains, which are evenly spread.
func (t rateTest) beyondUsual(stretch []clump) (excess []Failure) {
	start, explained := stretch[0].first().Position, 0.0
	for _, f := range slices.Concat(stretch...) {
		if explained+1 <= t.Share()*float64(f.Position-start) {
			explained++
		} else {
			excess = append(excess, f)
		}
	}
	return excess
}
