package verdict

import (
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// phaseLog finds the part of the run in which something changed, and splits each
// class into before, during and after it. The signs of change are a running
// deploy command, a failure, another version and a new instance.
type phaseLog struct {
	*run
	begun  bool
	signs  sightings
	groups byClass[phaseGroups]
}

// phaseGroups gathers a class's Phases. A request that follows the latest sign
// of change counts as after, until another sign shows that it was during.
type phaseGroups struct {
	before, during, after sample.Sample
	signs                 int64 // how many there had been at the class's last request
}

func (g *phaseGroups) catchUp(signs int64) {
	if g.signs != signs && g.after.Counts.Scheduled > 0 {
		g.during.Merge(&g.after)
		g.after.Reset()
	}
	g.signs = signs
}

func (l *phaseLog) add(r *request) {
	deployBegun := l.deployBegun(r.due)
	deploying := deployBegun && !l.deployEnded(r.due)
	// What goes wrong before a deploy is not the deploy's doing.
	isSign := deploying || r.showsChange && (deployBegun || !l.Criteria.Deploy)
	if isSign {
		l.signs.add(r.due)
	}
	// A quick command may fall between two requests.
	l.begun = l.begun || isSign || deployBegun

	groups := l.groups.of(r.class)
	groups.catchUp(l.signs.count)
	inFlightAtDeploy := !deployBegun && l.deployBegun(r.ended())
	switch {
	case isSign || inFlightAtDeploy:
		r.addTo(&groups.during)
	case !l.begun:
		r.addTo(&groups.before)
	default:
		r.addTo(&groups.after)
	}
}

func (l *phaseLog) fill(s *result.Summary) {
	if s.Change = l.span(s.Duration); s.Change == nil {
		return
	}
	for _, class := range l.classes.listed() {
		if g := l.groups.of(class); class.Counts.Scheduled > 0 {
			g.catchUp(l.signs.count)
			s.Classes[class.name].Phases = &result.Phases{
				Before: g.before.Group(), During: g.during.Group(), After: g.after.Group(),
			}
		}
	}
}

// span returns the extent of the change, or nil if nothing changed.
func (l *phaseLog) span(runEnd result.Millis) *result.Span {
	span := result.Span{Start: result.Millis(l.signs.first), End: result.Millis(l.signs.last)}
	if l.deploy == nil {
		if l.signs.count == 0 {
			return nil
		}
		return &span
	}
	if l.signs.count == 0 || l.deploy.Start < span.Start {
		span.Start = l.deploy.Start
	}
	deployEnd := runEnd
	if l.deploy.End != nil {
		deployEnd = min(runEnd, *l.deploy.End)
	}
	span.End = max(span.Start, span.End, deployEnd)
	return &span
}
