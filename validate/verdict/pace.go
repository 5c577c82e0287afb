package verdict

import (
	"math"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
)

const (
	// With fewer requests than this before the change, a class is judged against
	// the slowest of them.
	enoughBefore = 5
	// A request that takes this long is held even if no other is.
	heldAlone = 5 * time.Second
	// Holds are remembered by their length, in this many steps to each doubling.
	holdSteps = 8
)

// pace knows how long one class's requests took before the change, and so
// whether later ones were held.
type pace struct {
	finder stallFinder

	before, since histogram.Histogram
	// unfinished is the longest that a request had been under way when the
	// deploy began. The class took at least that long.
	unfinished time.Duration

	holds map[int]hold // the latest hold of each length
}

// hold is a time in which requests were held.
type hold struct{ longest, until time.Duration }

func (p *pace) addBefore(r *request) {
	p.before.Record(r.took())
	p.noteHold(r)
}

func (p *pace) addSince(r *request) {
	p.since.Record(r.took())
	p.noteHold(r)
}

// inStall reports whether r is the third held request of a stretch or a later one, or the second in a row.
func (p *pace) inStall(r *request) bool {
	s := p.finder.pending
	return s.last == r.due && (s.held > 2 || s.held == 2 && s.all == 2)
}

// noteHold remembers r if it is part of a stall, or was very long by itself.
func (p *pace) noteHold(r *request) {
	longest := r.took()
	if longest < stallAtLeast {
		return
	}
	if p.inStall(r) {
		longest = max(longest, p.finder.pending.longest-r.lag)
	} else if longest < heldAlone {
		return
	}
	if p.holds == nil {
		p.holds = map[int]hold{}
	}
	step := int(holdSteps * math.Log2(longest.Seconds()))
	p.holds[step] = hold{longest, max(p.holds[step].until, r.ended())}
}

// usual is what the class took before the change: its median, or its slowest if
// it was erratic all along.
func (p *pace) usual() time.Duration {
	count := p.before.Count()
	if count == 0 {
		// With nothing from before, the quicker part of the run stands in.
		return max(p.unfinished, p.since.Quantile(0.1))
	}
	median, slowest := p.before.Quantile(0.5), p.slowestBefore()
	slow := median + heldAtLeast
	if count < enoughBefore {
		return slowest
	}
	// One or two slow requests, as at a cold start, make a class erratic only if
	// slow ones are about as rare later on.
	const asRare = 8 // up to this many times as frequent as one request before
	oftenSlow := p.before.AtRank(count-2) > slow
	asRareLater := p.since.Quantile(1-asRare/float64(count)) <= slow
	if slowest > slow && (oftenSlow || asRareLater) {
		return slowest
	}
	return median
}

// slowestBefore is the longest that a request is known to have taken before the change.
func (p *pace) slowestBefore() time.Duration { return max(p.before.Max(), p.unfinished) }

// lastHold returns the latest hold that was well beyond what the class took
// before the change. It is zero if there was none.
func (p *pace) lastHold() (last hold) {
	if len(p.holds) == 0 {
		return last
	}
	usual := p.usual()
	for _, h := range p.holds {
		isLater := h.until > last.until || h.until == last.until && h.longest > last.longest
		if h.longest > usual+max(usual, stallAtLeast) && isLater {
			last = h
		}
	}
	return last
}
