// Package baseline judges the service after the change against what it was before, or against a live one: its errors
// and its speed.
package baseline

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
)

// maxPoints is how many requests a series keeps.
const maxPoints = 4096

// point is one request.
type point struct {
	due, took time.Duration
	failed    bool
	lot       uint64 // a hash of its place in the series
}

// series keeps a class's requests, or past maxPoints an even sample of them.
type series struct {
	points []point
	seen   uint64
	halved uint // how many times
}

func (s *series) add(due, took time.Duration, outcome history.Outcome) {
	// Multiples of the golden ratio spread evenly, and keep no step with a round robin.
	const goldenRatio = 0x9e3779b97f4a7c15
	s.seen++
	isLeftOut := func(p point) bool { return p.lot > ^uint64(0)>>s.halved }
	if p := (point{due, took, outcome.Failed(), s.seen * goldenRatio}); !isLeftOut(p) {
		s.points = append(s.points, p)
	}
	if len(s.points) > maxPoints {
		s.halved++
		s.points = slices.DeleteFunc(s.points, isLeftOut)
	}
}

// window is a stretch of a series, in order of due time.
type window []point

// from returns the part that was due from a time on, and until the part before it.
func (w window) from(t time.Duration) window { return w[len(w.until(t)):] }

func (w window) until(t time.Duration) window {
	n, _ := slices.BinarySearchFunc(w, t, func(p point, t time.Duration) int { return cmp.Compare(p.due, t) })
	return w[:n]
}

func (w window) count(matches func(point) bool) (n int) {
	for _, p := range w {
		if matches(p) {
			n++
		}
	}
	return n
}

func hasFailed(p point) bool { return p.failed }

func (w window) failedShare() float64 { return float64(w.count(hasFailed)) / float64(max(len(w), 1)) }

func (w window) succeeded() window { return slices.DeleteFunc(slices.Clone(w), hasFailed) }

// thirds splits the window into three of the same size.
func (w window) thirds() [3]window {
	n := len(w)
	return [3]window{w[:n/3], w[n/3 : 2*n/3], w[2*n/3:]}
}

// sample has the latencies of the requests that succeeded.
func (w window) sample() *sample.Sample {
	s := &sample.Sample{}
	for _, p := range w {
		if !p.failed {
			s.Latency.Record(p.took)
		}
	}
	return s
}

// sides keeps each class's requests before the change and since. With a live baseline, they are its and the target's.
type sides struct {
	*timeline.Timeline
	early, late timeline.ByClass[series]
}

func (s *sides) addRequest(r *timeline.Request) {
	side := &s.early
	if s.Load.Against != "" || s.DeployBegun(r.Due) || !s.HasDeploy() && s.Switches.Count > 0 {
		side = &s.late
	}
	took := r.ServerTime()
	// The deploy may have cut or held a request that was in flight. Leaving them all out would lose the slow ones.
	inFlight := side == &s.early && s.DeployBegun(r.Ended())
	if inFlight {
		took = min(took, s.Baselines.Of(r.Class).Before.Max())
	}
	if !r.Warmup && (!inFlight || r.Outcome == history.OK && 2*took >= r.ServerTime()) {
		side.Of(r.Class).add(r.Due, took, r.Outcome)
	}
}

func (s *sides) addLive(a *history.BaselineAnswer) {
	if class := s.Classes.Find(a.Class); class != nil && !a.Warmup && a.Outcome != history.Unsent {
		s.early.Of(class).add(time.Duration(a.Due), time.Duration(a.Latency-max(a.Lag, 0)), a.Outcome)
	}
}

// before returns a class's baseline, in a run that has lasted until end.
func (s *sides) before(class *timeline.Class, end time.Duration) window {
	early := window(s.early.Of(class).points)
	if s.Load.Against != "" {
		slices.SortStableFunc(early, func(a, b point) int { return cmp.Compare(a.due, b.due) })
		return early
	}
	return early.until(s.BaselineEnd(end) + 1)
}

// after returns a class's requests since the change was over.
func (s *sides) after(class *timeline.Class, end time.Duration) window {
	late := window(s.late.Of(class).points)
	switch {
	case s.Load.Against != "":
		return late
	case len(late) == 0: // nothing dates the change
		return window(s.early.Of(class).points).from(s.ChangeEnd(end) + 1)
	default:
		return late.from(s.ChangeEnd(end))
	}
}

// settled returns a class's requests since the service came to rest: the later half of the time since the change, which
// leaves a warm-up behind as the run goes on. A rare class reaches further back, for enough of them.
func (s *sides) settled(class *timeline.Class, end time.Duration) window {
	const enough = 30
	after := s.after(class, end)
	return after[max(0, min(len(after)/2, len(after)-enough)):]
}
