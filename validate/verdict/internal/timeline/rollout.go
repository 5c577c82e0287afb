package timeline

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// rolloutSpan runs from the start of a cluster's first rollout to when the latest was complete, or ceased to go well.
type rolloutSpan struct {
	begun, isOpen bool
	from, until   time.Duration
	// wasStuck says that this revision has been stuck. A pod in a crash loop runs now and then, and that is no progress.
	wasStuck bool
}

func (s *rolloutSpan) add(event *history.Rollout, at time.Duration) {
	if !s.begun {
		s.begun, s.from = true, at
	}
	if s.isOpen || event.State == history.RolloutComplete {
		s.until = at
	}
	s.wasStuck = s.wasStuck && !event.Begins || event.State == history.RolloutStuck
	s.isOpen = event.State == history.RolloutProgressing && !s.wasStuck
}

func (s *rolloutSpan) covers(at time.Duration) bool {
	return s.begun && at > s.from && (s.isOpen || at < s.until)
}

// RollingUntil returns the last time, up to now, at which a cluster's rollout was going well, or zero.
func (t *Timeline) RollingUntil(now time.Duration) time.Duration {
	if t.rollout.isOpen {
		return now
	}
	return t.rollout.until
}
