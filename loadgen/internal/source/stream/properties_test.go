package stream

import (
	"math/rand/v2"
	"testing"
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
