package traffic

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxOutages = 1000

// step is a request as outages see it.
type step struct {
	at       time.Duration
	position int64
	class    *timeline.Class
	failed   bool
	status   uint16
	reason   history.Reason
	skipped  int64 // successes before it that a tape left out
}

// outageLog times and lists the outages of the whole run, and times those of each class.
type outageLog struct {
	whole  outageClock
	clocks timeline.ByClass[outageClock]

	list      []result.Outage
	current   result.Outage
	succeeded int64 // since the latest failure
}

func (l *outageLog) add(s step) {
	l.succeeded += s.skipped
	l.clocks.Of(s.class).add(s.at, s.failed)
	previous := l.whole.span()
	if l.whole.add(s.at, s.failed) {
		l.file(previous)
		l.current = result.Outage{Reasons: map[history.Reason]int64{}, Statuses: map[int]int64{}}
		l.succeeded = 0
	}
	if !s.failed {
		l.succeeded++
		return
	}
	l.current.Succeeded += l.succeeded
	l.succeeded = 0
	l.current.Failed++
	l.current.Reasons[s.reason]++
	if s.reason == history.Status && s.status != 0 {
		l.current.Statuses[int(s.status)]++
	}
}

// file lists the current outage. Once the list is full, its last place goes to the longest of the rest.
func (l *outageLog) file(span result.Span) {
	l.current.Span = span
	switch {
	case l.current.Failed == 0:
	case len(l.list) < maxOutages:
		l.list = append(l.list, l.current)
	case span.Length() > l.list[maxOutages-1].Length():
		l.list[maxOutages-1] = l.current
	}
}

func (l *outageLog) finish(end time.Duration, classes []*timeline.Class) {
	for _, class := range classes {
		l.clocks.Of(class).finish(end)
	}
	l.whole.finish(end)
	l.file(l.whole.span())
}

// outageTape keeps the failures and the successes that ended them, so that outages can be timed again once it is known
// which failures were the service's own.
type outageTape struct {
	steps   []step
	skipped int64
}

// add comes before the log has taken the step.
func (t *outageTape) add(s step, log *outageLog) {
	matters := s.failed || log.whole.trailing > 0 || log.clocks.Of(s.class).trailing > 0
	if !matters || len(t.steps) >= 3*timeline.MaxFailures {
		t.skipped++
		return
	}
	s.skipped, t.skipped = t.skipped, 0
	t.steps = append(t.steps, s)
}

// replay returns the outages of the added failures alone.
func (t *outageTape) replay(failures *timeline.Failures) *outageLog {
	log := &outageLog{}
	for _, s := range t.steps {
		s.failed = s.failed && failures.IsAdded(s.position)
		log.add(s)
	}
	return log
}
