package stream

import (
	"sync"
	"time"
)

// pulse knows when a connection last gave a sign of life, and when it owes the
// next: after a ping, or at the time that its own regular beat has promised.
type pulse struct {
	mu   sync.Mutex
	last time.Time
	due  time.Time     // zero if nothing is owed
	owed time.Duration // how long it has been watched since due

	// byBeat is for connections that cannot be pinged.
	byBeat bool
	// Heartbeats have a rhythm of their own, since messages may come between them
	// at any time.
	arrivals, heartbeats rhythm
}

func (p *pulse) start(now time.Time, byBeat bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = now
	p.byBeat = byBeat
}

// alive notes a sign of life.
func (p *pulse) alive(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = now
	p.owed = 0
	p.due = time.Time{}
	if p.byBeat {
		p.arrivals.add(now)
		p.promise()
	}
}

// heartbeat notes that the latest sign of life was sent only to be one.
func (p *pulse) heartbeat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeats.add(p.last)
	p.promise()
}

func (p *pulse) promise() {
	if p.arrivals.regular() || p.heartbeats.regular() {
		p.due = p.last.Add(p.longestInterval())
	}
}

func (p *pulse) longestInterval() time.Duration {
	if p.heartbeats.regular() {
		return p.heartbeats.longest
	}
	return p.arrivals.longest
}

// expect makes a sign of life due now, unless one is due already.
func (p *pulse) expect(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.due.IsZero() {
		p.due = now
	}
}

// tick counts one tick, and returns how long a sign of life has been owed.
func (p *pulse) tick(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.due.IsZero() && now.After(p.due) {
		p.owed = min(p.owed+tick, now.Sub(p.due))
	}
	return p.owed
}

func (p *pulse) owes(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.due.IsZero() && now.After(p.due)
}

func (p *pulse) latest() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

const (
	// Arrivals closer together than sameArrival count as one.
	sameArrival = 50 * time.Millisecond
	// A beat that has lasted less than shortestBeat may be a burst.
	shortestBeat = 750 * time.Millisecond
)

// rhythm tells a regular beat from arrivals at random.
type rhythm struct {
	last              time.Time
	previous, longest time.Duration // intervals
	intervals         int
	// even counts the intervals that were within a quarter of the one before, and
	// evenFor adds them up.
	even    int
	evenFor time.Duration
}

func (r *rhythm) add(now time.Time) {
	if r.last.IsZero() {
		r.last = now
	}
	interval := now.Sub(r.last)
	if interval < sameArrival {
		return
	}
	if (interval - r.previous).Abs() <= r.previous/4 {
		if r.even == 0 {
			r.evenFor = r.previous
		}
		r.even++
		r.evenFor += interval
	}
	r.intervals++
	r.last = now
	r.previous = interval
	r.longest = max(r.longest, interval)
}

// regular asks for three even intervals, and for at least half of them all.
func (r *rhythm) regular() bool {
	return r.even >= 2 && 2*r.even >= r.intervals && r.evenFor >= shortestBeat
}
