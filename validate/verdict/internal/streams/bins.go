package streams

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	firstStreamBin = 100 * time.Millisecond
	maxStreamBins  = 600
)

// bins holds changes over time, in bins that widen as the run goes on. Until
// overview, a bin's Open is the change within it.
type bins struct {
	width time.Duration
	bins  []result.StreamBin
}

func (b *bins) at(t time.Duration) *result.StreamBin {
	for t/b.width >= maxStreamBins {
		wider := make([]result.StreamBin, (len(b.bins)+1)/2)
		for i, bin := range b.bins {
			addToBin(&wider[i/2], bin)
		}
		b.bins = wider
		b.width *= 2
	}
	index := int(max(t, 0) / b.width)
	for len(b.bins) <= index {
		b.bins = append(b.bins, result.StreamBin{})
	}
	return &b.bins[index]
}

func addToBin(b *result.StreamBin, other result.StreamBin) {
	b.Open += other.Open
	b.Closed += other.Closed
	b.Cut += other.Cut
	b.Failed += other.Failed
	b.Messages += other.Messages
}

// overview returns the bins up to the load's end. The last has what came later.
func (b *bins) overview(end time.Duration) []result.StreamBin {
	last := b.at(end - 1)
	count := int(max(end-1, 0)/b.width) + 1
	for _, later := range b.bins[count:] {
		addToBin(last, later)
	}
	bins := b.bins[:count]
	var open int64
	for i := range bins {
		start := time.Duration(i) * b.width
		open += bins[i].Open
		bins[i].Open = open
		bins[i].Span = result.Span{Start: result.Millis(start), End: result.Millis(min(start+b.width, end))}
	}
	return bins
}
