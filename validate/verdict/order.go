package verdict

import (
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/spill"
)

const (
	// A full ring takes about 8 MiB with its ids, and as much again as the
	// collector's headroom, which is all that a live run can spare.
	maxRing    = 1 << 16
	sortBudget = 4 << 20
)

// sequencer turns points in any order into points in order of due time.
//
// A run's requests end nearly in order, so a ring indexed by sequence number
// lets each go as soon as those before it have come. When one is too long in
// coming, or the numbers cannot be trusted, all the rest are sorted at the end.
type sequencer struct {
	release func(*point)

	ring []point // a power of two long; an empty slot has no outcome
	head int     // the slot of next
	next int64   // the sequence number that is waited for
	step int64

	sorting bool
	sorter  spill.Sorter
	scratch []byte
}

func newSequencer(start history.Start, release func(*point)) sequencer {
	return sequencer{
		release: release,
		ring:    make([]point, 64),
		next:    int64(start.Shard.Index),
		step:    int64(max(1, start.Shard.Count)),
		// Only a run vouches that its numbers rise with its due times, and only
		// a run has a start time.
		sorting: start.Time.IsZero(),
		sorter:  spill.Sorter{Budget: sortBudget},
	}
}

func (s *sequencer) add(p *point) error {
	if !s.sorting {
		if s.place(p) {
			return nil
		}
		if err := s.giveUpRing(); err != nil {
			return err
		}
	}
	s.scratch = p.appendTo(s.scratch[:0])
	return s.sorter.Add(s.scratch)
}

// place reports whether the ring could take p.
func (s *sequencer) place(p *point) bool {
	ahead := p.seq - s.next
	if ahead < 0 || s.step > 1 && ahead%s.step != 0 {
		return false
	}
	if s.step > 1 {
		ahead /= s.step
	}
	if ahead >= maxRing {
		return false
	}
	if int(ahead) >= len(s.ring) {
		s.grow(int(ahead))
	}
	mask := len(s.ring) - 1
	slot := &s.ring[(s.head+int(ahead))&mask]
	if slot.outcome != 0 {
		return false
	}
	*slot = *p
	for first := &s.ring[s.head]; first.outcome != 0; first = &s.ring[s.head] {
		s.release(first)
		*first = point{}
		s.head, s.next = (s.head+1)&mask, s.next+s.step
	}
	return true
}

func (s *sequencer) grow(ahead int) {
	size := len(s.ring)
	for size <= ahead {
		size *= 2
	}
	ring := make([]point, size)
	copy(ring[copy(ring, s.ring[s.head:]):], s.ring[:s.head])
	s.ring, s.head = ring, 0
}

func (s *sequencer) giveUpRing() error {
	waiting := s.ring
	s.ring, s.sorting = nil, true
	for i := range waiting {
		if waiting[i].outcome == 0 {
			continue
		}
		if err := s.add(&waiting[i]); err != nil {
			return err
		}
	}
	return nil
}

// drain releases every point that is still waiting.
func (s *sequencer) drain() error {
	if err := s.giveUpRing(); err != nil {
		return err
	}
	var p point
	return s.sorter.Drain(func(entry []byte) {
		p.decode(entry)
		s.release(&p)
	})
}
