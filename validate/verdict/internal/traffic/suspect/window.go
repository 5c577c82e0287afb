package suspect

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"
)

const (
	minWindow = 4096
	// A window is examined once it is this many times as long as its slowest
	// request, so that its middle half has all that led to it and came of it.
	windowLatencies = 12
)

// sample is an OK request. Its times are seconds, without the generator's lag.
type sample struct {
	id          string
	nth         int64 // its position among the class's OK requests
	lag         time.Duration
	start, took float64
	taken       bool // by a burst
}

func (s sample) end() float64 { return s.start + s.took }

func (s sample) request(class int) Request {
	lag := max(s.lag, 0)
	due, latency := duration(s.start)-lag, duration(s.took)+lag
	return Request{ID: s.id, Class: class, Due: due, Lag: s.lag, Latency: latency, OK: true}
}

// obstacle is what keeps a window from being judged.
type obstacle int

const (
	none obstacle = iota
	tooFew
	tooFast
	tooNoisy
	tooMany
	obstacles
)

// class slides a window over one class's requests, half a window at a time.
type class struct {
	seen, quick int64
	window      []sample
	slowest     float64 // in the window
	before      int64   // requests that came before the window
	doneUntil   float64 // earlier instants were examined with an earlier window
	met         [obstacles]int64
}

func (c *class) add(s sample) {
	c.window = append(c.window, s)
	c.slowest = max(c.slowest, s.took)
}

func (c *class) full(limit int) bool {
	n := len(c.window)
	return n >= max(limit, minWindow/4) ||
		n >= minWindow && c.window[n-1].start-c.window[0].start >= windowLatencies*c.slowest
}

func (c *class) slide() {
	half := len(c.window) / 2
	c.before = c.window[half-1].nth
	c.window = slices.Delete(c.window, 0, half)
	c.slowest = 0
	for i := range c.window {
		c.slowest = max(c.slowest, c.window[i].took)
	}
}

// obstacle returns what was in the way for most of the class's requests.
func (c *class) obstacle() obstacle {
	switch {
	case c.seen < minSamples && c.quick == 0:
		return tooFew
	case 2*c.quick > c.seen:
		return tooFast
	}
	return obstacle(slices.Index(c.met[:], slices.Max(c.met[:])))
}

func (o obstacle) note() string {
	return [obstacles]string{
		tooFew:   "too few successful requests to tell",
		tooFast:  "too fast to tell: a retry would look like jitter",
		tooNoisy: "too noisy to tell: its latency varies as much as a retry would add",
		tooMany:  "too many requests in flight at once to tell",
	}[o]
}

// examine looks for bursts and holds in a class's window.
func (d *Detector) examine(index int, last bool) {
	const minServiceTimes = 3 // that the examined part of a window must span
	c := &d.classes[index]
	if len(c.window) == 0 {
		return
	}
	for i := 1; i < len(c.window); i++ {
		if c.window[i].start < c.window[i-1].start {
			slices.SortStableFunc(c.window, func(a, b sample) int { return cmp.Compare(a.start, b.start) })
			break
		}
	}
	s := search{class: index, samples: c.window, from: c.doneUntil, to: math.Inf(1)}
	s.baseline = learn(c.window, c.seen-c.before)
	if !last {
		s.to = c.window[len(c.window)*3/4].start
		if s.obstacle == none && s.to-c.window[0].start < minServiceTimes*s.usual().centre {
			s.obstacle = tooMany
		}
	}
	if s.obstacle == none {
		_, longest := s.serviceTimes()
		inFlight := float64(len(c.window)) * longest.centre / (c.window[len(c.window)-1].start - c.window[0].start)
		if longest.centre < briefService && inFlight < briefMinRequests {
			s.obstacle = tooFast
		}
	}
	s.run(d)
	if s.obstacle == none && s.manyUnexplained() {
		s.obstacle = tooNoisy
	}
	c.met[s.obstacle] += c.seen - c.before
	if !last {
		c.doneUntil = s.to
		c.slide()
	}
}

// manyUnexplained reports whether so many requests are late for no known reason that
// finding no burst among them proves little.
func (s *search) manyUnexplained() bool {
	const oneIn = 25 // samples
	if len(s.late) == 0 {
		return false
	}
	unexplained := count(s.samples, func(x *sample) bool {
		return !x.taken && s.isLate(x) && s.excess(x.took) > 2*minReach*s.usual().centre
	})
	return unexplained >= max(minMode, len(s.samples)/oneIn)
}

// between returns the samples whose key, by which they are sorted, is in
// [from, to).
func between(samples []sample, key func(sample) float64, from, to float64) []sample {
	first := sort.Search(len(samples), func(i int) bool { return key(samples[i]) >= from })
	samples = samples[first:]
	return samples[:sort.Search(len(samples), func(i int) bool { return key(samples[i]) >= to })]
}

func startOf(s sample) float64 { return s.start }

// startSpread returns how far apart the samples started.
func startSpread(samples []sample) float64 {
	first, last := math.Inf(1), math.Inf(-1)
	for _, s := range samples {
		first, last = min(first, s.start), max(last, s.start)
	}
	return last - first
}
