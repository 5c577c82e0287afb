package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate"
)

// Three more histograms for each of a hundred classes would be too much memory.
const maxPhasedClasses = 20

// phaseGroups gathers a class's Phases. A request after the latest sign of
// change counts as after, until another sign shows that it was during.
type phaseGroups struct {
	before, during, after group
	signs                 int64 // how many there had been when it last caught up
}

func (g *phaseGroups) catchUp(signs int64) {
	if g.signs != signs && g.after.counts.Scheduled > 0 {
		g.during.merge(&g.after)
		g.after.reset()
	}
	g.signs = signs
}

// changeWindow finds the part of the run in which something changed.
type changeWindow struct {
	begun  bool
	signs  sighting
	phased int
}

// add files p, which may be known already to belong to the change.
func (w *changeWindow) add(p *point, class *classState, reason validate.Reason, during bool) {
	if class.phases == nil {
		if w.phased == maxPhasedClasses {
			return
		}
		class.phases, w.phased = &phaseGroups{}, w.phased+1
	}
	g := class.phases
	g.catchUp(w.signs.count)
	switch {
	case during:
		g.during.add(p, reason)
	case !w.begun:
		g.before.add(p, reason)
	default:
		g.after.add(p, reason)
	}
}

// span returns the change's extent, or nil if nothing changed.
func (w *changeWindow) span(deploy *Deploy, runEnd time.Duration) *Span {
	span := Span{Millis(w.signs.first), Millis(w.signs.last)}
	if deploy == nil {
		if w.signs.count == 0 {
			return nil
		}
		return &span
	}
	if w.signs.count == 0 || deploy.Start < span.Start {
		span.Start = deploy.Start
	}
	end := Millis(runEnd)
	if deploy.End != nil {
		end = min(end, *deploy.End)
	}
	span.End = max(span.Start, span.End, end)
	return &span
}

func (w *changeWindow) figures(class *classState) *Phases {
	g := class.phases
	if g == nil {
		return nil
	}
	g.catchUp(w.signs.count)
	return &Phases{Before: g.before.figures(), During: g.during.figures(), After: g.after.figures()}
}
