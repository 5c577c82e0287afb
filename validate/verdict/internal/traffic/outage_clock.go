package traffic

import (
	"math"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// outageJoin is how long requests must succeed for an outage to be over. Behind
// a round-robin pair with one dead replica every second request succeeds, and
// that is one outage.
const outageJoin = time.Second

// outageClock times the outages of a series of requests.
type outageClock struct {
	count      int64
	start, end time.Duration // of the latest, so far
	longest    time.Duration

	requests, failures int64
	trailing           int64 // failures since the latest success
}

// add takes a request that succeeded or failed at a time, and reports whether
// it begins an outage.
func (c *outageClock) add(at time.Duration, failed bool) (begins bool) {
	c.requests++
	if !failed {
		if c.trailing > 0 {
			c.extend(at)
		}
		c.trailing = 0
		return false
	}
	begins = c.trailing == 0 && (c.count == 0 || at-c.end > outageJoin)
	if begins {
		c.count++
		c.start = at
	}
	c.failures++
	c.trailing++
	c.extend(at)
	return begins
}

func (c *outageClock) extend(to time.Duration) {
	c.end = max(c.end, to)
	c.longest = max(c.longest, c.end-c.start)
}

func (c *outageClock) finish(runEnd time.Duration) {
	if c.trailing > 0 {
		c.extend(runEnd)
	}
}

func (c *outageClock) span() result.Span {
	return result.Span{Start: result.Millis(c.start), End: result.Millis(c.end)}
}

// endsDown reports whether the last requests all failed, more of them than the
// earlier rate of errors makes likely.
func (c *outageClock) endsDown() bool {
	const alpha = 0.001 // the chance of calling scattered errors an outage
	// This is Laplace's rule of succession, which is above zero for a clean run.
	earlierRate := float64(c.failures-c.trailing+1) / float64(c.requests-c.trailing+2)
	return math.Pow(earlierRate, float64(c.trailing)) < alpha
}
