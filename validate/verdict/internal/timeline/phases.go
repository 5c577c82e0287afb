package timeline

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// phaseLog finds the part of the run in which something changed, and splits each
// class into before, during and after it. The signs of change are a running
// deploy command, a failure, another version, a new instance, and a stall just after the command.
type phaseLog struct {
	*Timeline
	begun  bool
	signs  Occurrences
	groups ByClass[phaseGroups]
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

func (l *phaseLog) add(r *Request) {
	deployBegun := l.DeployBegun(r.Due)
	deploying := deployBegun && !l.DeployEnded(r.Due)
	// What goes wrong before a deploy is not the deploy's doing.
	isSign := deploying || r.ShowsChange && (deployBegun || !l.Criteria.Deploy) || l.isHeldByDeploy(r)
	if isSign {
		l.signs.Add(r.Due)
	}
	// A quick command may fall between two requests.
	l.begun = l.begun || isSign || deployBegun

	groups := l.groups.Of(r.Class)
	groups.catchUp(l.signs.Count)
	inFlightAtDeploy := !deployBegun && l.DeployBegun(r.Ended())
	switch {
	case isSign || inFlightAtDeploy:
		r.AddTo(&groups.during)
	case !l.begun:
		r.AddTo(&groups.before)
	default:
		r.AddTo(&groups.after)
	}
}

// isHeldByDeploy reports whether a request was held soon after the command returned, as by a reload that it set off.
func (l *phaseLog) isHeldByDeploy(r *Request) bool {
	const soon = 5 * time.Second
	stalls := &l.Baselines.Of(r.Class).Stalls
	isHeld := r.Outcome == history.OK && stalls.score > 0 && stalls.pending.last == r.Due && !stalls.pending.lasts()
	return isHeld && l.DeployEnded(r.Due) && !l.DeployEnded(stalls.pending.First-soon)
}

func (l *phaseLog) fill(s *result.Summary) {
	if s.Change = l.span(s.Duration); s.Change == nil {
		return
	}
	for _, class := range l.Classes.Listed() {
		if g := l.groups.Of(class); class.Counts.Scheduled > 0 {
			g.catchUp(l.signs.Count)
			s.Classes[class.Name].Phases = &result.Phases{
				Before: g.before.Group(), During: g.during.Group(), After: g.after.Group(),
			}
		}
	}
}

// span returns the extent of the change, or nil if nothing changed.
func (l *phaseLog) span(runEnd result.Millis) *result.Span {
	span := result.Span{Start: result.Millis(l.signs.First), End: result.Millis(l.signs.Last)}
	if l.Deploy == nil {
		if l.signs.Count == 0 {
			return nil
		}
		return &span
	}
	if l.signs.Count == 0 || l.Deploy.Start < span.Start {
		span.Start = l.Deploy.Start
	}
	deployEnd := runEnd
	if l.Deploy.End != nil {
		deployEnd = min(runEnd, *l.Deploy.End)
	}
	span.End = max(span.Start, span.End, deployEnd)
	return &span
}
