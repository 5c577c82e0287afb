package verdict

import (
	"maps"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// group gathers a Group.
type group struct {
	counts  result.Counts
	reasons map[history.Reason]int64
	latency histogram.Histogram
}

func (g *group) add(r *request) {
	g.counts.Add(r.outcome)
	if r.outcome != history.OK {
		g.addReason(r.reason, 1)
	}
	if r.sampled() {
		g.latency.Record(r.latency)
	}
}

func (g *group) addReason(reason history.Reason, n int64) {
	if g.reasons == nil {
		g.reasons = map[history.Reason]int64{}
	}
	g.reasons[reason] += n
}

func (g *group) merge(other *group) {
	g.counts.Merge(other.counts)
	for reason, n := range other.reasons {
		g.addReason(reason, n)
	}
	g.latency.Merge(&other.latency)
}

func (g *group) reset() {
	g.counts = result.Counts{}
	clear(g.reasons)
	g.latency.Reset()
}

func (g *group) figures() result.Group {
	reasons := map[history.Reason]int64{}
	maps.Copy(reasons, g.reasons)
	return result.Group{Counts: g.counts, Reasons: reasons, Latency: percentiles(&g.latency)}
}

func percentiles(h *histogram.Histogram) result.Percentiles {
	if h.Count() == 0 {
		return result.Percentiles{Histogram: h}
	}
	at := func(q float64) *result.Millis { return new(result.Millis(h.Quantile(q))) }
	return result.Percentiles{P50: at(0.5), P90: at(0.9), P99: at(0.99), P999: at(0.999), Max: at(1), Histogram: h}
}
