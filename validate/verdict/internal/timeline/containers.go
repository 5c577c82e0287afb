package timeline

import (
	"slices"
)

// BitSet is a set of numbers from zero up that lie close together.
type BitSet map[int64]uint64

// Add puts n in the set.
func (s BitSet) Add(n int64) { s[n/64] |= 1 << (n % 64) }

// Has reports whether n is in the set.
func (s BitSet) Has(n int64) bool { return s[n/64]&(1<<(n%64)) != 0 }

// Remove takes n from the set.
func (s BitSet) Remove(n int64) {
	s[n/64] &^= 1 << (n % 64)
	if s[n/64] == 0 {
		delete(s, n/64)
	}
}

// MaxListed is the most warnings, notes and faults that are kept, of each.
const MaxListed = 100

// AppendNew appends an item unless the list has it, or is full.
func AppendNew[T comparable](list []T, item T) []T {
	if len(list) >= MaxListed || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
