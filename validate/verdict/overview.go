package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxBins = 600

// overview gathers the run into bins, which double in width as it grows.
type overview struct {
	bins  []result.Bin
	width time.Duration
	end   time.Duration // of the last bin
}

func (o *overview) add(r *timeline.Request) {
	if r.Due >= o.end {
		o.reach(r.Due)
	}
	bin := &o.bins[len(o.bins)-1]
	bin.Counts.Add(r.Outcome)
	if r.Sampled() {
		bin.Max = max(bin.Max, r.Latency)
	}
}

// until returns the bins, which reach to the end of the load.
func (o *overview) until(end time.Duration) []result.Bin {
	if end > o.end {
		o.reach(end - 1)
	}
	return o.bins
}

// reach makes the last bin the one that holds t.
func (o *overview) reach(t time.Duration) {
	o.width = max(o.width, time.Second)
	for t/o.width >= maxBins {
		o.widen()
	}
	for int64(len(o.bins)) <= int64(t/o.width) {
		o.bins = append(o.bins, result.Bin{Start: time.Duration(len(o.bins)) * o.width, Width: o.width})
	}
	o.end = time.Duration(len(o.bins)) * o.width
}

func (o *overview) widen() {
	o.width *= 2
	for i, bin := range o.bins {
		into := &o.bins[i/2]
		if i%2 == 0 {
			*into = result.Bin{Start: bin.Start, Width: o.width}
		}
		into.Counts.Merge(bin.Counts)
		into.Max = max(into.Max, bin.Max)
	}
	o.bins = o.bins[:(len(o.bins)+1)/2]
}
