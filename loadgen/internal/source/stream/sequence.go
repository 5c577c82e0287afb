package stream

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxGaps is how many runs of skipped numbers are remembered, in case their
	// messages come late.
	maxGaps = 64
	// maxSkip bounds what one jump adds to the count, so that no sum overflows.
	maxSkip = 1 << 32
)

// sequence follows the numbers of one stream's messages, across its connections.
type sequence struct {
	begun   bool
	highest uint64
	gaps    []gap // oldest first
	// unread counts the messages since the highest whose number could not be read.
	unread uint64
}

// gap is the numbers from first to last, which were skipped.
type gap struct{ first, last uint64 }

// add returns what a number adds to the counts. A message that comes after it was
// skipped takes one from missed.
func (s *sequence) add(number uint64) (missed, repeated int64) {
	if s.begun && number <= s.highest {
		if s.fill(number) {
			return -1, 0
		}
		return 0, 1
	}
	if skipped := number - s.highest - 1; s.begun && skipped > s.unread {
		count := min(skipped-s.unread, maxSkip)
		s.gaps = append(s.gaps, gap{first: number - count, last: number - 1})
		s.forgetOldGaps()
		missed = int64(count)
	}
	s.begun = true
	s.highest = number
	s.unread = 0
	return missed, 0
}

// fill reports whether the number had been skipped, and notes that it has come.
func (s *sequence) fill(number uint64) bool {
	i := slices.IndexFunc(s.gaps, func(h gap) bool { return h.first <= number && number <= h.last })
	if i < 0 {
		return false
	}
	var rest []gap
	if first := s.gaps[i].first; first < number {
		rest = append(rest, gap{first, number - 1})
	}
	if last := s.gaps[i].last; number < last {
		rest = append(rest, gap{number + 1, last})
	}
	s.gaps = slices.Replace(s.gaps, i, i+1, rest...)
	s.forgetOldGaps()
	return true
}

func (s *sequence) forgetOldGaps() {
	s.gaps = slices.Delete(s.gaps, 0, max(len(s.gaps)-maxGaps, 0))
}

// replayTime is how long a replay may take to reach the highest number so far.
const replayTime = time.Second

// replay tells a connection's replay of earlier messages from numbers that started again.
type replay struct {
	mu          sync.Mutex
	behindSince time.Time // zero unless the latest number was below the highest
	caughtUp    bool      // some number was not
	stayed      bool      // numbers went on coming from behind
}

func (r *replay) add(now time.Time, behind bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !behind:
		r.behindSince, r.caughtUp = time.Time{}, true
	case r.behindSince.IsZero():
		r.behindSince = now
	case now.Sub(r.behindSince) > replayTime:
		r.stayed = true
	}
}

// undecided reports whether the numbers are behind, and have time left to catch up.
func (r *replay) undecided(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.behindSince.IsZero() && now.Sub(r.behindSince) <= replayTime
}

// renumbered is for a connection that ends now.
func (r *replay) renumbered(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stayed || !r.caughtUp && !r.behindSince.IsZero() && now.Sub(r.behindSince) > replayTime
}
