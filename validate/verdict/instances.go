package verdict

import (
	"slices"
	"time"
)

const (
	// At least this many instances are remembered, the most recently seen. One
	// that was forgotten counts as new again, which errs towards unstable.
	instanceMemory = 1 << 14

	// The run is still meeting the replicas that it began with until it has
	// gone on for openingAtLeast, and has had openingRounds responses for each
	// known replica without finding another.
	openingAtLeast = time.Second
	openingRounds  = 10
	maxOpening     = 1024

	maxRestarts = 100 // listed
)

// instanceLog notices restarts: instance ids that the run had not seen.
type instanceLog struct {
	seen     sighting      // of any id
	restarts sighting      // of new ones
	answered time.Duration // the earliest answer of a new one
	newest   []Millis      // the latest restarts, and up to as many again

	recent, older map[uint64]*sighting // non-nil values are the opening's

	opening []*sighting
	opened  bool // the opening is over
	quiet   int  // responses since the opening last grew
}

// add reports whether p came from a new instance.
func (l *instanceLog) add(p *point, deployed bool) (isNew bool) {
	l.seen.add(p.due)
	if !l.opened {
		l.opened = deployed || len(l.opening) >= maxOpening ||
			p.due-l.seen.first >= openingAtLeast && l.quiet >= openingRounds*len(l.opening)
		l.quiet++
	}
	known, ok := l.recent[p.instance]
	if !ok {
		if known, ok = l.older[p.instance]; !ok && !l.opened {
			known, ok = &sighting{}, true
			l.opening, l.quiet = append(l.opening, known), 0
		}
		l.remember(p.instance, known)
	}
	if known != nil {
		known.add(p.due)
	} else if l.restarts.count == 0 || p.ended() < l.answered {
		l.answered = p.ended()
	}
	if !ok {
		if l.restarts.add(p.due); len(l.newest) == 2*maxRestarts {
			l.newest = slices.Delete(l.newest, 0, maxRestarts)
		}
		l.newest = append(l.newest, Millis(p.due))
	}
	return !ok
}

func (l *instanceLog) remember(id uint64, opening *sighting) {
	if len(l.recent) >= instanceMemory {
		clear(l.older)
		l.recent, l.older = l.older, l.recent
	}
	l.recent[id] = opening
}

// finish finds the restarts among the opening's instances: those that came
// after another had gone for good. A crash loop at a low rate never lets the
// opening end. It returns the newest restarts.
func (l *instanceLog) finish() []Millis {
	firstGone := l.seen.last
	for _, instance := range l.opening {
		if instance.first > firstGone {
			if l.restarts.count == 0 || instance.first < l.restarts.first {
				l.restarts.first, l.answered = instance.first, instance.first
			}
			l.restarts.count++
			l.newest = append(l.newest, Millis(instance.first))
			l.restarts.last = max(l.restarts.last, instance.first)
		}
		firstGone = min(firstGone, instance.last)
	}
	slices.Sort(l.newest)
	// As in the story, none is dated before a new instance had answered.
	restarts := []Millis{}
	for _, at := range l.newest[max(0, len(l.newest)-maxRestarts):] {
		restarts = append(restarts, max(at, Millis(l.answered)))
	}
	return restarts
}
