package timeline

import (
	"container/heap"
	"errors"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline/spill"
)

const (
	// A full ring takes about 10 MiB with its ids, and as much again as the
	// collector's headroom, which is all that a live run can spare.
	maxRing    = 1 << 16
	sortBudget = 4 << 20
)

// sequencer turns requests in any order into requests in order of due time.
//
// A run's requests end nearly in order, so a ring indexed by sequence number
// releases each as soon as those before it have come. When one is too long in
// coming, or the numbers cannot be trusted, the rest go through a sorter.
//
// The later steps of a journey have no place in the schedule. They wait beside
// the ring, and their journey holds it back until all of them have come.
type sequencer struct {
	release  func(*Request)
	classes  *ClassTable
	next     int64 // the sequence number that is waited for
	numbered bool  // the history vouches that its numbers rise with its due times
	stride   int64 // between the sequence numbers of this shard

	ring     []Request // a power of two long; an empty place has no outcome
	head     int       // the place of next
	steps    RequestHeap
	journeys map[int64]int // by sequence number: records that are known to be still to come

	sorting bool
	sorter  *spill.Sorter
	sorted  int64 // how many requests the sorter holds
	scratch []byte
	// arrived lets a run that must know when to stop go on releasing requests
	// from the sorter. It is nil in other runs.
	arrived BitSet
	err     error // of catchUp
}

func newSequencer(start history.Start, classes *ClassTable, release func(*Request)) sequencer {
	s := sequencer{
		release:  release,
		classes:  classes,
		next:     int64(start.Shard.Index),
		stride:   int64(max(1, start.Shard.Count)),
		ring:     make([]Request, 64),
		journeys: map[int64]int{},
		// A CSV, which has no start time, may be from anywhere.
		numbered: !start.Time.IsZero(),
		sorting:  start.Time.IsZero(),
		sorter:   &spill.Sorter{Budget: sortBudget},
	}
	if !s.sorting && start.Load.Duration == 0 {
		s.arrived = BitSet{}
	}
	return s
}

func (s *sequencer) add(r *Request) error {
	if !s.sorting || s.arrived != nil {
		s.countStep(r)
	}
	if !s.sorting {
		if s.place(r) {
			s.releaseReady()
			return nil
		}
		if err := s.giveUpRing(); err != nil {
			return err
		}
	}
	return errors.Join(s.err, s.sort(r))
}

// countStep keeps a journey open until all its records have come, in any order.
// Each record counts one down, and the last step adds how many there are.
func (s *sequencer) countStep(r *Request) {
	if r.Step == 0 && !r.Continues {
		return
	}
	s.journeys[r.Seq]--
	if !r.Continues {
		s.journeys[r.Seq] += int(r.Step) + 1
	}
	if s.journeys[r.Seq] == 0 {
		delete(s.journeys, r.Seq)
	}
}

func (s *sequencer) journeyOpen(seq int64) bool {
	_, open := s.journeys[seq]
	return open
}

// place reports whether the ring could take r.
func (s *sequencer) place(r *Request) bool {
	ahead := r.Seq - s.next
	if ahead < 0 || s.stride > 1 && ahead%s.stride != 0 || len(s.steps) >= maxRing {
		return false
	}
	if s.stride > 1 {
		ahead /= s.stride
	}
	if ahead >= maxRing {
		return false
	}
	if r.Step > 0 {
		heap.Push(&s.steps, new(*r))
		return true
	}
	if int(ahead) >= len(s.ring) {
		s.grow(int(ahead))
	}
	place := &s.ring[(s.head+int(ahead))&(len(s.ring)-1)]
	if place.Outcome != 0 {
		return false
	}
	*place = *r
	return true
}

func (s *sequencer) releaseReady() {
	for {
		first := &s.ring[s.head]
		if first.Outcome == 0 || s.journeyOpen(first.Seq) {
			return
		}
		for len(s.steps) > 0 && s.steps[0].before(first) {
			s.release(heap.Pop(&s.steps).(*Request))
		}
		s.release(first)
		*first = Request{}
		s.head = (s.head + 1) & (len(s.ring) - 1)
		s.next += s.stride
	}
}

func (s *sequencer) grow(ahead int) {
	size := len(s.ring)
	for size <= ahead {
		size *= 2
	}
	ring := make([]Request, size)
	copied := copy(ring, s.ring[s.head:])
	copy(ring[copied:], s.ring[:s.head])
	s.ring, s.head = ring, 0
}

func (s *sequencer) giveUpRing() (err error) {
	for i := range s.ring {
		if err == nil && s.ring[i].Outcome != 0 {
			err = s.sort(&s.ring[i])
		}
	}
	for _, step := range s.steps {
		if err == nil {
			err = s.sort(step)
		}
	}
	s.ring, s.steps = nil, nil
	s.sorting = true
	return err
}

func (s *sequencer) sort(r *Request) error {
	if s.arrived != nil && r.Step == 0 && r.Seq >= s.next {
		s.arrived.Add(r.Seq)
	}
	s.sorted++
	s.scratch = r.encode(s.scratch[:0])
	return s.sorter.Add(s.scratch)
}

// catchUp releases from the sorter what no request in flight can come before.
// It waits until that is a fair share of what the sorter holds, since the rest
// must be sorted again.
func (s *sequencer) catchUp() {
	if !s.sorting || s.arrived == nil || s.err != nil {
		return
	}
	awaited := s.next
	for s.arrived.Has(awaited) && !s.journeyOpen(awaited) {
		awaited += s.stride
	}
	if ready := (awaited - s.next) / s.stride; ready == 0 || ready < s.sorted/16 {
		return
	}
	waiting := s.sorter
	s.sorter, s.sorted = &spill.Sorter{Budget: sortBudget}, 0
	var r Request
	var addErr error
	drainErr := waiting.Drain(func(entry []byte) {
		if s.next == awaited {
			s.sorted++
			if addErr == nil {
				addErr = s.sorter.Add(entry)
			}
			return
		}
		r.decode(entry, s.classes)
		if r.Step == 0 && r.Seq == s.next {
			s.arrived.Remove(s.next)
			s.next += s.stride
		}
		s.release(&r)
	})
	s.err = errors.Join(drainErr, addErr, waiting.Close())
}

// drain releases every request that is still waiting.
func (s *sequencer) drain() error {
	if err := errors.Join(s.err, s.giveUpRing()); err != nil {
		return err
	}
	var r Request
	return s.sorter.Drain(func(entry []byte) {
		r.decode(entry, s.classes)
		s.release(&r)
	})
}
