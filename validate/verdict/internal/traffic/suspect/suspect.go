// Package suspect finds, from latency alone, requests that a proxy seems to have run again.
//
// When a replica dies, the proxy restarts all its requests at one instant. They began at different times, yet they
// end together, one service time later. Each took anywhere from one service time to two, so looking for doubled
// latency would find few. The detector:
//
//   - learns each class's usual latency, less our own lag, as a few lognormal modes (baseline.go);
//   - looks for instants at which a restart explains the latencies far better than chance or a general slowdown does,
//     and names the requests that likely belong to each (burst.go);
//   - drops those that a pause, a queue or a standstill of the generator explains as well (hold.go).
//
// A class gets a note in place of a count if it is too fast (under about 100 ms, or 250 ms with fewer than 8 in
// flight), too noisy (σ of the logarithm over 0.23, or 4% far too late with no known cause), too small, or has too
// many in flight (about 32,000, shared among the classes). A queue that holds only slow requests for one service time
// looks exactly like a retry.
//
// The thresholds were fitted to the simulations and traces in the tests.
package suspect

import (
	"cmp"
	"slices"
	"time"
)

const (
	// MaxListed is where Findings.Suspects and Findings.Bursts stop.
	MaxListed = 1000

	// A request quicker than this was neither held nor visibly restarted. It is
	// only counted, which is what keeps a fast run cheap.
	quick = 20 * time.Millisecond
	// All classes' windows together hold about this many requests.
	budget = 1 << 17
	// Bursts and holds that are kept until the end, the largest first.
	maxKept = 1 << 13
)

// Request is a request that was started.
type Request struct {
	ID           string
	Class        int           // an index, from 0
	Due, Latency time.Duration // Latency runs from Due
	Lag          time.Duration // negative if unknown
	OK           bool
}

// Findings are what a whole run's latencies suggest.
type Findings struct {
	Classes  []Class   // by index
	Bursts   []Burst   // in order of time
	Suspects []Request // in order of Due
}

// Class says how many of a class's requests look retried. If its latency cannot
// tell, Note says why and Count means nothing.
type Class struct {
	Count int64
	Note  string
	Fast  bool // Note is that the class is too fast, as most mixes have one that is
}

// Burst is a set of one class's requests that look restarted together.
type Burst struct {
	Class          int
	At             time.Duration // when they seem to have been restarted
	Count          int64
	Usual, Longest time.Duration
}

// Detector takes a run's requests in order of Due, or nearly. The zero value is
// ready.
type Detector struct {
	classes     []class
	latestStart time.Duration
	bursts      []burst
	listed      int // requests that the bursts name
	holds       []hold
}

// Add takes the next request.
func (d *Detector) Add(r Request) {
	lag := max(r.Lag, 0)
	start := r.Due + lag
	if idle := min(lag, start-d.latestStart); idle >= quick {
		d.addHold(hold{kind: frozen, from: start.Seconds(), to: start.Seconds(), span: idle.Seconds()})
	}
	d.latestStart = max(d.latestStart, start)
	if !r.OK {
		return
	}
	d.grow(r.Class + 1)
	c := &d.classes[r.Class]
	c.seen++
	if r.Latency-lag < quick {
		c.quick++
		return
	}
	c.add(sample{id: r.ID, nth: c.seen, lag: r.Lag, start: start.Seconds(), took: (r.Latency - lag).Seconds()})
	if c.full(budget / len(d.classes)) {
		d.examine(r.Class, false)
	}
}

func (d *Detector) grow(classes int) {
	for len(d.classes) < classes {
		d.classes = append(d.classes, class{})
	}
}

// Finish ends the run, which had this many classes.
func (d *Detector) Finish(classes int) Findings {
	d.grow(classes)
	for i := range d.classes {
		d.examine(i, true)
	}
	slices.SortFunc(d.bursts, func(a, b burst) int { return cmp.Compare(a.at, b.at) })
	found := Findings{Classes: make([]Class, len(d.classes))}
	for _, b := range d.bursts {
		if d.explained(b) {
			continue
		}
		found.Classes[b.class].Count += int64(b.count)
		found.Suspects = append(found.Suspects, b.members...)
		found.Bursts = append(found.Bursts, Burst{
			Class: b.class, At: duration(b.at), Count: int64(b.count),
			Usual: duration(b.usual), Longest: duration(b.longest),
		})
	}
	for i := range found.Classes {
		if found.Classes[i].Count == 0 {
			why := d.classes[i].obstacle()
			found.Classes[i] = Class{Note: why.note(), Fast: why == tooFast}
		}
	}
	slices.SortStableFunc(found.Suspects, func(a, b Request) int { return cmp.Compare(a.Due, b.Due) })
	found.Suspects = found.Suspects[:min(len(found.Suspects), MaxListed)]
	found.Bursts = found.Bursts[:min(len(found.Bursts), MaxListed)]
	return found
}

func (d *Detector) addBurst(b burst) {
	const maxNamed = 32 * MaxListed
	// More are named than are listed, since some bursts will be explained away.
	if d.listed >= maxNamed {
		b.members = nil
	}
	d.listed += len(b.members)
	d.bursts = keepLargest(append(d.bursts, b), func(b burst) float64 { return float64(b.count) })
}

func (d *Detector) addHold(h hold) {
	d.holds = keepLargest(append(d.holds, h), func(h hold) float64 { return h.span })
}

func keepLargest[T any](items []T, size func(T) float64) []T {
	if len(items) < 2*maxKept {
		return items
	}
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return slices.Delete(items, maxKept, len(items))
}

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}
