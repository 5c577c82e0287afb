package suspect_test

import (
	"flag"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic/suspect"
)

var simulatedRuns = flag.Int("runs", 100, "simulated runs of each kind")

func killOne(w *world) { w.kill(0, w.midRun()) }

func rolling(w *world) {
	gap := w.between(0.7, 3) * w.service
	w.duration = max(w.duration, gap*float64(w.replicas)+3*w.service)
	for replica := range w.replicas {
		w.kill(replica, 2*w.service+float64(replica)*(gap+0.6))
	}
}

func noisy(w *world) { w.sigma = w.between(0.02, 0.12) }

func bimodal(w *world) {
	factor, share := pick(w, 0.002, 0.1, 0.5, 0.7), w.between(0.2, 0.6)
	w.adjust = func(_, service float64) float64 {
		if w.random.Float64() < share {
			return service * factor
		}
		return service
	}
}

func slowerFrom(w *world, from float64) {
	factor := pick(w, 1.3, 1.5, 2, 2, 3)
	w.adjust = func(at, service float64) float64 {
		if at > from {
			return service * factor
		}
		return service
	}
}

func interruption(w *world) []event {
	from := w.between(0.25, 0.5) * w.duration
	return []event{{pick(w, 0, 0, -1), from, from + w.between(0.1, 1.6)*w.service}}
}

func pause(w *world) { w.pauses = interruption(w) }

func mixed(w *world) { w.rate, w.slow = max(w.rate, 20), min(w.slow, 0.5) }

func all(steps ...func(*world)) func(*world) {
	return func(w *world) {
		for _, step := range steps {
			step(w)
		}
	}
}

func TestFindsSimulatedRetries(t *testing.T) {
	for _, c := range []struct {
		name   string
		recall float64
		setup  func(*world)
	}{
		{"one kill", 0.95, killOne},
		{"rolling kills", 0.9, rolling},
		{"all retried", 0.95, func(w *world) { w.replicas = 1; killOne(w); w.kills[0].to = w.kills[0].from + 0.002 }},
		{"near the start", 0.9, func(w *world) { w.kill(0, w.between(0.5, 1.5)*w.service) }},
		{"near the end", 0.9, func(w *world) { w.kill(0, w.duration+w.between(-1, 0.5)*w.service) }},
		{"short drain", 0.9, func(w *world) { w.drain = w.between(0.1, 0.6) * w.service; killOne(w) }},
		{"retry delay", 0.9, func(w *world) { w.retryDelay = 1; killOne(w) }},
		{
			"a handful in flight", 0.8, func(w *world) {
				w.rate, w.slow, w.service, w.duration, w.replicas = 20, 0.1, 3, 30, 2
				killOne(w)
			},
		},
		{"a handful, rolling", 0.8, func(w *world) { w.rate, w.slow, w.service = 10, 0.3, 3; rolling(w) }},
		{"new version is slower", 0.9, func(w *world) { killOne(w); slowerFrom(w, w.kills[0].from) }},
		{"noisy", 0.75, all(noisy, killOne)},
		{"noisy and rolling", 0.7, all(noisy, rolling)},
		{"bimodal", 0.7, all(bimodal, killOne)},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var s score
			for seed := range uint64(*simulatedRuns) {
				w := newWorld(seed)
				c.setup(w)
				s.add(w.record())
			}
			t.Log(s)
			if !(s.precision() >= 0.97 && s.recall() >= c.recall) {
				t.Errorf("want precision 0.97 and recall %v", c.recall)
			}
		})
	}
}

