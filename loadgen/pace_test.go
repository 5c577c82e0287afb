package loadgen

import (
	"testing"
	"time"
)

// settledGap returns the gap that a lane comes to, if its requests use this share
// of the CPU and each waking takes 20 µs more.
func settledGap(startRPS, rps, forRequests float64) time.Duration {
	p := newPacer(startRPS)
	for range 20 {
		p.adjust(forRequests+float64(20*time.Microsecond)/float64(p.gap), rps)
	}
	return p.gap
}

func TestALaneBatchesOnlyAsMuchAsItMust(t *testing.T) {
	for _, c := range []struct {
		name             string
		rps, forRequests float64
		least, most      time.Duration
	}{
		{"CPU to spare", 40_000, 0.1, minWakeGap, minWakeGap},
		{"a little to spare", 30_000, 0.5, 100 * time.Microsecond, 250 * time.Microsecond},
		{"none to spare", 45_000, 0.8, maxWakeGap, maxWakeGap},
		{"busy with checks, not with waking", 1000, 0.9, minWakeGap, minWakeGap},
	} {
		for _, startRPS := range []float64{1, 100_000} {
			if gap := settledGap(startRPS, c.rps, c.forRequests); gap < c.least || gap > c.most {
				t.Errorf("%s, starting as for %v a second: the gap is %v", c.name, startRPS, gap)
			}
		}
	}
}
