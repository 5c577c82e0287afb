package verdict

import (
	"slices"
	"time"
)

const (
	// At least this many instances are remembered, the most recently seen. One
	// that was forgotten counts as new again, which errs towards unstable.
	instanceMemory = 1 << 14

	// A run first meets the replicas that were there before it began. It has met
	// them all once it has lasted meetAtLeast, and has had meetRounds responses
	// for each known replica without finding another.
	meetAtLeast  = time.Second
	meetRounds   = 10
	maxOriginals = 1024

	maxRestarts = 100 // listed
)

// instanceLog notices restarts: instance ids that the run had not seen.
type instanceLog struct {
	seen        sightings     // of any id
	restarts    sightings     // of new ids
	firstAnswer time.Duration // of a new id
	newest      []Millis      // the latest restarts, and up to as many again

	// recent and older hold the known ids. An original's value is not nil.
	recent, older map[uint64]*sightings

	originals     []*sightings // the instances that the run began with
	metAll        bool
	sinceOriginal int // responses since the latest original was found
}

func newInstanceLog() instanceLog {
	return instanceLog{recent: map[uint64]*sightings{}, older: map[uint64]*sightings{}}
}

// add takes an answer, and reports whether it came from a new instance.
func (l *instanceLog) add(id uint64, due, answered time.Duration, deployBegun bool) (isNew bool) {
	l.seen.add(due)
	if !l.metAll {
		metEnough := due-l.seen.first >= meetAtLeast && l.sinceOriginal >= meetRounds*len(l.originals)
		l.metAll = metEnough || deployBegun || len(l.originals) >= maxOriginals
		l.sinceOriginal++
	}
	original, known := l.find(id)
	if original != nil {
		original.add(due)
	} else if l.restarts.count == 0 || answered < l.firstAnswer {
		l.firstAnswer = answered
	}
	if known {
		return false
	}
	l.restarts.add(due)
	if len(l.newest) == 2*maxRestarts {
		l.newest = slices.Delete(l.newest, 0, maxRestarts)
	}
	l.newest = append(l.newest, Millis(due))
	return true
}

// find looks an id up, and remembers it. While the run is still meeting its
// replicas, an unknown id is one more original.
func (l *instanceLog) find(id uint64) (original *sightings, known bool) {
	if original, known = l.recent[id]; known {
		return original, true
	}
	if original, known = l.older[id]; !known && !l.metAll {
		original, known = &sightings{}, true
		l.originals = append(l.originals, original)
		l.sinceOriginal = 0
	}
	if len(l.recent) >= instanceMemory {
		clear(l.older)
		l.recent, l.older = l.older, l.recent
	}
	l.recent[id] = original
	return original, known
}

// finish returns the newest restarts.
//
// At a low rate, a crash loop brings new ids faster than the run can finish
// meeting its replicas, so all of them are taken for originals. An original
// that first answered after another had gone for good is therefore a restart.
func (l *instanceLog) finish() []Millis {
	firstGone := l.seen.last
	for _, original := range l.originals {
		if original.first > firstGone {
			if l.restarts.count == 0 || original.first < l.restarts.first {
				l.restarts.first, l.firstAnswer = original.first, original.first
			}
			l.restarts.count++
			l.restarts.last = max(l.restarts.last, original.first)
			l.newest = append(l.newest, Millis(original.first))
		}
		firstGone = min(firstGone, original.last)
	}
	slices.Sort(l.newest)
	// A request that was held may be due long before the instance that answers it.
	restarts := []Millis{}
	for _, at := range l.newest[max(0, len(l.newest)-maxRestarts):] {
		restarts = append(restarts, max(at, Millis(l.firstAnswer)))
	}
	return restarts
}
