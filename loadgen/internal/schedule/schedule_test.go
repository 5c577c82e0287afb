package schedule

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func entries(spec Spec, first, stride int64, until time.Duration) (all []Entry) {
	if spec.Kinds == nil {
		spec.Kinds = []Kind{{Weight: 1}}
	}
	c := NewCursor(spec, first, stride)
	for entry := c.Next(); entry.Due < until; entry = c.Next() {
		all = append(all, entry)
	}
	return all
}

func TestCountsAreExact(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		dur  time.Duration
		want int
	}{
		{Spec{RPS: 20}, time.Minute, 1200},
		{Spec{RPS: 0.1}, 30 * time.Second, 3},
		{Spec{RPS: 2.5}, time.Second, 3},
		{Spec{RPS: 0.7}, 100 * time.Second, 70},
		{Spec{RPS: 30_000}, 1100 * time.Millisecond, 33_000},
		{Spec{RPS: 1e-15}, time.Hour, 1},
		{Spec{Stages: []Stage{{0, 100, 10 * time.Second}}, RPS: 100}, 20 * time.Second, 1500},
		{Spec{Stages: []Stage{{0.1, 0.1, 30 * time.Second}, {0, 0, time.Second}, {50, 0, 2 * time.Second}}}, time.Hour,
			53},
	} {
		if got := len(entries(c.spec, 0, 1, c.dur)); got != c.want {
			t.Errorf("%+v for %v: %d requests, want %d", c.spec, c.dur, got, c.want)
		}
	}
}

func TestARampIsLinear(t *testing.T) {
	for _, entry := range entries(Spec{Stages: []Stage{{10, 110, 10 * time.Second}}}, 0, 1, time.Hour) {
		if s := entry.Due.Seconds(); math.Abs(10*s+5*s*s-float64(entry.Seq)) > 0.001 {
			t.Fatalf("request %d is due at %v", entry.Seq, entry.Due)
		}
	}
}

func TestPoissonGapsAreExponential(t *testing.T) {
	all := entries(Spec{RPS: 1000, Poisson: true, Seed: 3}, 0, 1, 50*time.Second)
	long := 0
	for i := 1; i < len(all); i++ {
		if all[i].Due-all[i-1].Due > time.Millisecond {
			long++
		}
	}
	share := float64(long) / float64(len(all))
	if math.Abs(float64(len(all))-50_000) > 900 || math.Abs(share-1/math.E) > 0.01 {
		t.Errorf("%d requests, %.3f of the gaps above the mean", len(all), share)
	}
}

func TestSharesAreExactAndShuffled(t *testing.T) {
	spec := Spec{RPS: 100, Kinds: []Kind{{Weight: 90, Class: 0}, {Weight: 10, Class: 1}}, Seed: 1}
	all := entries(spec, 0, 1, 100*time.Second)
	var slowOnOdd, freshOnOdd int
	for block := range slices.Chunk(all, 100) {
		var count, fresh [2]int
		for _, entry := range block {
			count[entry.Kind]++
			slowOnOdd += entry.Kind * int(entry.Seq%2)
			if entry.Fresh {
				fresh[entry.Kind]++
				freshOnOdd += int(entry.Seq % 2)
			}
		}
		if count != [2]int{90, 10} || fresh != [2]int{45, 5} {
			t.Fatalf("a block holds %v, of them fresh %v", count, fresh)
		}
	}
	// A round-robin pair of replicas must get about half of each.
	if slowOnOdd < 440 || slowOnOdd > 560 || freshOnOdd < 2350 || freshOnOdd > 2650 {
		t.Errorf("odd turns got %d of 1,000 slow requests and %d of 5,000 fresh", slowOnOdd, freshOnOdd)
	}
	if spec.Seed = 2; slices.Equal(all, entries(spec, 0, 1, 100*time.Second)) {
		t.Error("the seed does not change the order")
	}
}

func TestShardsMakeUpTheWhole(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 50 {
		spec := Spec{RPS: 1 + 200*rng.Float64(), Poisson: rng.IntN(2) == 0, Seed: rng.Uint64()}
		spec.Kinds = []Kind{{Weight: 1 + rng.IntN(9)}, {Weight: 1 + rng.IntN(9), Class: rng.IntN(2)}}
		spec.MaxFresh = 10 * rng.IntN(3)
		for range rng.IntN(3) {
			spec.Stages = append(spec.Stages, Stage{float64(rng.IntN(3) * 70), float64(rng.IntN(3) * 50), time.Second})
		}
		whole, shards := entries(spec, 0, 1, 4*time.Second), 2+rng.Int64N(7)
		joined := make([]Entry, len(whole))
		for i := range shards {
			for _, entry := range entries(spec, i, shards, 4*time.Second) {
				joined[entry.Seq] = entry
			}
		}
		if !slices.Equal(whole, joined) ||
			!slices.IsSortedFunc(whole, func(a, b Entry) int { return int(a.Due - b.Due) }) {
			t.Fatalf("%+v in %d shards differs, or is out of order", spec, shards)
		}
	}
}

func TestFreshEntriesKeepToTheirLimit(t *testing.T) {
	stages := []Stage{{20, 20, 5 * time.Second}, {2000, 2000, 5 * time.Second}, {2000, 200, 5 * time.Second}}
	for steps, atLowRate := range map[int]int{1: 10, 3: 26} {
		spec := Spec{Stages: stages, MaxFresh: 50, Kinds: []Kind{{Weight: 8, Steps: steps}, {Weight: 2, Class: 1}}}
		var bySecond [15]int
		var byClass [2]float64
		for _, entry := range entries(spec, 0, 1, time.Hour) {
			if entry.Fresh {
				bySecond[entry.Due/time.Second] += spec.Kinds[entry.Kind].steps()
				byClass[entry.Kind]++
			}
		}
		if slices.Max(bySecond[:5]) != atLowRate || slices.Min(bySecond[:5]) != atLowRate {
			t.Errorf("%d steps: half of a low rate is not %v", steps, bySecond[:5])
		}
		if slices.Max(bySecond[5:]) > 50 || slices.Min(bySecond[5:]) < 45 {
			t.Errorf("%d steps: a high rate gave %v", steps, bySecond[5:])
		}
		if ratio := byClass[0] / byClass[1]; ratio < 3.6 || ratio > 4.4 {
			t.Errorf("%d steps: classes of 8 to 2 got %v", steps, byClass)
		}
	}
}
