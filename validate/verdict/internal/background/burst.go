package background

import (
	"math"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// A burst is at least this many times the size of the baseline's largest clump.
	burstFactor = 1.5
	// The roots of the clumps' sizes are taken to have at least this standard deviation, and that counts as much as so
	// many clumps. A few clumps of one size would otherwise make the next size a burst.
	leastSpread  = 0.25
	spreadWeight = 4
)

// bursts splits failures into the clumps that are too large for the baseline, and the rest. The test is Student's
// prediction interval on the square roots of the sizes, which are about normal.
func (b Baseline) bursts(failures []Failure, change Change) (bursts, rest []Failure) {
	usual := clumpsOf(b.Failures)
	if len(usual) == 0 {
		return failures, nil
	}
	var roots stats.Float64Data
	least := dispersion(usual, b.Length)
	for _, c := range usual {
		roots = append(roots, math.Sqrt(float64(len(c))))
		least = max(least, burstFactor*float64(len(c)))
	}
	n := float64(len(usual))
	mean, _ := roots.Mean() // these fail only on an empty input
	variance, _ := roots.PopulationVariance()
	spread := max(leastSpread, math.Sqrt(variance*n/max(n-1, 1)))
	predicted := distuv.StudentsT{Mu: mean, Sigma: spread * math.Sqrt(1+1/n), Nu: n - 1 + spreadWeight}

	for _, c := range clumpsOf(failures) {
		size := float64(len(c))
		level := burstAlpha(c, change) / b.chances(len(usual), change.From, c.first().Position)
		inARowByChance := math.Pow(b.Share(), size-1)
		if size >= least && inARowByChance < level && predicted.Survival(math.Sqrt(size)) < level {
			bursts = append(bursts, c...)
		} else {
			rest = append(rest, c...)
		}
	}
	return bursts, rest
}

// burstAlpha asks for less proof of an outage, and least of one that comes with the deploy. Few services have them
// of their own accord, and those show it in the baseline's largest clump.
func burstAlpha(c clump, change Change) float64 {
	switch {
	case !isOutage(c):
		return alpha
	case c.first().Position > change.To:
		return 10 * alpha
	default:
		return 50 * alpha
	}
}
