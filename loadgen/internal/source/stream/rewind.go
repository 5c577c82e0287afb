package stream

import (
	"sync"
	"time"
)

// replayTime is how long a replay may take to reach the highest number so far.
const replayTime = time.Second

// rewind tells a connection's replay of earlier messages from numbers that started again.
type rewind struct {
	mu          sync.Mutex
	behindSince time.Time // zero unless the latest number was below the highest
	caughtUp    bool      // some number was not
	stayed      bool      // numbers went on coming from behind
}

func (r *rewind) add(now time.Time, behind bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !behind:
		r.behindSince, r.caughtUp = time.Time{}, true
	case r.behindSince.IsZero():
		r.behindSince = now
	case now.Sub(r.behindSince) > replayTime:
		r.stayed = true
	}
}

// undecided reports whether the numbers are behind, and have time left to catch up.
func (r *rewind) undecided(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.behindSince.IsZero() && now.Sub(r.behindSince) <= replayTime
}

// renumbered is for a connection that ends now.
func (r *rewind) renumbered(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stayed || !r.caughtUp && !r.behindSince.IsZero() && now.Sub(r.behindSince) > replayTime
}
