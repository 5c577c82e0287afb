// Package sample holds a set of requests as counts and latencies, and compares two such sets. Every
// before-and-after figure comes from here.
package sample

import (
	"maps"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Sample is a set of requests. The zero value is empty and ready.
type Sample struct {
	Counts  result.Counts
	Latency histogram.Histogram
	reasons map[history.Reason]int64
}

// Of returns the sample that a summary's group was made from.
func Of(g result.Group) *Sample {
	return &Sample{Counts: g.Counts, Latency: *g.Latency.Histogram, reasons: g.Reasons}
}

// Count adds a request, without its latency.
func (s *Sample) Count(outcome history.Outcome, reason history.Reason) {
	s.Counts.Add(outcome)
	if outcome != history.OK {
		s.addReason(reason, 1)
	}
}

func (s *Sample) addReason(reason history.Reason, n int64) {
	if s.reasons == nil {
		s.reasons = map[history.Reason]int64{}
	}
	s.reasons[reason] += n
}

// Merge adds another sample's requests.
func (s *Sample) Merge(other *Sample) {
	s.Counts.Merge(other.Counts)
	for reason, n := range other.reasons {
		s.addReason(reason, n)
	}
	s.Latency.Merge(&other.Latency)
}

// Pool returns the requests of several samples together.
func Pool(samples []*Sample) *Sample {
	all := &Sample{}
	for _, s := range samples {
		all.Merge(s)
	}
	return all
}

// Reset empties the sample and keeps its memory.
func (s *Sample) Reset() {
	s.Counts = result.Counts{}
	clear(s.reasons)
	s.Latency.Reset()
}

// Group returns the figures that a summary shows.
func (s *Sample) Group() result.Group {
	reasons := map[history.Reason]int64{}
	maps.Copy(reasons, s.reasons)
	return result.Group{Counts: s.Counts, Reasons: reasons, Latency: Percentiles(&s.Latency)}
}

// Percentiles sums up a histogram.
func Percentiles(h *histogram.Histogram) result.Percentiles {
	if h.Count() == 0 {
		return result.Percentiles{Histogram: h}
	}
	at := func(q float64) *result.Millis { return new(result.Millis(h.Quantile(q))) }
	return result.Percentiles{P50: at(0.5), P90: at(0.9), P99: at(0.99), P999: at(0.999), Max: at(1), Histogram: h}
}
