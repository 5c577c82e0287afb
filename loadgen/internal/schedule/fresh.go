package schedule

import "time"

// freshLimit thins out the entries that are marked Fresh, so that they stay
// within a number of connections a second at any rate. Each class keeps the
// same share.
type freshLimit struct {
	perSecond int
	meanSteps float64
	credit    []float64 // by class; a fresh entry costs 1

	second time.Duration // the second of the run in which
	used   int           // this many connections have been allowed
}

func newFreshLimit(spec Spec) *freshLimit {
	l := &freshLimit{perSecond: spec.MaxFresh, credit: make([]float64, spec.classes())}
	weights, steps := 0, 0
	for _, kind := range spec.Kinds {
		weights += kind.Weight
		steps += kind.Weight * kind.steps()
		l.credit[kind.Class] = 1 // so that even a rare class has a fresh connection early
	}
	l.meanSteps = float64(steps) / float64(max(weights, 1))
	return l
}

// allows is called for every entry that is marked Fresh, of whichever shard.
func (l *freshLimit) allows(kind Kind, due time.Duration, rate float64) bool {
	if second := due.Truncate(time.Second); second != l.second {
		l.second, l.used = second, 0
	}
	credit := &l.credit[kind.Class]
	allowed := *credit >= 1 && l.used+kind.steps() <= l.perSecond
	if allowed {
		*credit--
		l.used += kind.steps()
	}
	marked := rate * l.meanSteps / 2 // a second
	*credit = min(*credit+min(float64(l.perSecond)/marked, 1), 2)
	return allowed
}

func (k Kind) steps() int { return max(k.Steps, 1) }
