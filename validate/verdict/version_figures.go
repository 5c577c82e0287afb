package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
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
		row.Difference = v.difference()
		s.Versions = append(s.Versions, row)
	}
	s.VersionSpans = []result.VersionSpan{}
	for _, span := range l.spans {
		s.VersionSpans = append(s.VersionSpans, result.VersionSpan{Version: span.Version, Span: span.Span})
	}
}

// difference says how a version is clearly worse than the one it replaced, if it is.
func (v *version) difference() string {
	if v.replaced == nil || v.group == nil || v.replaced.group == nil {
		return ""
	}
	before, after := v.replaced.group, v.group
	rate := func(g *group) []interval.Rate {
		return []interval.Rate{{Hits: g.counts.Errors(), Of: g.counts.Started()}}
	}
	if d := interval.Rates(rate(before), rate(after), versionAlpha); d.Low > 0 {
		return human.Sprintf("%v clearly fails more than %v: %v against %v",
			v.name, v.replaced.name, human.Percent(d.New/100), human.Percent(d.Old/100))
	}
	if before.latency.Count() == 0 || after.latency.Count() == 0 {
		return ""
	}
	d := interval.Quantiles([]*histogram.Histogram{&before.latency}, []*histogram.Histogram{&after.latency}, 0.5,
		versionAlpha)
	if d.Low > max(slowerByShare*d.Old, float64(slowerBy.Milliseconds())) {
		return human.Sprintf("%v is clearly slower than %v: p50 %v against %v",
			v.name, v.replaced.name, after.latency.Quantile(0.5), before.latency.Quantile(0.5))
	}
	return ""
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
		if overlap := min(oldUntil, v.seen.last) - at; overlap > 0 {
			j.addEvent(at, result.EventVersion, "%v → %v; both answered for %v", old.name, v.name, overlap)
		} else {
			j.addEvent(at, result.EventVersion, "%v → %v", old.name, v.name)
		}
	}
	if len(rest) > 0 {
		j.addEvent(rest[0].tookOver, result.EventVersion, "the first of %v or more further versions", len(rest))
	}
	returned := slices.DeleteFunc(slices.Clone(l.list), func(v *version) bool { return v.cameBack == nil })
	for _, v := range returned[:min(len(returned), toldOfEach)] {
		back := v.cameBack.back
		j.addEvent(back, result.EventVersion, "%v came back after %v away", v.name, back-v.cameBack.gone)
		when := human.Duration(back) + " into the run"
		if s.Deploy != nil && result.Millis(back) > s.Deploy.Start {
			when = (result.Millis(back) - s.Deploy.Start).String() + " after the deploy began"
		}
		j.addWarning(findingf("version_came_back",
			"the old version %v came back %v: a rollback, or a replica that was left behind", v.name, when))
	}
	if l.overflow {
		j.addWarning(findingf("too_many_versions",
			"over %v versions answered, and only the first are listed: is that header or field a version?", maxVersions))
	}
}
