package timeline

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
)

const (
	// HeldAtLeast is how much longer than its class's median a held request takes. It must also be so
	// many median absolute deviations above it.
	HeldAtLeast    = 500 * time.Millisecond
	heldDeviations = 10
	// StallAtLeast is how much longer than usual a stall holds some request.
	StallAtLeast = 900 * time.Millisecond
	// A stretch of held requests goes on while more than one in stallDensity is
	// held, with no lull longer than stallJoin.
	stallDensity = 10
	stallJoin    = time.Second
	// A stall must be this many times likelier than a chance cluster, in a class
	// that is slow now and then.
	stallOdds = 2000

	maxStretches = 100 // for each class
)

// RollingMedian follows a class's usual latency. It samples by time, so that it
// remembers a few seconds at any rate and costs next to nothing at a high one.
type RollingMedian struct {
	samples      [128]time.Duration
	taken        int
	next         time.Duration
	Usual, Limit time.Duration // limit is zero until enough is known
}

func (b *RollingMedian) add(due, took time.Duration) {
	const (
		first   = 5                     // samples before anything is known
		apart   = 40 * time.Millisecond // between samples
		refresh = 16                    // samples between one median and the next
	)
	if due < b.next {
		return
	}
	b.samples[b.taken%len(b.samples)] = took
	b.taken++
	b.next = due + apart
	if b.taken < first || b.taken > 2*refresh && b.taken%refresh != 0 {
		return
	}
	scratch := b.samples
	window := scratch[:min(b.taken, len(scratch))]
	slices.Sort(window)
	b.Usual = window[len(window)/2]
	for i, sample := range window {
		window[i] = (sample - b.Usual).Abs()
	}
	slices.Sort(window)
	b.Limit = b.Usual + max(HeldAtLeast, heldDeviations*min(window[len(window)/2], time.Hour))
}

// Stall is a run of one class's requests in which many were held.
type Stall struct {
	First, last    time.Duration // due times of held requests
	Released       time.Duration // when the last of them got moving again
	Usual          time.Duration
	least, Longest time.Duration // latencies of held requests
	Held, all      int64
}

// StallFinder finds one class's stalls. It collects stretches as they pass and
// judges them at the end, when it knows how often the class is slow anyway.
type StallFinder struct {
	RollingMedian

	open Stall
	seen int64 // requests since the open stretch began
	// The score rises with each held request and falls with each other. The open
	// stretch ends where it peaked, and pending is that stretch up to the present.
	score, peak int64
	pending     Stall

	stretches []Stall
}

// add takes an OK request. The generator's own lag is not the server's doing.
func (w *StallFinder) add(r *Request) {
	took := r.ServerTime()
	if w.Limit == 0 {
		w.RollingMedian.add(r.Due, took)
		return
	}
	if w.score > 0 && r.Due-w.open.last > stallJoin && w.seen > w.open.all {
		w.close()
	}
	if took > w.Limit {
		w.addHeld(r)
		return
	}
	w.RollingMedian.add(r.Due, took)
	if w.score > 0 {
		w.seen++
		if w.score--; w.score == 0 {
			w.close()
		}
	}
}

func (w *StallFinder) addHeld(r *Request) {
	if w.score == 0 {
		w.pending = Stall{First: r.Due, Usual: w.Usual, least: r.Latency}
		w.seen, w.peak = 0, 0
	}
	w.seen++
	w.score += stallDensity - 1
	s := &w.pending
	s.Held++
	s.last, s.all = r.Due, w.seen
	s.least, s.Longest = min(s.least, r.Latency), max(s.Longest, r.Latency)
	s.Released = max(s.Released, r.Ended()-s.Usual)
	if w.score > w.peak {
		w.open, w.peak = *s, w.score
	}
}

func (w *StallFinder) close() {
	s := w.open
	w.open, w.score = Stall{}, 0
	if s.Held < 2 || s.Longest-s.Usual < StallAtLeast {
		return
	}
	if len(w.stretches) == maxStretches {
		least := slices.MinFunc(w.stretches, func(a, b Stall) int { return cmp.Compare(a.Held, b.Held) })
		if s.Held <= least.Held {
			return
		}
		w.stretches = slices.DeleteFunc(w.stretches, func(other Stall) bool { return other == least })
	}
	w.stretches = append(w.stretches, s)
}

// Stalls returns the class's stalls, and apart from them a slowdown that
// lasted to the run's end, if there was one. It needs all the class's latencies.
func (w StallFinder) Stalls(latencies *histogram.Histogram) (Stalls []Stall, slowdown *Stall) {
	w.stretches = slices.Clone(w.stretches) // w is a copy, so that asking changes nothing
	last := w.open
	if w.score > 0 {
		w.close()
	}
	asSlow := make([]int64, len(w.stretches))
	if len(asSlow) > 0 {
		for latency, n := range latencies.All() {
			for i, s := range w.stretches {
				if latency >= s.least {
					asSlow[i] += n
				}
			}
		}
	}
	for i, s := range w.stretches {
		switch {
		case !s.standsOut(asSlow[i], latencies.Count()):
		case s == last && s.lasts():
			slowdown = &s
		default:
			Stalls = append(Stalls, s)
		}
	}
	return Stalls, slowdown
}

// lasts reports whether s is a lasting slowdown. Requests that a stall holds are
// released together, so their due times span no more than their wait.
func (s Stall) lasts() bool {
	const slack = 1.25 // for a release that is not quite at once
	return float64(s.last-s.First) > slack*float64(s.Longest-s.Usual)
}

// SlowerSince reports whether the class has been slow without a break from t on.
func (w *StallFinder) SlowerSince(t time.Duration) bool {
	return w.score > 0 && w.open.First <= t && w.open.lasts()
}

// standsOut reports whether requests were that slow more often in s than in the
// rest of the run, by more than chance explains anywhere in a run of this
// length. It is a likelihood-ratio test. The whole run had asSlow among total.
func (s Stall) standsOut(asSlow, total int64) bool {
	rest := total - s.all
	slowInRest := min(rest, asSlow-s.Held)
	if float64(s.Held)*float64(rest) <= float64(slowInRest)*float64(s.all) {
		return false
	}
	ratio := logLikelihood(s.Held, s.all) + logLikelihood(slowInRest, rest) - logLikelihood(s.Held+slowInRest, total)
	return ratio > math.Log(stallOdds*float64(total)/float64(s.all))
}

// logLikelihood is that of k hits in n tries, at the rate that fits them best.
func logLikelihood(k, n int64) float64 {
	if k <= 0 || k >= n {
		return 0
	}
	rate := float64(k) / float64(n)
	return float64(k)*math.Log(rate) + float64(n-k)*math.Log1p(-rate)
}
