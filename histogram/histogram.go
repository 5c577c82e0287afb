// Package histogram records latencies in bounded memory and gives their
// quantiles by nearest rank, rounded up, to within 0.1%.
package histogram

import (
	"iter"
	"math"
	"slices"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// An HDR histogram takes about 250 KB and a pass over all of it to query or
	// reset. Most classes and most seconds hold few samples, so up to this many
	// are kept as they are.
	maxExact = 2048
	// Longer samples are recorded as this long. Max is still exact.
	highest = 24 * time.Hour
	// One bucket is at most 1/1024 of its value wide.
	significantDigits = 3
)

// Histogram is a set of durations, held to the microsecond. The zero value is
// empty and ready. It is not safe for concurrent use.
type Histogram struct {
	count   int64
	max     time.Duration
	exact   []time.Duration // the samples, while count <= maxExact
	buckets *hdr.Histogram  // the samples in microseconds, after that
}

// Record adds one sample. A negative one counts as zero.
func (h *Histogram) Record(d time.Duration) {
	d = max(d, 0).Truncate(time.Microsecond)
	h.max = max(h.max, d)
	switch {
	case h.count < maxExact:
		h.exact = append(h.exact, d)
	case h.count == maxExact:
		h.useBuckets()
		h.addToBucket(d)
	default:
		h.addToBucket(d)
	}
	h.count++
}

// useBuckets moves the exact samples into the buckets.
func (h *Histogram) useBuckets() {
	if h.buckets == nil {
		h.buckets = hdr.New(1, highest.Microseconds(), significantDigits)
	}
	for _, d := range h.exact {
		h.addToBucket(d)
	}
	h.exact = h.exact[:0]
}

func (h *Histogram) addToBucket(d time.Duration) {
	_ = h.buckets.RecordValue(min(d, highest).Microseconds()) // fails only out of range
}

// Merge adds all of other's samples.
func (h *Histogram) Merge(other *Histogram) {
	if other.count <= maxExact {
		for _, d := range other.exact {
			h.Record(d)
		}
		return
	}
	h.useBuckets()
	h.buckets.Merge(other.buckets)
	h.count += other.count
	h.max = max(h.max, other.max)
}

// Reset empties the histogram and keeps its memory.
func (h *Histogram) Reset() {
	if h.count > maxExact {
		h.buckets.Reset()
	}
	h.count, h.max = 0, 0
	h.exact = h.exact[:0]
}

// Count returns the number of samples.
func (h *Histogram) Count() int64 { return h.count }

// Max returns the longest sample exactly, or zero if there is none.
func (h *Histogram) Max() time.Duration { return h.max }

// Quantile returns the smallest sample that at least the share q of all
// samples do not exceed, or zero if there is none. So 0.99 of 60 samples is the
// longest.
func (h *Histogram) Quantile(q float64) time.Duration {
	// The factor keeps 0.07 × 100, which as a float64 is just over 7, from rounding up to 8.
	return h.AtRank(int64(math.Ceil(q * float64(h.count) * (1 - 1e-14))))
}

// AtRank returns the rank-th shortest sample, from 1. A rank out of range
// gives the nearest end, and an empty histogram zero.
func (h *Histogram) AtRank(rank int64) time.Duration {
	rank = max(rank, 1)
	if rank >= h.count {
		return h.max
	}
	if h.count <= maxExact {
		slices.Sort(h.exact)
		return h.exact[rank-1]
	}
	// The library takes a percentile and rounds it to a rank, so give it this rank's own.
	micros := h.buckets.ValueAtPercentile(100 * float64(rank) / float64(h.count))
	return min(time.Duration(micros)*time.Microsecond, h.max)
}

// All yields the distinct values in rising order, each with its count.
func (h *Histogram) All() iter.Seq2[time.Duration, int64] {
	if h.count > maxExact {
		return h.allBuckets
	}
	return h.allExact
}

func (h *Histogram) allBuckets(yield func(time.Duration, int64) bool) {
	for _, bar := range h.buckets.Distribution() {
		if bar.Count > 0 && !yield(min(time.Duration(bar.To)*time.Microsecond, h.max), bar.Count) {
			return
		}
	}
}

func (h *Histogram) allExact(yield func(time.Duration, int64) bool) {
	slices.Sort(h.exact)
	first := 0
	for i, d := range h.exact {
		if i+1 < len(h.exact) && h.exact[i+1] == d {
			continue
		}
		if !yield(d, int64(i+1-first)) {
			return
		}
		first = i + 1
	}
}
