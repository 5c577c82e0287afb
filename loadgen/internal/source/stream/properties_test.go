package stream

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASequenceAgreesWithASetOfAllNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		var s sequence
		var missed, repeated int64
		seen := map[uint64]bool{}
		first := 100 + random.Uint64N(5)
		highest := first
		const messages = 40
		for i := range messages {
			number := first
			if i > 0 {
				number = max(first, highest-6+random.Uint64N(10))
			}
			highest = max(highest, number)
			seen[number] = true
			moreMissed, moreRepeated := s.add(number)
			missed += moreMissed
			repeated += moreRepeated
		}
		wantMissed := int64(highest-first+1) - int64(len(seen))
		if missed != wantMissed || repeated != int64(messages-len(seen)) {
			t.Fatalf("%d missed and %d repeated of %v", missed, repeated, seen)
		}
	}
}

func TestAPeriodIsToldFromChance(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	regularOf := func(arrivals int, interval func() float64) (regular int) {
		for range 1000 {
			var r periodDetector
			now := time.Unix(1, 0)
			for range arrivals {
				r.add(now)
				now = now.Add(time.Duration(interval() * float64(time.Second)))
			}
			if r.regular() {
				regular++
			}
		}
		return regular
	}
	jittery := func() float64 { return 0.95 + random.Float64()/10 }
	for _, arrivals := range []int{4, 10, 100} {
		beats, chance := regularOf(arrivals, jittery), regularOf(arrivals, random.ExpFloat64)
		if beats != 1000 || chance > 30 {
			t.Errorf("of 1,000 series of %d, %d beats and %d random ones were regular", arrivals, beats, chance)
		}
	}
}

func TestABeatOutlastsTheHiccupsOfABusyMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	const beat, arrivals = 100 * time.Millisecond, 25
	steadyOf := func(at func(i int, previous time.Duration) time.Duration) (steady int) {
		for range 1000 {
			var d periodDetector
			var now time.Duration
			for i := range arrivals {
				now = max(now, at(i, now))
				d.add(time.Unix(1, 0).Add(now))
			}
			if d.steady() {
				steady++
			}
		}
		return steady
	}
	// The machine stops for 100 to 250 ms, about twice a second.
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	var stop, resume time.Duration
	held := steadyOf(func(i int, _ time.Duration) time.Duration {
		due := time.Duration(i) * beat
		if i == 0 {
			stop, resume = 0, 0
		}
		for due >= resume {
			stop = resume + between(3*beat, 8*beat)
			resume = stop + between(beat, 5*beat/2)
		}
		if due >= stop {
			return resume
		}
		return due
	})
	if held < 990 {
		t.Errorf("only %d of 1,000 beats were steady", held)
	}
	for _, mean := range []time.Duration{2 * beat, 3 * beat, 10 * beat} {
		chance := steadyOf(func(_ int, previous time.Duration) time.Duration {
			return previous + time.Duration(random.ExpFloat64()*float64(mean))
		})
		if chance > 30 {
			t.Errorf("%d of 1,000 random feeds were steady, at a mean of %v", chance, mean)
		}
	}
}

func TestABatchWaitsForAnswersButNotForADeadServer(t *testing.T) {
	for answersAfter, want := range map[time.Duration]time.Duration{
		0: batchPause, 5 * batchPause / 2: 3 * batchPause, time.Hour: maxBatchPause,
	} {
		synctest.Test(t, func(t *testing.T) {
			var opening atomic.Int64
			opening.Store(maxOpening + 1)
			defer time.AfterFunc(answersAfter, func() { opening.Add(-1) }).Stop()
			began := time.Now()
			if pauseBetweenBatches(&opening); time.Since(began) != want {
				t.Errorf("with answers after %v, it waited %v", answersAfter, time.Since(began))
			}
		})
	}
}
