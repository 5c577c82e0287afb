package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate"
)

const (
	// outageJoin is how long requests must succeed for an outage to be over.
	// Behind a round-robin pair with one dead replica every second request
	// succeeds, and that is one outage.
	outageJoin = time.Second
	maxOutages = 1000
)

// outageClock times the outages of a stream of started requests.
type outageClock struct {
	count      int64
	start, end time.Duration // of the latest, so far
	failing    bool          // no request has succeeded since the latest failure
	longest    time.Duration
}

// add reports whether p begins an outage.
func (c *outageClock) add(p *point) (begins bool) {
	failed := p.outcome.Failed()
	if !failed && !c.failing {
		return false
	}
	if failed && !c.failing && (c.count == 0 || p.due-c.end > outageJoin) {
		c.count, c.start, begins = c.count+1, p.due, true
	}
	c.failing = failed
	c.extend(p.due)
	return begins
}

func (c *outageClock) extend(to time.Duration) {
	c.end = to
	c.longest = max(c.longest, c.end-c.start)
}

func (c *outageClock) finish(runEnd time.Duration) {
	if c.failing {
		c.extend(runEnd)
	}
}

// outageLog lists the outages of the whole run.
type outageLog struct {
	outageClock
	list        []Outage
	current     Outage
	lastFailure time.Duration
}

func (l *outageLog) add(p *point, reason validate.Reason) {
	ended := Span{Millis(l.start), Millis(l.end)}
	if l.outageClock.add(p) {
		l.file(ended)
		l.current = Outage{Reasons: map[validate.Reason]int64{}, Statuses: map[int]int64{}, noticed: Millis(p.ended())}
	}
	if !p.outcome.Failed() {
		return
	}
	l.lastFailure, l.current.noticed = p.due, min(l.current.noticed, Millis(p.ended()))
	l.current.Failed++
	l.current.Reasons[reason]++
	if p.outcome == validate.HTTP && p.status != 0 {
		l.current.Statuses[int(p.status)]++
	}
}

// file lists the current outage. Once the list is full, its last place goes to
// the longest of the rest.
func (l *outageLog) file(span Span) {
	l.current.Span = span
	switch {
	case l.current.Failed == 0:
	case len(l.list) < maxOutages:
		l.list = append(l.list, l.current)
	case span.length() > l.list[maxOutages-1].length():
		l.list[maxOutages-1] = l.current
	}
}

func (l *outageLog) finish(runEnd time.Duration) {
	l.outageClock.finish(runEnd)
	l.file(Span{Millis(l.start), Millis(l.end)})
}

func (s Span) length() Millis { return s.End - s.Start }
