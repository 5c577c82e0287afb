// Package schedule says when each request is due and of which kind it is. It
// is a pure function of its Spec, so every shard derives the same schedule.
package schedule

import (
	"math"
	"math/rand/v2"
	"time"
)

// Never is the due time of a request that no rate will ever reach.
const Never = time.Duration(math.MaxInt64)

// Stage is a stretch in which the rate moves linearly.
type Stage struct {
	From, To float64
	Duration time.Duration
}

// Kind is one kind of request in the mix.
type Kind struct {
	Weight int
	Class  int // from 0
	Steps  int // how many requests it sends; zero is one
}

// Spec is a whole schedule: its stages, and then RPS without end.
type Spec struct {
	Stages  []Stage
	RPS     float64
	Poisson bool
	Kinds   []Kind
	Seed    uint64
	// InOrder leaves the kinds unshuffled.
	InOrder bool
	// MaxFresh, if set, is the most requests a second that are Fresh.
	MaxFresh int
}

func (s Spec) classes() int {
	count := 0
	for _, kind := range s.Kinds {
		count = max(count, kind.Class+1)
	}
	return count
}

// Entry is one scheduled request.
type Entry struct {
	Seq  int64
	Due  time.Duration
	Kind int
	Nth  int64 // how many of its kind came before
	// Fresh is true for one request, at random, of each two in a class. Strict
	// turns would fall in step with a round-robin proxy.
	Fresh bool
}

// Cursor walks through every stride-th entry of a schedule.
type Cursor struct {
	spec         Spec
	next, stride int64 // the Seq to return next, and the step after it
	seq          int64 // the Seq to draw next

	// Each purpose has its own generator, so that one setting changes one thing.
	order, gaps, coins *rand.Rand

	deck  []int32 // each kind as often as its weight
	dealt int
	nth   []int64
	pairs []pair      // by class
	fresh *freshLimit // nil if there is none

	// position counts requests, fractionally for Poisson arrivals. The stages
	// already passed hold `passed` of them and took `elapsed`.
	position, passed float64
	elapsed          time.Duration
}

// pair is two successive requests of a class. It is open between them.
type pair struct{ open, firstIsFresh bool }

// NewCursor returns a Cursor over the entries first, first+stride, and so on.
func NewCursor(spec Spec, first, stride int64) *Cursor {
	generator := func(purpose uint64) *rand.Rand { return rand.New(rand.NewPCG(spec.Seed, purpose)) }
	c := &Cursor{
		spec: spec, next: first, stride: stride,
		order: generator(1), gaps: generator(2), coins: generator(3),
		nth: make([]int64, len(spec.Kinds)), pairs: make([]pair, spec.classes()),
	}
	if spec.MaxFresh > 0 {
		c.fresh = newFreshLimit(spec)
	}
	for i, kind := range spec.Kinds {
		for range kind.Weight {
			c.deck = append(c.deck, int32(i))
		}
	}
	return c
}

// Next returns the next entry. Due times never fall.
func (c *Cursor) Next() Entry {
	if len(c.deck) == 0 {
		return Entry{Due: Never}
	}
	for {
		entry, position := c.draw(), c.position
		if c.spec.Poisson {
			c.position += c.gaps.ExpFloat64()
		} else {
			c.position++
		}
		isLimited := entry.Fresh && c.fresh != nil
		if entry.Seq != c.next && !isLimited {
			continue
		}
		entry.Due = c.due(position)
		if isLimited {
			entry.Fresh = c.fresh.allows(c.spec.Kinds[entry.Kind], entry.Due, c.rateAt(entry.Due))
		}
		if entry.Seq == c.next {
			c.next += c.stride
			return entry
		}
	}
}

// draw deals one card of a Fisher-Yates shuffle, so shares are exact over each
// pass through the deck and no request waits for a whole shuffle.
func (c *Cursor) draw() Entry {
	rest := c.deck[c.dealt:]
	if !c.spec.InOrder {
		pick := c.order.IntN(len(rest))
		rest[0], rest[pick] = rest[pick], rest[0]
	}
	if c.dealt++; c.dealt == len(c.deck) {
		c.dealt = 0
	}
	kind := int(rest[0])
	p := &c.pairs[c.spec.Kinds[kind].Class]
	if p.open = !p.open; p.open {
		p.firstIsFresh = c.coins.Uint64()&1 == 0
	}
	entry := Entry{Seq: c.seq, Kind: kind, Nth: c.nth[kind], Fresh: p.firstIsFresh == p.open}
	c.seq++
	c.nth[kind]++
	return entry
}

// due finds the time by which the rate adds up to position requests.
func (c *Cursor) due(position float64) time.Duration {
	for ; len(c.spec.Stages) > 0; c.spec.Stages = c.spec.Stages[1:] {
		stage := c.spec.Stages[0]
		seconds := stage.Duration.Seconds()
		holds := (stage.From + stage.To) / 2 * seconds
		// The margin keeps rounding from pulling the next stage's first request in.
		if n := max(position-c.passed, 0); n < holds*(1-1e-12) {
			if n == 0 {
				return c.at(0)
			}
			// The root of From·t + slope·t²/2 = n, in a form that holds for no slope.
			slope := (stage.To - stage.From) / seconds
			return c.at(2 * n / (stage.From + math.Sqrt(max(stage.From*stage.From+2*slope*n, 0))))
		}
		c.passed += holds
		c.elapsed += stage.Duration
	}
	if c.spec.RPS == 0 {
		return Never
	}
	return c.at(max(position-c.passed, 0) / c.spec.RPS)
}

// rateAt returns the rate at the time that due has just returned.
func (c *Cursor) rateAt(due time.Duration) float64 {
	if len(c.spec.Stages) == 0 {
		return c.spec.RPS
	}
	stage := c.spec.Stages[0]
	progress := float64(due-c.elapsed) / float64(stage.Duration)
	return max(stage.From+(stage.To-stage.From)*progress, 0)
}

func (c *Cursor) at(seconds float64) time.Duration {
	nanos := math.Round(seconds * 1e9)
	if nanos >= float64(Never/2) {
		return Never
	}
	return (c.elapsed + time.Duration(nanos)).Truncate(time.Microsecond)
}
