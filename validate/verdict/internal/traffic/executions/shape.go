package executions

import "slices"

// An id of this length does not turn up inside other text by chance.
const unmistakable = 32

// shape is what a run's ids have in common. It picks out the few places in a
// line that are worth looking up, whatever the line's format.
type shape struct {
	alphabet [256]bool
	first    [256]bool
	lengths  []int  // rising
	template []byte // at each position the byte that all ids have there, or zero
}

func (s *shape) learn(id string) {
	if s.template == nil {
		s.template = []byte(id)
	}
	if at, known := slices.BinarySearch(s.lengths, len(id)); !known {
		s.lengths = slices.Insert(s.lengths, at, len(id))
	}
	s.first[id[0]] = true
	s.template = s.template[:s.lengths[0]]
	for i := range len(id) {
		s.alphabet[id[i]] = true
		if i < len(s.template) && s.template[i] != id[i] {
			s.template[i] = 0
		}
	}
}

func (s *shape) numeric() bool {
	for b, used := range s.alphabet {
		if used && (b < '0' || b > '9') {
			return false
		}
	}
	return s.lengths[0] < 10
}

// find calls found with each text[from:to] that may be an id.
func (s *shape) find(text []byte, found func(from, to int)) {
	for run := 0; run < len(text); run++ {
		end := run
		for end < len(text) && s.alphabet[text[end]] {
			end++
		}
		for from := run; from+s.lengths[0] <= end; from++ {
			if !s.first[text[from]] || !s.fits(text[from:]) || s.continues(text, from-1, -1) {
				continue
			}
			for _, length := range s.lengths {
				if to := from + length; to <= end && !s.continues(text, to, +1) {
					found(from, to)
				}
			}
		}
		run = end
	}
}

func (s *shape) fits(text []byte) bool {
	for i, b := range s.template {
		if b != 0 && text[i] != b {
			return false
		}
	}
	return true
}

// continues reports whether text[at], the neighbour of a possible id in the
// given direction, makes it part of a longer word: r1 is not in r17, nor is a-1
// in a-1-2 if ids come in both lengths.
func (s *shape) continues(text []byte, at, direction int) bool {
	oneLength := len(s.lengths) == 1
	if at < 0 || at >= len(text) || oneLength && s.lengths[0] >= unmistakable {
		return false
	}
	next := at + direction
	return alphanumeric(text[at]) ||
		!oneLength && s.alphabet[text[at]] && next >= 0 && next < len(text) && alphanumeric(text[next])
}

func alphanumeric(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
