package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// timeline gathers the figures that divide the run by time. It judges nothing.
type timeline struct {
	overview overview
	seconds  secondRows
	phases   phaseLog
}

func newTimeline(r *run, onSecond func(result.Second) error) timeline {
	return timeline{
		seconds: secondRows{deliver: onSecond, classes: &r.tally.classes},
		phases:  phaseLog{run: r},
	}
}

// add takes each request, sent or not, after the checkers have seen it.
func (t *timeline) add(r *request) {
	t.overview.add(r)
	t.seconds.add(r)
	t.phases.add(r)
}

func (t *timeline) fill(s *result.Summary) {
	t.seconds.flush()
	if end := time.Duration(s.Duration); end > t.overview.end {
		t.overview.reach(end - 1)
	}
	s.Overview = t.overview.bins
	t.phases.fill(s)
}
