package stream

import (
	"sync"
	"time"
)

// pulse knows when a connection last gave a sign of life, and when it owes the
// next: after a ping, or at the time that a regular beat has promised.
type pulse struct {
	mu   sync.Mutex
	last time.Time
	due  time.Time     // zero if nothing is owed
	owed time.Duration // how long it has been watched since due

	// byBeat is for connections that cannot be pinged.
	byBeat bool
	// ofMessages says that arrivals are whole messages, and not any bytes. Their beat must be
	// steadier and longer, since it is owed by a live connection too, and by the next one.
	ofMessages bool
	// inherited is the beat of the stream's previous connection, which holds from began.
	inherited beat
	began     time.Time
	// Heartbeats have a rhythm of their own, since messages may come between them
	// at any time.
	arrivals, heartbeats rhythm
}

// beat is what a connection leaves to the next one of its stream.
type beat struct {
	interval time.Duration // zero if there was no beat
	owed     time.Duration // how long it had been missing
}

func (p *pulse) start(now time.Time, byBeat bool, inherited beat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = now
	p.began = now
	p.byBeat = byBeat
	p.inherited = inherited
	p.owed = inherited.owed
	p.promise()
}

// alive notes a sign of life.
func (p *pulse) alive(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = now
	p.owed, p.inherited.owed = 0, 0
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
	interval := p.steadyInterval()
	if interval == 0 && !p.ofMessages && p.arrivals.regular() {
		interval = p.arrivals.longest
	}
	if interval > 0 {
		p.due = p.last.Add(interval)
	}
}

// steadyInterval returns the longest interval of a beat that is beyond doubt, or zero.
func (p *pulse) steadyInterval() time.Duration {
	arrivals := &p.arrivals
	switch {
	case p.heartbeats.regular():
		return p.heartbeats.longest
	case p.ofMessages && arrivals.steady() && arrivals.evenFor >= lastingBeat:
		return arrivals.longest
	case p.inherited.interval > 0 && (arrivals.intervals < intervalsToTell || arrivals.mostlyEven()):
		return max(p.inherited.interval, arrivals.longest)
	default:
		return 0
	}
}

// legacy returns the beat of a connection that ends now. A short one counts if it lasted to the end.
func (p *pulse) legacy(now time.Time) beat {
	p.mu.Lock()
	defer p.mu.Unlock()
	interval := p.steadyInterval()
	if interval == 0 && p.ofMessages && p.arrivals.steady() && now.Sub(p.last) < p.arrivals.longest+overdueAfter {
		interval = p.arrivals.longest
	}
	if interval == 0 {
		return beat{}
	}
	return beat{interval: interval, owed: p.owed}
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
		p.owed = min(p.owed+tick, p.inherited.owed+now.Sub(p.due))
	}
	return p.owed
}

// owes reports whether the beat is late, or was inherited and has brought no more than a greeting.
func (p *pulse) owes(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byBeat && !p.due.IsZero() && (now.After(p.due) || p.last.Sub(p.began) < p.inherited.interval/2)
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
	// Messages that stop sooner than lastingBeat may have been a paced backlog.
	lastingBeat = 2 * shortestBeat
	// Intervals up to fastBeat are all alike, since sameArrival merges some and not others.
	fastBeat = 5 * sameArrival / 2
	// It takes intervalsToTell for a connection to show that it has no beat, though its stream had one.
	intervalsToTell = 8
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
	// uneven counts the others, but for the first two: a greeting is not on the beat.
	uneven int
}

func (r *rhythm) add(now time.Time) {
	if r.last.IsZero() {
		r.last = now
	}
	interval := now.Sub(r.last)
	if interval < sameArrival {
		return
	}
	if (interval-r.previous).Abs() <= r.previous/4 || r.intervals > 0 && max(interval, r.previous) <= fastBeat {
		if r.even == 0 {
			r.evenFor = r.previous
		}
		r.even++
		r.evenFor += interval
	} else if r.intervals >= 2 {
		r.uneven++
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

// steady asks for more than regular does.
func (r *rhythm) steady() bool { return r.regular() && r.mostlyEven() }

func (r *rhythm) mostlyEven() bool { return 4*r.uneven <= r.even }
