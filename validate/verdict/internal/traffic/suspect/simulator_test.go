package suspect_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic/suspect"
)

// world is a proxy and its replicas. Times are seconds.
type world struct {
	random   *rand.Rand
	rate     float64
	duration float64
	poisson  bool
	replicas int
	slow     float64 // the share of requests in class 0; the rest take a millisecond
	service  float64
	sigma    float64
	// adjust, if set, changes the service time of slow work that begins at an instant.
	adjust func(at, service float64) float64

	kills      []event
	drain      float64 // a replica leaves the rotation this long before its kill
	retryDelay float64
	pauses     []event // nothing begins or ends
	queues     []event // nothing begins
	cpuBound   bool    // a pause stops the work too
	freezes    []event // the whole machine stands still
	lagUnknown bool
}

// event befalls a replica, or all of them if that is negative.
type event struct {
	replica  int
	from, to float64
}

func (e event) covers(replica int, at float64) bool {
	return (e.replica == replica || e.replica < 0) && at >= e.from && at < e.to
}

func after(events []event, replica int, at float64) float64 {
	for _, e := range events {
		if e.covers(replica, at) {
			at = e.to
		}
	}
	return at
}

func (w *world) between(low, high float64) float64 { return low + (high-low)*w.random.Float64() }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// newWorld returns a healthy system with at least three slow requests in flight
// on each replica.
func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 7))}
	for w.rate*w.slow*w.service < 3*float64(w.replicas) || w.replicas == 0 {
		w.rate, w.slow = pick(w, 10.0, 20, 20, 50, 100), pick(w, 1, 1, 0.1, 0.3)
		w.service, w.replicas = pick(w, 0.3, 0.5, 1, 2, 3, 5), pick(w, 2, 2, 3, 4)
	}
	w.duration = max(pick(w, 15.0, 30, 60), 5*w.service)
	w.poisson, w.lagUnknown = pick(w, false, false, true), pick(w, false, true)
	return w
}

func (w *world) midRun() float64 { return w.between(0.3, 0.6) * w.duration }

func (w *world) kill(replica int, at float64) {
	w.kills = append(w.kills, event{replica, at, at + w.between(0.1, 0.6)})
}

func (w *world) record() recording {
	r := recording{classes: []string{"slow", "fast"}, twice: map[string]bool{}}
	turn := 0
	for due := 0.0; due < w.duration; {
		request := suspect.Request{ID: strconv.Itoa(len(r.requests)), Due: seconds(due), OK: true}
		if w.random.Float64() >= w.slow {
			request.Class = 1
		}
		start := after(w.freezes, 0, due)
		end, executions := w.serve(start, request.Class, &turn)
		request.Lag, request.Latency = seconds(start-due), seconds(after(w.freezes, 0, end)-due+w.jitter())
		if w.lagUnknown {
			request.Lag = -1
		}
		if executions > 1 {
			r.twice[request.ID] = true
		}
		r.requests = append(r.requests, request)
		if w.poisson {
			due += w.random.ExpFloat64() / w.rate
		} else {
			due += 1 / w.rate
		}
	}
	return r
}

func (w *world) jitter() float64 {
	if w.random.IntN(50) == 0 {
		return 0.015 * w.random.ExpFloat64()
	}
	return 0.001 * w.random.ExpFloat64()
}

func (w *world) serve(at float64, class int, turn *int) (end float64, executions int) {
	for {
		replica := w.random.IntN(w.replicas)
		if executions == 0 {
			*turn++
			replica = *turn % w.replicas
		}
		if slices.ContainsFunc(w.kills, func(k event) bool { k.from -= w.drain; return k.covers(replica, at) }) {
			at += 0.0005
			continue
		}
		executions++
		begin := after(w.queues, replica, after(w.pauses, replica, at))
		end = begin + w.work(begin, class)
		for _, p := range w.pauses {
			if w.cpuBound && p.covers(replica, p.from) && begin < p.from && end > p.from {
				end += p.to - p.from
			}
		}
		end = after(w.pauses, replica, end)
		i := slices.IndexFunc(w.kills, func(k event) bool {
			return k.replica == replica && k.from > at && k.from < end
		})
		if i < 0 {
			return end, executions
		}
		at = w.kills[i].from + w.retryDelay + w.between(0.001, 0.012)
	}
}

func (w *world) work(at float64, class int) float64 {
	if class == 1 {
		return 0.001
	}
	service := w.service * math.Exp(w.sigma*w.random.NormFloat64())
	if w.adjust != nil {
		return w.adjust(at, service)
	}
	return service
}

func seconds(s float64) time.Duration { return time.Duration(s*1e6) * time.Microsecond }
