// Package background learns how a service fails when nothing is done to it, and tells which later failures go beyond
// that: a new kind, a burst, or a higher rate. Its answer about a failure never depends on when it is asked to stop
// looking, so a run may ask again and again.
package background

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// alpha is about the chance that one test takes a service's own failures for the deploy's.
const alpha = 0.001

// Failure is a failed request.
type Failure struct {
	Position int64 // among all of the run's requests, in order of due time
	Due      time.Duration
	Class    string
	Kind     string // such as "502" or "connection refused"
}

// Baseline is what a service did before the change.
type Baseline struct {
	Failures []Failure // in order of position
	Requests float64
	Length   time.Duration
	// Shares has each class's share of the run's requests.
	Shares map[string]float64
}

// Share returns the share of the baseline's requests that failed.
func (b Baseline) Share() float64 { return float64(len(b.Failures)) / max(b.Requests, 1) }

// clump is a run of failures with no success between them. Clumps, and not requests, are taken to be independent.
type clump []Failure

func clumpsOf(failures []Failure) (clumps []clump) {
	first := 0
	for i, f := range failures {
		if i+1 == len(failures) || failures[i+1].Position > f.Position+1 {
			clumps, first = append(clumps, failures[first:i+1]), i+1
		}
	}
	return clumps
}

func (c clump) first() Failure { return c[0] }
func (c clump) last() Failure  { return c[len(c)-1] }

// Failures make an outage, and no mere clump, if they are this many and last this long.
const (
	outageFailures = 5
	outageLength   = 400 * time.Millisecond
)

func isOutage(failures []Failure) bool {
	return len(failures) >= outageFailures && failures[len(failures)-1].Due-failures[0].Due >= outageLength
}

// Recurring returns the baseline without its one-off incidents, which say nothing of what is to come: a lone outage, a
// single stretch of trouble, or a stumble as the load began.
func (b Baseline) Recurring() Baseline {
	clumps := clumpsOf(b.Failures)
	scattered := slices.DeleteFunc(slices.Clone(clumps), func(c clump) bool { return isOutage(c) })
	if len(scattered) == len(clumps)-1 {
		b.Failures = slices.Concat(scattered...)
	}
	if n := len(b.Failures); n > 0 {
		stretch := b.Length / 10
		isOneStretch := b.Failures[n-1].Due-b.Failures[0].Due < stretch && isOutage(b.Failures)
		if isOneStretch || b.Failures[n-1].Due < min(stretch, time.Second) {
			b.Failures = nil
		}
	}
	return b
}

// IsSteady reports whether the failures are there from the baseline's start, as far as chance can tell. Those that
// set in later may be a deploy's.
func (b Baseline) IsSteady() bool {
	if len(b.Failures) == 0 {
		return true
	}
	quietShare := float64(b.Failures[0].Position) / b.Requests
	return math.Pow(1-quietShare, b.Events()) > alpha
}

// Events returns how many independent times the service was seen to fail.
func (b Baseline) Events() float64 {
	clumps := clumpsOf(b.Failures)
	return float64(len(clumps)) / dispersion(clumps, b.Length)
}

// dispersion is the variance over the mean of the number of clumps in a second. It is 1 if they come independently,
// and about the number that come together if they do not.
func dispersion(clumps []clump, length time.Duration) float64 {
	if len(clumps) == 0 {
		return 1
	}
	bySecond := map[time.Duration]float64{}
	for _, c := range clumps {
		bySecond[c.first().Due.Truncate(time.Second)]++
	}
	var squares float64
	for _, n := range bySecond {
		squares += n * n
	}
	count := float64(len(clumps))
	return max(1, squares/count-count/max(1, length.Seconds()))
}

// Change is the positions at which the deploy began and was over.
type Change struct{ From, To int64 }

// Added returns those of the later failures that the baseline does not explain, in order.
func (b Baseline) Added(later []Failure, change Change) []Failure {
	known := b.known()
	var added, rest []Failure
	for _, f := range later {
		if known(f) {
			rest = append(rest, f)
		} else {
			added = append(added, f)
		}
	}
	bursts, rest := b.bursts(rest, change)
	added = slices.Concat(added, bursts, b.rises(rest, change.From))
	slices.SortStableFunc(added, func(x, y Failure) int { return int(x.Position - y.Position) })
	return slices.Compact(added)
}

// known returns whether the baseline has a failure's kind, and does not show its class to be free of failures.
func (b Baseline) known() func(Failure) bool {
	kinds, classes := map[string]bool{}, map[string]bool{}
	for _, f := range b.Failures {
		kinds[f.Kind], classes[f.Class] = true, true
	}
	events := b.Events()
	for class, share := range b.Shares {
		sparedByChance := math.Pow(1-share, events) > alpha/10
		classes[class] = classes[class] || sparedByChance
	}
	return func(f Failure) bool { return kinds[f.Kind] && classes[f.Class] }
}

// Continuing returns how many of the later failures only continue an outage that was under way when the change began.
func (b Baseline) Continuing(later []Failure) int {
	before, after := clumpsOf(b.Failures), clumpsOf(later)
	if len(before) == 0 || len(after) == 0 {
		return 0
	}
	last := before[len(before)-1]
	if !isOutage(last) || after[0].first().Position > last.last().Position+1 {
		return 0
	}
	return len(after[0])
}

// CouldHide reports whether failures that the baseline lacks might be the service's own, and missed by chance.
func (b Baseline) CouldHide(later []Failure, from int64) bool {
	clumps := clumpsOf(later)
	const tooManyInARow = 8 // for a stumble of the service's own
	isLarge := func(c clump) bool { return isOutage(c) || len(c) >= tooManyInARow }
	if len(clumps) == 0 || slices.ContainsFunc(clumps, isLarge) {
		return false
	}
	const benefitOfTheDoubt = 100 // times the usual proof
	return len(b.rateTest(nil, from, benefitOfTheDoubt).excess(clumps)) == 0
}

// Allows reports whether so many of some other requests, such as logins, could have failed at the baseline's rate.
func (b Baseline) Allows(failed, requests int64) bool {
	events := b.Events()
	if events == 0 || failed == 0 {
		return failed == 0
	}
	// If both fail at one rate, each failure falls among the others by their share of all the requests.
	others := distuv.Binomial{N: events + float64(failed), P: float64(requests) / (float64(requests) + b.Requests)}
	return others.Survival(float64(failed-1)) > alpha
}

// chances returns how many clumps were to be expected from the start of the change up to a position. A test divides
// alpha by it, so a deploy's first seconds need the least proof, and a long run invents hardly more than a short one.
func (b Baseline) chances(clumps int, from, position int64) float64 {
	const atLeast = 5 * time.Second
	requests := max(float64(position-from), b.Requests*atLeast.Seconds()/max(b.Length, time.Millisecond).Seconds())
	return float64(clumps+1) * requests / b.Requests
}