func TestSuspectsNothingElse(t *testing.T) {
	for _, c := range []struct {
		name    string
		allowed int // percent of runs with a false suspicion
		setup   func(*world)
	}{
		{"healthy", 0, func(*world) {}},
		{"noisy", 2, func(w *world) { w.sigma = w.between(0.02, 0.5) }},
		{"bimodal", 0, bimodal},
		{"noisy and bimodal", 1, all(noisy, bimodal)},
		{"long tail", 1, func(w *world) {
			share := w.between(0.01, 0.15)
			w.adjust = func(_, service float64) float64 {
				return service * max(1, 1+0.7*math.Log(share/w.random.Float64()))
			}
		}},
		{"slower version", 0, func(w *world) { slowerFrom(w, w.between(0.1, 0.98)*w.duration) }},
		{"noisy slower version", 1, func(w *world) { noisy(w); slowerFrom(w, w.between(0.1, 0.98)*w.duration) }},
		{"slow spell", 2, func(w *world) {
			peak, width := w.midRun(), w.between(2, 5)*w.service
			w.sigma = pick(w, 0, 0.05)
			w.adjust = func(at, service float64) float64 { return service * max(1, 2-math.Abs(at-peak)/width) }
		}},
		{"pause", 2, pause},
		{"noisy pause", 2, all(noisy, pause)},
		{"pause of busy work, in a mix", 3, all(mixed, pause, func(w *world) { w.cpuBound = true })},
		{"queue, in a mix", 3, all(mixed, func(w *world) { w.queues = interruption(w) })},
		{"frozen machine", 2, func(w *world) { w.freezes = interruption(w); w.freezes[0].replica = -1 }},
		{"hiccups", 2, func(w *world) {
			w.service = pick(w, 0.002, 0.03, 0.1, w.service)
			for at := 0.5; at < w.duration; at += w.between(0.3, 3) {
				w.freezes = append(w.freezes, event{-1, at, at + w.between(0.01, 0.15)})
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var fooled []uint64
			for seed := range uint64(*simulatedRuns) {
				w := newWorld(seed)
				c.setup(w)
				if len(w.record().detect().Bursts) > 0 {
					fooled = append(fooled, seed)
				}
			}
			t.Logf("%d of %d runs raised a suspicion: seeds %v", len(fooled), *simulatedRuns, fooled)
			if 100*len(fooled) > c.allowed**simulatedRuns {
				t.Errorf("want at most %d%%", c.allowed)
			}
		})
	}
}

func TestLongRunCountsEachBurstOnce(t *testing.T) {
	w := newWorld(1)
	w.rate, w.slow, w.service, w.replicas, w.duration = 200, 1, 1, 2, 400
	for at := 5.0; at < w.duration-5; at += 7.3 {
		w.kill(len(w.kills)%2, at)
	}
	r := w.record()
	found := r.detect()
	if got, want := found.Classes[0].Count, int64(len(r.twice)); got > want || got < want*95/100 ||
		len(found.Bursts) != len(w.kills) || len(found.Suspects) != suspect.MaxListed {
		t.Errorf("got %d requests in %d bursts, %d named; want %d in %d", got, len(found.Bursts), len(found.Suspects),
			want, len(w.kills))
	}
}

func TestALongTailIsNoPlainZero(t *testing.T) {
	w := newWorld(1)
	w.rate, w.slow, w.service = 20, 1, 1
	w.adjust = func(_, service float64) float64 { return service * pick(w, 1, 1, 1, 1, w.between(1, 4)) }
	if got := w.record().detect().Classes[0]; !strings.HasPrefix(got.Note, "too noisy") {
		t.Errorf("got %+v", got)
	}
}

func steady(n int, latency time.Duration) suspect.Request {
	return suspect.Request{
		ID: "id", Due: time.Duration(n) * time.Second / 80_000, OK: true,
		Latency: latency + time.Duration(n*7919%997)*time.Microsecond,
	}
}

func TestTooManyInFlight(t *testing.T) {
	var d suspect.Detector
	for n := range 300_000 {
		d.Add(steady(n, 3*time.Second))
	}
	if note := d.Finish(1).Classes[0].Note; !strings.HasPrefix(note, "too many") {
		t.Errorf("got the note %q", note)
	}
}

func TestQuickRequestsAllocateNothing(t *testing.T) {
	var d suspect.Detector
	n := 0
	if allocs := testing.AllocsPerRun(10, func() {
		for end := n + 10_000; n < end; n++ {
			d.Add(steady(n, time.Millisecond))
		}
	}); allocs != 0 {
		t.Errorf("got %v allocations for 10,000 requests", allocs)
	}
}

func BenchmarkLongTail(b *testing.B) {
	var d suspect.Detector
	w := newWorld(1)
	for n := 0; b.Loop(); n++ {
		d.Add(steady(n, seconds(0.3*pick(w, 1, 1, 1, 1, w.between(1, 4)))))
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, latency := range []time.Duration{time.Millisecond, 30 * time.Millisecond, 200 * time.Millisecond} {
		b.Run(latency.String(), func(b *testing.B) {
			b.ReportAllocs()
			var d suspect.Detector
			for n := 0; b.Loop(); n++ {
				d.Add(steady(n, latency))
			}
		})
	}
}
