package verdict

import (
	"cmp"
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

// before reports whether r comes first in the order of due times.
func (r *request) before(other *request) bool {
	return cmp.Or(cmp.Compare(r.due, other.due), cmp.Compare(r.seq, other.seq), cmp.Compare(r.step, other.step)) < 0
}

// requestHeap is a heap.Interface whose first request is the one due first.
type requestHeap []*request

func (h requestHeap) Len() int           { return len(h) }
func (h requestHeap) Less(i, j int) bool { return h[i].before(h[j]) }
func (h requestHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *requestHeap) Push(r any)        { *h = append(*h, r.(*request)) }

func (h *requestHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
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

// toldOfEach is how many findings of one kind the story tells. One more line
// counts the rest.
const toldOfEach = 3

// gravest splits items, which are in order of time, into the few that are told
// and the rest. Both stay in order of time.
func gravest[T any](items []T, weight func(T) int64) (told, rest []T) {
	if len(items) <= toldOfEach+1 {
		return items, nil
	}
	ranks := make([]int, len(items))
	for i := range ranks {
		ranks[i] = i
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(weight(items[b]), weight(items[a])) })
	for i, item := range items {
		if slices.Contains(ranks[:toldOfEach], i) {
			told = append(told, item)
		} else {
			rest = append(rest, item)
		}
	}
	return told, rest
}
