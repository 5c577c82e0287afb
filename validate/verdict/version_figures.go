package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/interval"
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
	for _, v := range l.list {
		row := result.Version{Version: v.name, First: result.Millis(v.seen.first), Last: result.Millis(v.seen.last), Count: v.seen.count}
		if v.polled { // a poll that was held is due before the version exists
			row.First = result.Millis(v.firstAnswer)
			row.Last = max(row.First, row.Last)
		}
		if v.group != nil {
			row.Group = new(v.group.figures())
		}
		if worse := v.difference(); worse != nil {
			row.Difference = worse.String()
		}
		s.Versions = append(s.Versions, row)
	}
	s.VersionSpans = []result.VersionSpan{}
	for _, span := range l.spans {
		s.VersionSpans = append(s.VersionSpans, result.VersionSpan{Version: span.Version, Span: span.Span})
	}
}

// difference says how a version is clearly worse than the one it replaced, if it is.
func (v *version) difference() finding.Finding {
	if v.replaced == nil || v.group == nil || v.replaced.group == nil {
		return nil
	}
	before, after := v.replaced.group, v.group
	rate := func(g *group) []interval.Rate {
		return []interval.Rate{{Hits: g.counts.Errors(), Of: g.counts.Started()}}
	}
	if d := interval.Rates(rate(before), rate(after), versionAlpha); d.Low > 0 {
		return finding.FailsMore{Version: v.name, Than: v.replaced.name, Share: d.New / 100, Was: d.Old / 100}
	}
	if before.latency.Count() == 0 || after.latency.Count() == 0 {
		return nil
	}
	d := interval.Quantiles([]*histogram.Histogram{&before.latency}, []*histogram.Histogram{&after.latency}, 0.5,
		versionAlpha)
	if d.Low > max(slowerByShare*d.Old, float64(slowerBy.Milliseconds())) {
		return finding.Slower{
			Version: v.name, Than: v.replaced.name, Median: after.latency.Quantile(0.5), Was: before.latency.Quantile(0.5),
		}
	}
	return nil
}

// tell adds the changes of version to the story.
func (l *versionLog) tell(s *result.Summary, j *judgement) {
	changes := slices.DeleteFunc(slices.Clone(l.list), func(v *version) bool { return v.replaced == nil })
	told, rest := gravest(changes, func(v *version) int64 { return v.seen.count })
	for _, v := range told {
		old := v.replaced
		at := max(v.tookOver, v.firstAnswer)
		oldUntil := old.seen.last
		if old.cameBack != nil {
			oldUntil = old.cameBack.gone
		}
		j.tell(at, result.EventVersion, finding.VersionChanged{
			From: old.name, To: v.name, Overlap: min(oldUntil, v.seen.last) - at,
		})
	}
	if len(rest) > 0 {
		j.tell(rest[0].tookOver, result.EventVersion, finding.MoreVersions{Versions: int64(len(rest))})
	}
	returned := slices.DeleteFunc(slices.Clone(l.list), func(v *version) bool { return v.cameBack == nil })
	for _, v := range returned[:min(len(returned), toldOfEach)] {
		back := v.cameBack.back
		j.tell(back, result.EventVersion, finding.VersionCameBack{Version: v.name, Away: back - v.cameBack.gone})
		j.warn(finding.Rollback{Version: v.name, At: back, DeployAt: deployAt(s)})
	}
	if l.overflow {
		j.warn(finding.TooManyVersions{Limit: maxVersions})
	}
}
