package assets

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// Forget leaves each asset as if the run had begun at the horizon, so that no deploy is blamed for older trouble.
func (w *Watcher) Forget(horizon history.Horizon) {
	at := history.Micros(horizon.At)
	mostFetches := int64(time.Duration(w.now()-at)/refetchAfter) + 1
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.assets {
		s := &a.state
		s.Added = s.Added && s.Since >= at
		s.Good = min(s.Good, mostFetches)
		if s.Failed > 0 && s.LastFailed < at {
			s.Unanswered -= s.Failed
			s.Failed, s.Failure, s.FirstFailed, s.LastFailed = 0, "", 0, 0
		}
		switch {
		case s.Broken == 0 || s.FirstBroken >= at:
		case s.WorkedAfter && s.LastBroken < at:
			s.Broken, s.Problem, s.Refusal, s.FirstBroken, s.LastBroken = 0, "", "", 0, 0
			s.WorkedBefore, s.WorkedAfter = false, false
		case s.WorkedAfter:
			s.WorkedBefore = false
		default:
			s.Good, s.WorkedBefore = 0, false
		}
	}
}
