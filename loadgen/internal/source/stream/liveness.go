package stream

import (
	"sync"
	"time"
)

// liveness knows when something last arrived on a connection, and when the next
// arrival is due: after a ping, or one period after the last if they are periodic.
type liveness struct {
	mu      sync.Mutex
	last    time.Time
	due     time.Time     // zero if nothing is expected
	overdue time.Duration // how long it has been watched since due

	// byPeriod says that only a period makes an arrival due, since there are no pings.
	byPeriod bool
	// ofMessages says that arrivals are whole messages, and not any bytes. Their period must be steadier and last
	// longer, since it is also expected of a connection that answers pings, and of the next connection.
	ofMessages bool
	// inherited is the period of the stream's previous connection, which holds from began.
	inherited period
	began     time.Time
	// Heartbeats have a period of their own, since messages may come between them at any time.
	arrivals, heartbeats periodDetector
}

// period is what a connection passes on to the next one of its stream.
type period struct {
	interval time.Duration // zero if arrivals were not periodic
	overdue  time.Duration // how late the next one was already
}

func (l *liveness) start(now time.Time, byPeriod bool, inherited period) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last, l.began = now, now
	l.byPeriod = byPeriod
	l.inherited, l.overdue = inherited, inherited.overdue
	l.updateDue()
}

// arrived notes an arrival, which may be only a piece of something.
func (l *liveness) arrived(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = now
	l.overdue, l.inherited.overdue = 0, 0
	l.due = time.Time{}
	if l.byPeriod {
		l.updateDue()
	}
}

// completed notes that the latest arrival ended a message. Only these make a period: the pieces of a large one on a slow
// link come evenly too.
func (l *liveness) completed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byPeriod {
		l.arrivals.add(l.last)
		l.updateDue()
	}
}

// heartbeat notes that the latest arrival was sent only to keep the connection alive.
func (l *liveness) heartbeat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heartbeats.add(l.last)
	l.arrivals.add(l.last)
	l.updateDue()
}

func (l *liveness) updateDue() {
	interval := l.steadyInterval()
	if interval == 0 && !l.ofMessages && l.arrivals.regular() {
		interval = l.arrivals.longest
	}
	if interval > 0 {
		l.due = l.last.Add(interval)
	}
}

// steadyInterval returns the longest interval of arrivals that are periodic beyond doubt, or zero.
func (l *liveness) steadyInterval() time.Duration {
	arrivals := &l.arrivals
	switch {
	case l.heartbeats.regular():
		return l.heartbeats.longest
	case l.ofMessages && arrivals.steady() && arrivals.evenFor >= minMessageSpan:
		return arrivals.longest
	case l.inherited.interval > 0 && (arrivals.intervals < intervalsToDisprove || arrivals.mostlyEven()):
		return max(l.inherited.interval, arrivals.longest)
	default:
		return 0
	}
}

// passOn returns the period of a connection that ends now. A brief one counts if it lasted to the end.
func (l *liveness) passOn(now time.Time) period {
	l.mu.Lock()
	defer l.mu.Unlock()
	interval := l.steadyInterval()
	if interval == 0 && l.ofMessages && l.arrivals.steady() && now.Sub(l.last) < l.arrivals.longest+overdueAfter {
		interval = l.arrivals.longest
	}
	if interval == 0 {
		return period{}
	}
	return period{interval: interval, overdue: l.overdue}
}

// expect makes an arrival due now, unless one is due already.
func (l *liveness) expect(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.due.IsZero() {
		l.due = now
	}
}

// tick counts one tick, and returns how long an arrival has been overdue.
func (l *liveness) tick(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.due.IsZero() && now.After(l.due) {
		l.overdue = min(l.overdue+tick, l.inherited.overdue+now.Sub(l.due))
	}
	return l.overdue
}

// inDoubt reports whether a periodic arrival is late, or whether a connection that inherited a period has brought
// no more than a greeting.
func (l *liveness) inDoubt(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byPeriod && !l.due.IsZero() && (now.After(l.due) || l.last.Sub(l.began) < l.inherited.interval/2)
}

func (l *liveness) latest() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

const (
	// Arrivals closer together than sameArrival count as one.
	sameArrival = 50 * time.Millisecond
	// Even intervals that add up to less than minSpan may be a burst.
	minSpan = 750 * time.Millisecond
	// Messages that stop sooner than minMessageSpan may have been a paced backlog.
	minMessageSpan = 2 * minSpan
	// Intervals up to shortInterval are all alike, since sameArrival merges some and not others.
	shortInterval = 5 * sameArrival / 2
	// A busy machine, ours or the server's, may move an arrival of a beat by this much.
	hiccup = 300 * time.Millisecond
	// It takes this many intervals for a connection to show that it has no period, though its stream had one.
	intervalsToDisprove = 8
)

// periodDetector tells periodic arrivals from random ones.
type periodDetector struct {
	last              time.Time
	previous, longest time.Duration // intervals
	beat              time.Duration // the latest even one
	intervals         int
	// even counts the intervals that were like the one before or like the beat, and
	// evenFor adds them up, with the hiccups among them.
	even    int
	evenFor time.Duration
	// uneven counts the others, but for hiccups and for the first two: a greeting keeps to no period.
	uneven int
}

func (d *periodDetector) add(now time.Time) {
	if d.last.IsZero() {
		d.last = now
	}
	interval := now.Sub(d.last)
	if interval < sameArrival {
		return
	}
	isLike := func(other time.Duration) bool {
		return other > 0 && ((interval-other).Abs() <= other/4 || max(interval, other) <= shortInterval)
	}
	// A fast beat is the one that hiccups blur, so one even interval is enough to look out for it.
	hasBeat := d.even >= 2 && 2*d.even >= d.intervals || d.even >= 1 && d.beat <= shortInterval
	if isLike(d.previous) || hasBeat && isLike(d.beat) {
		if d.even == 0 {
			d.evenFor = d.previous
		}
		d.even++
		d.beat = interval
		d.evenFor += interval
	} else if hasBeat && (interval-d.beat).Abs() <= hiccup {
		d.evenFor += interval
	} else if d.intervals >= 2 {
		d.uneven++
	}
	d.intervals++
	d.last = now
	d.previous = interval
	d.longest = max(d.longest, interval)
}

// regular asks for three even intervals, and for at least half of them all.
func (d *periodDetector) regular() bool {
	return d.even >= 2 && 2*d.even >= d.intervals && d.evenFor >= minSpan
}

// steady asks for more than regular does.
func (d *periodDetector) steady() bool { return d.regular() && d.mostlyEven() }

// mostlyEven allows one uneven interval for every four even ones.
func (d *periodDetector) mostlyEven() bool { return 4*d.uneven <= d.even }
