package timeline

import "time"

// Occurrences are how often something happened, and when first and last.
type Occurrences struct {
	Count       int64
	First, Last time.Duration
}

// Add takes one more, in order of time.
func (s *Occurrences) Add(at time.Duration) {
	if s.Count == 0 {
		s.First = at
	}
	s.Count++
	s.Last = max(s.Last, at)
}

// Since reports whether it was seen at or after t.
func (s Occurrences) Since(t time.Duration) bool { return s.Count > 0 && s.Last >= t }

// AddUnordered takes one that may be out of order, as the marks of different shards are. It reports
// whether this one is the earliest so far.
func (s *Occurrences) AddUnordered(at time.Duration) (earliest bool) {
	earliest = s.Count == 0 || at < s.First
	s.Add(at)
	s.First = min(s.First, at)
	return earliest
}
