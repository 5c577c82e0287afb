package verdict

import (
	"slices"
)

// bitSet is a set of numbers from zero up that lie close together.
type bitSet map[int64]uint64

func (s bitSet) add(n int64)      { s[n/64] |= 1 << (n % 64) }
func (s bitSet) has(n int64) bool { return s[n/64]&(1<<(n%64)) != 0 }

func (s bitSet) remove(n int64) {
	s[n/64] &^= 1 << (n % 64)
	if s[n/64] == 0 {
		delete(s, n/64)
	}
}

// maxMarks is the most warnings, notes and faults that are kept, of each.
const maxMarks = 100

// appendNew appends an item unless the list has it, or is full.
func appendNew[T comparable](list []T, item T) []T {
	if len(list) >= maxMarks || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
