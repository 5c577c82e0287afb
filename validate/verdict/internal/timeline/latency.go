package timeline

import (
	"math"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
)

const (
	// EnoughBefore is how many requests before the change show a median. With fewer, a class is
	// judged against the slowest of them.
	EnoughBefore = 5
	// EnoughToCompare is how many it takes to compare a class's speed.
	EnoughToCompare = 8
	// A request that takes this long is held even if no other is.
	heldAlone = 5 * time.Second
	// Holds are remembered by their length, in this many steps to each doubling.
	holdSteps = 8
)

// LatencyBaseline knows how long one class's requests took before the change, and so
// whether later ones were held.
type LatencyBaseline struct {
	Stalls StallFinder

	Before, Since histogram.Histogram
	// unfinished is the longest that a request had been under way when the
	// deploy began. The class took at least that long.
	unfinished time.Duration

	holds map[int]Hold // the latest hold of each length
}

// Hold is a time in which requests were held.
type Hold struct{ Longest, Until time.Duration }

func (p *LatencyBaseline) addBefore(r *Request) {
	p.Before.Record(r.ServerTime())
	p.noteHold(r)
}

func (p *LatencyBaseline) addSince(r *Request) {
	p.Since.Record(r.ServerTime())
	p.noteHold(r)
}

// inStall reports whether r is the third held request of a stretch or a later one, or the second in a row.
func (p *LatencyBaseline) inStall(r *Request) bool {
	s := p.Stalls.pending
	return s.last == r.Due && (s.Held > 2 || s.Held == 2 && s.all == 2)
}

// noteHold remembers r if it is part of a stall, or was very long by itself.
func (p *LatencyBaseline) noteHold(r *Request) {
	longest := r.ServerTime()
	if longest < StallAtLeast {
		return
	}
	if p.inStall(r) {
		longest = max(longest, p.Stalls.pending.Longest-r.Lag)
	} else if longest < heldAlone {
		return
	}
	if p.holds == nil {
		p.holds = map[int]Hold{}
	}
	step := int(holdSteps * math.Log2(longest.Seconds()))
	p.holds[step] = Hold{longest, max(p.holds[step].Until, r.Ended())}
}

// Usual is what the class took before the change: its median, or its slowest if
// it was erratic all along.
func (p *LatencyBaseline) Usual() time.Duration {
	count := p.Before.Count()
	if count == 0 {
		// With nothing from before, the quicker part of the run stands in.
		return max(p.unfinished, p.Since.Quantile(0.1))
	}
	median, slowest := p.Before.Quantile(0.5), p.SlowestBefore()
	slow := median + HeldAtLeast
	if count < EnoughBefore {
		return slowest
	}
	// One or two slow requests, as at a cold start, make a class erratic only if
	// slow ones are about as rare later on.
	const asRare = 8 // up to this many times as frequent as one request before
	oftenSlow := p.Before.AtRank(count-2) > slow
	asRareLater := p.Since.Quantile(1-asRare/float64(count)) <= slow
	if slowest > slow && (oftenSlow || asRareLater) {
		return slowest
	}
	return median
}

// SlowestBefore is the longest that a request is known to have taken before the change.
func (p *LatencyBaseline) SlowestBefore() time.Duration { return max(p.Before.Max(), p.unfinished) }

// LastHold returns the latest hold that was well beyond what the class took
// before the change. It is zero if there was none.
func (p *LatencyBaseline) LastHold() (last Hold) {
	if len(p.holds) == 0 {
		return last
	}
	usual := p.Usual()
	for _, h := range p.holds {
		isLater := h.Until > last.Until || h.Until == last.Until && h.Longest > last.Longest
		if h.Longest > usual+max(usual, StallAtLeast) && isLater {
			last = h
		}
	}
	return last
}
