package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
)

const (
	// A request is held if it takes longer than its class's median by both of
	// these: a time, and so many median absolute deviations.
	heldAtLeast    = 500 * time.Millisecond
	heldDeviations = 10
	// A stall holds some request at least this much longer than usual.
	stallAtLeast = 900 * time.Millisecond
	// A stretch of held requests goes on while more than one in stallDensity is
	// held, with no lull longer than stallJoin.
	stallDensity = 10
	stallJoin    = time.Second
	// A stall must be this many times likelier than a chance cluster, in a class
	// that is slow now and then.
	stallOdds = 2000

	maxStretches = 100 // for each class
)

// baseline follows a class's usual latency. It samples by time, so that it
// remembers a few seconds at any rate and costs next to nothing at a high one.
type baseline struct {
	samples      [128]time.Duration
	taken        int
	next         time.Duration
	usual, limit time.Duration // limit is zero until enough is known
}

func (b *baseline) add(due, took time.Duration) {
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
	b.usual = window[len(window)/2]
	for i, sample := range window {
		window[i] = (sample - b.usual).Abs()
	}
	slices.Sort(window)
	b.limit = b.usual + max(heldAtLeast, heldDeviations*min(window[len(window)/2], time.Hour))
}

// stretch is a run of one class's requests in which many were held.
type stretch struct {
	first, last    time.Duration // due times of held requests
	released       time.Duration // when the last of them got moving again
	usual          time.Duration
	least, longest time.Duration // latencies of held requests
	held, all      int64
}

// stallFinder finds one class's stalls. It collects stretches as they pass and
// judges them at the end, when it knows how often the class is slow anyway.
type stallFinder struct {
	baseline

	open stretch
	seen int64 // requests since the open stretch began
	// The score rises with each held request and falls with each other. The open
	// stretch ends where it peaked, and pending is that stretch up to the present.
	score, peak int64
	pending     stretch

	stretches []stretch
}

// add takes an OK request. The generator's own lag is not the server's doing.
func (w *stallFinder) add(r *request) {
	took := r.took()
	if w.limit == 0 {
		w.baseline.add(r.due, took)
		return
	}
	if w.score > 0 && r.due-w.open.last > stallJoin && w.seen > w.open.all {
		w.close()
	}
	if took > w.limit {
		w.addHeld(r)
		return
	}
	w.baseline.add(r.due, took)
	if w.score > 0 {
		w.seen++
		if w.score--; w.score == 0 {
			w.close()
		}
	}
}

func (w *stallFinder) addHeld(r *request) {
	if w.score == 0 {
		w.pending = stretch{first: r.due, usual: w.usual, least: r.latency}
		w.seen, w.peak = 0, 0
	}
	w.seen++
	w.score += stallDensity - 1
	s := &w.pending
	s.held++
	s.last, s.all = r.due, w.seen
	s.least, s.longest = min(s.least, r.latency), max(s.longest, r.latency)
	s.released = max(s.released, r.ended()-s.usual)
	if w.score > w.peak {
		w.open, w.peak = *s, w.score
	}
}

func (w *stallFinder) close() {
	s := w.open
	w.open, w.score = stretch{}, 0
	if s.held < 2 || s.longest-s.usual < stallAtLeast {
		return
	}
	if len(w.stretches) == maxStretches {
		least := slices.MinFunc(w.stretches, func(a, b stretch) int { return cmp.Compare(a.held, b.held) })
		if s.held <= least.held {
			return
		}
		w.stretches = slices.DeleteFunc(w.stretches, func(other stretch) bool { return other == least })
	}
	w.stretches = append(w.stretches, s)
}

// stalls returns the class's stalls, and apart from them a slowdown that
// lasted to the run's end, if there was one. It needs all the class's latencies.
func (w stallFinder) stalls(latencies *histogram.Histogram) (stalls []stretch, slowdown *stretch) {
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
			stalls = append(stalls, s)
		}
	}
	return stalls, slowdown
}

// lasts reports whether s is a lasting slowdown. Requests that a stall holds are
// released together, so their due times span no more than their wait.
func (s stretch) lasts() bool {
	const slack = 1.25 // for a release that is not quite at once
	return float64(s.last-s.first) > slack*float64(s.longest-s.usual)
}

// slowerSince reports whether the class has been slow without a break from t on.
func (w *stallFinder) slowerSince(t time.Duration) bool {
	return w.score > 0 && w.open.first <= t && w.open.lasts()
}

// standsOut reports whether requests were that slow more often in s than in the
// rest of the run, by more than chance explains anywhere in a run of this
// length. It is a likelihood-ratio test. The whole run had asSlow among total.
func (s stretch) standsOut(asSlow, total int64) bool {
	rest := total - s.all
	slowInRest := min(rest, asSlow-s.held)
	if float64(s.held)*float64(rest) <= float64(slowInRest)*float64(s.all) {
		return false
	}
	ratio := logLikelihood(s.held, s.all) + logLikelihood(slowInRest, rest) - logLikelihood(s.held+slowInRest, total)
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
