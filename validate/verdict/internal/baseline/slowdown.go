package baseline

import (
	"math"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// leastSlowdown is how much longer requests must take for users to notice.
	leastSlowdown = 20 * time.Millisecond

	// These are the chances of finding a slowdown at a percentile where there is none. Only one look can fail a run,
	// which is its last: an earlier one can but make it wait. So the chance does not grow with the number of looks.
	sureAlpha   = 0.0002
	likelyAlpha = 0.004
	maybeAlpha  = 0.3
)

var quantiles = []float64{0.5, 0.9, 0.95, 0.99}

// comparison holds the requests of one class that succeeded, on each side.
type comparison struct {
	class         string
	before, after window
}

// slowdown is how much slower a class is at one quantile.
type slowdown struct {
	class         string
	quantile      float64
	before, after time.Duration
	// factor is after over before, but at most the square of its lower bound. So it reaches a limit only if half of
	// the way there is certain, and a service that drifts by less than that is safe.
	factor  float64
	mayPass bool // it was still shrinking, or the run ended before it could be told from one stall
}

// at compares the sides at a quantile.
func (c comparison) at(quantile, alpha float64, before, after *sample.Sample) slowdown {
	s := slowdown{class: c.class, quantile: quantile, factor: 1}
	s.before, s.after = before.Latency.Quantile(quantile), after.Latency.Quantile(quantile)
	if s.after-s.before < leastSlowdown {
		return s
	}
	d := sample.Quantiles([]*sample.Sample{before}, []*sample.Sample{after}, quantile, alpha)
	if least := 1 + d.Low/d.Old; least > 1 {
		s.factor = min(d.New/d.Old, least*least)
	}
	return s
}

// belowLeast returns a warning if the median is certainly slower by the limit, but by too little time to count.
func (c comparison) belowLeast(limit float64) *result.Finding {
	const leastShown = leastSlowdown / 2 // a busy machine alone adds less than this
	before, after := c.before.sample(), c.after.sample()
	s := slowdown{class: c.class, quantile: 0.5, before: before.Latency.Quantile(0.5), after: after.Latency.Quantile(0.5)}
	if added := s.after - s.before; added < leastShown || added >= leastSlowdown {
		return nil
	}
	d := sample.Quantiles([]*sample.Sample{before}, []*sample.Sample{after}, s.quantile, sureAlpha)
	if 1+d.Low/d.Old < limit {
		return nil
	}
	return check.Findingf("slightly_slower", "%v; under %v more is no slowdown, so gate on p50 if it matters",
		s, leastSlowdown)
}

// worst returns the greatest slowdown that lasts. Of those that are about as great, it takes the lowest quantile.
func (c comparison) worst(alpha float64) slowdown {
	const clearlyGreater = 1.25
	worst := slowdown{factor: 1}
	before, after := c.before.sample(), c.after.sample()
	for _, quantile := range quantiles {
		s := c.at(quantile, alpha, before, after)
		crossesLimit := worst.factor < impliedSlowdown && s.factor >= impliedSlowdown
		if (s.factor > clearlyGreater*worst.factor || crossesLimit || worst.factor == 1) && c.lasts(s) {
			worst = s
		}
	}
	if worst.factor > 1 {
		// Requests that a stall holds are released together, so their due times span no more than their wait.
		span := c.after[len(c.after)-1].due - c.after[0].due
		worst.mayPass = span < worst.after-worst.before || c.isFading(worst.quantile)
	}
	return worst
}

// lasts reports whether slow requests are spread over the whole window, as those of a stall or a warm-up are not.
func (c comparison) lasts(s slowdown) bool {
	const leastOfItsShare = 0.25
	threshold := max(s.before+leastSlowdown/2, time.Duration(float64(s.before)*math.Sqrt(s.factor)))
	isSlow := func(p point) bool { return p.took >= threshold }
	share, thirds := float64(c.after.count(isSlow))/3, c.after.thirds()
	return !slices.ContainsFunc(thirds[:], func(w window) bool {
		return float64(w.count(isSlow)) < leastOfItsShare*share
	})
}

// isFading reports whether the window's last third is clearly quicker than its first.
func (c comparison) isFading(quantile float64) bool {
	const byAtLeast = 0.22 // more than a drifting service does in that time
	thirds := c.after.thirds()
	if len(thirds[0]) == 0 {
		return false
	}
	first, last := thirds[0].sample(), thirds[2].sample()
	d := sample.Quantiles([]*sample.Sample{first}, []*sample.Sample{last}, quantile, likelyAlpha)
	return d.High < -byAtLeast*d.Old
}

// looksSlower reports whether more samples or more time might show a slowdown near the limit, or clear it.
func (c comparison) looksSlower(limit float64) bool {
	if len(c.before) < enoughSamples || len(c.after) == 0 {
		return false
	}
	near := math.Pow(limit, 0.75)
	before, after := c.before.sample(), c.after.sample()
	return isSlower(before.Latency.Quantile(0.5), after.Latency.Quantile(0.5), near) ||
		slices.ContainsFunc(quantiles, func(q float64) bool { return c.at(q, maybeAlpha, before, after).factor >= near })
}

// isTooFewToTell reports whether the answers after the change are too few for a test, and all slow.
func (c comparison) isTooFewToTell(limit float64) bool {
	slowestBefore := c.before.sample().Latency.Max()
	allSlow := !slices.ContainsFunc(c.after, func(p point) bool { return !isSlower(slowestBefore, p.took, limit) })
	return len(c.after) > 1 && len(c.after) < enoughSamples && allSlow
}

func isSlower(before, after time.Duration, factor float64) bool {
	return after-before >= leastSlowdown && float64(after) >= factor*float64(before)
}

func (s slowdown) percentile() string { return "p" + human.Number(100*s.quantile) }

// ratio is the slowdown as measured, which may be more than is certain.
func (s slowdown) ratio() float64 { return float64(s.after) / float64(max(s.before, time.Microsecond)) }

func (s slowdown) String() string {
	subject := s.class
	if s.quantile > 0.5 {
		subject = "the tail of " + subject
	}
	return human.Sprintf("%v is %.1fx as slow: %v went from %v to %v",
		subject, s.ratio(), s.percentile(), s.before, s.after)
}

// finding tells of the worst slowdown, in a run where so many other classes are too slow as well.
func (s slowdown) finding(others int) *result.Finding {
	text, gate := s.String(), "slowdown<"+human.Number(math.Ceil(1.5*s.ratio()))+"x"
	if others > 0 {
		text += human.Sprintf(", and %v more slowed too", others)
	} else {
		gate = s.class + "." + gate
	}
	return check.Findingf("slowdown", "%v", text).WithNext("Profile that request in the new version, and count its " +
		"queries. To accept it, give --assert " + shellescape.Quote(gate) + ".")
}

func (s slowdown) regression() result.Regression {
	return result.Regression{
		Class: s.class, Kind: result.RegressedLatency, Path: s.percentile(),
		Before: human.Duration(s.before), After: human.Duration(s.after),
	}
}

func side(w window) result.Side {
	side := result.Side{Samples: len(w), Latency: sample.Percentiles(&w.sample().Latency)}
	if len(w) > 0 {
		side.ErrorRate = new(100 * w.failedShare())
	}
	return side
}
