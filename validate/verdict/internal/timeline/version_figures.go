package timeline

import (
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// A version is clearly slower than the one before if its median is sure to be
// higher by both of these.
const (
	slowerByShare = 0.25
	slowerBy      = 5 * time.Millisecond
	versionAlpha  = 0.01 // the chance of calling equal versions different in a figure
)

func (l *versionLog) fill(s *result.Summary) {
	s.Versions = []result.Version{}
	for _, v := range l.List {
		row := result.Version{
			Version: v.Name, First: result.Millis(v.Seen.First), Last: result.Millis(v.Seen.Last), Count: v.Seen.Count,
		}
		if v.polled { // a poll that was held is due before the version exists
			row.First = result.Millis(v.FirstAnswer)
			row.Last = max(row.First, row.Last)
		}
		if v.sample != nil {
			row.Group = new(v.sample.Group())
		}
		row.Difference = v.difference()
		s.Versions = append(s.Versions, row)
	}
	s.VersionSpans = []result.VersionSpan{}
	for _, span := range l.spans {
		s.VersionSpans = append(s.VersionSpans, result.VersionSpan{Version: span.Version, Span: span.Span})
	}
}

// difference says how a version is clearly worse than the one it replaced, if it is.
func (v *Version) difference() string {
	if v.Replaced == nil || v.sample == nil || v.Replaced.sample == nil {
		return ""
	}
	before, after := &v.Replaced.settled, &v.settled
	if before.Counts.Started() == 0 || after.Counts.Started() == 0 {
		return ""
	}
	if d := sample.Errors([]*sample.Sample{before}, []*sample.Sample{after}, versionAlpha); d.Low > 0 {
		return human.Sprintf("%v clearly fails more than %v: %v against %v",
			v.Name, v.Replaced.Name, human.Percent(d.New/100), human.Percent(d.Old/100))
	}
	if before.Latency.Count() == 0 || after.Latency.Count() == 0 {
		return ""
	}
	d := sample.Quantiles([]*sample.Sample{before}, []*sample.Sample{after}, 0.5, versionAlpha)
	if d.Low > max(slowerByShare*d.Old, float64(slowerBy.Milliseconds())) {
		return human.Sprintf("%v is clearly slower than %v: p50 %v against %v",
			v.Name, v.Replaced.Name, after.Latency.Quantile(0.5), before.Latency.Quantile(0.5))
	}
	return ""
}
