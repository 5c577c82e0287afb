package stream

import "slices"

const (
	// maxHoles is how many runs of skipped numbers are remembered, in case their
	// messages come late.
	maxHoles = 64
	// maxSkip bounds what one jump adds to the count, so that no sum overflows.
	maxSkip = 1 << 32
)

// sequence follows the numbers of one stream's messages, across its connections.
type sequence struct {
	begun   bool
	highest uint64
	holes   []hole // oldest first
	// unread counts the messages since the highest whose number could not be read.
	unread uint64
}

// hole is the numbers from first to last, which were skipped.
type hole struct{ first, last uint64 }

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
		s.holes = append(s.holes, hole{first: number - count, last: number - 1})
		s.forgetOldHoles()
		missed = int64(count)
	}
	s.begun = true
	s.highest = number
	s.unread = 0
	return missed, 0
}

// fill reports whether the number had been skipped, and notes that it has come.
func (s *sequence) fill(number uint64) bool {
	i := slices.IndexFunc(s.holes, func(h hole) bool { return h.first <= number && number <= h.last })
	if i < 0 {
		return false
	}
	var rest []hole
	if first := s.holes[i].first; first < number {
		rest = append(rest, hole{first, number - 1})
	}
	if last := s.holes[i].last; number < last {
		rest = append(rest, hole{number + 1, last})
	}
	s.holes = slices.Replace(s.holes, i, i+1, rest...)
	s.forgetOldHoles()
	return true
}

func (s *sequence) forgetOldHoles() {
	s.holes = slices.Delete(s.holes, 0, max(len(s.holes)-maxHoles, 0))
}
