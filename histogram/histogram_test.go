package histogram_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
)

func TestQuantilesMatchAnExactSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var whole, part histogram.Histogram
	for _, n := range []int{1, 2, 60, 100, 2047, 2048, 2049, 5000, 7, 100_000} {
		whole.Reset()
		samples := make([]time.Duration, n)
		for i := range samples {
			samples[i] = time.Duration(math.Exp(rng.Float64()*20)) * time.Microsecond
			part.Record(samples[i])
			if rng.IntN(3000) == 0 || i == n-1 {
				whole.Merge(&part)
				part.Reset()
			}
		}
		slices.Sort(samples)
		for _, perMille := range []int{1, 70, 500, 900, 990, 999, 1000} {
			want := samples[(perMille*n+999)/1000-1]
			got := whole.Quantile(float64(perMille) / 1000)
			if got < want || float64(got) > float64(want)*1.001 {
				t.Errorf("%d samples, %d‰: got %v, want %v", n, perMille, got, want)
			}
		}
		var total int64
		last := time.Duration(-1)
		for value, count := range whole.All() {
			if value <= last {
				t.Fatalf("%d samples: %v follows %v", n, value, last)
			}
			last, total = value, total+count
		}
		if total != int64(n) || whole.Count() != total || whole.Max() != samples[n-1] || last != whole.Max() {
			t.Errorf("%d samples: yielded %d up to %v; count %d, max %v", n, total, last, whole.Count(), whole.Max())
		}
	}
}

func TestSamplesOutOfRangeAreKept(t *testing.T) {
	var h histogram.Histogram
	for range 3000 {
		h.Record(-time.Second)
		h.Record(100 * time.Hour)
	}
	if h.Count() != 6000 || h.Quantile(0.5) != 0 || h.Quantile(0.51) < 24*time.Hour || h.Max() != 100*time.Hour {
		t.Errorf("count %d, p50 %v, p51 %v, max %v", h.Count(), h.Quantile(0.5), h.Quantile(0.51), h.Max())
	}
}
