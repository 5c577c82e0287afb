package verdict

import "time"

// sightings are how often something happened, and when first and last.
type sightings struct {
	count       int64
	first, last time.Duration
}

// add takes one more, in order of time.
func (s *sightings) add(at time.Duration) {
	if s.count == 0 {
		s.first = at
	}
	s.count++
	s.last = max(s.last, at)
}

// since reports whether it was seen at or after t.
func (s sightings) since(t time.Duration) bool { return s.count > 0 && s.last >= t }

// addUnordered takes one that may be out of order, as the marks of different shards are. It reports
// whether this one is the earliest so far.
func (s *sightings) addUnordered(at time.Duration) (earliest bool) {
	earliest = s.count == 0 || at < s.first
	s.add(at)
	s.first = min(s.first, at)
	return earliest
}
