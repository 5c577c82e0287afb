package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/internal/gate"
	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// outageJoin is how long requests must succeed for an outage to be over.
	// Behind a round-robin pair with one dead replica every second request
	// succeeds, and that is one outage.
	outageJoin = time.Second
	maxOutages = 1000
)

// outageClock times the outages of a series of requests.
type outageClock struct {
	count      int64
	start, end time.Duration // of the latest, so far
	failing    bool          // no request has succeeded since the latest failure
	longest    time.Duration
}

// add reports whether r begins an outage.
func (c *outageClock) add(r *request) (begins bool) {
	failed := r.outcome.Failed()
	if !failed && !c.failing {
		return false
	}
	begins = failed && !c.failing && (c.count == 0 || r.due-c.end > outageJoin)
	if begins {
		c.count++
		c.start = r.due
	}
	c.failing = failed
	c.extend(r.due)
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

func (c *outageClock) span() Span { return Span{Millis(c.start), Millis(c.end)} }

// outageChecker times and lists the outages.
type outageChecker struct {
	noChecks
	*run
	whole   outageClock
	classes byClass[outageClock]
	list    []Outage
	current Outage
}

func newOutageChecker(r *run) *outageChecker { return &outageChecker{run: r, list: []Outage{}} }

func (c *outageChecker) request(r *request) {
	c.classes.of(r.class).add(r)
	previous := c.whole.span()
	if c.whole.add(r) {
		c.file(previous)
		c.current = Outage{Reasons: map[validate.Reason]int64{}, Statuses: map[int]int64{}, noticed: Millis(r.ended())}
	}
	if !r.outcome.Failed() {
		return
	}
	r.showsChange = true
	c.current.noticed = min(c.current.noticed, Millis(r.ended()))
	c.current.Failed++
	c.current.Reasons[r.reason]++
	if r.outcome == validate.HTTP && r.status != 0 {
		c.current.Statuses[int(r.status)]++
	}
}

// file lists the current outage. Once the list is full, its last place goes to
// the longest of the rest.
func (c *outageChecker) file(span Span) {
	c.current.Span = span
	switch {
	case c.current.Failed == 0:
	case len(c.list) < maxOutages:
		c.list = append(c.list, c.current)
	case span.length() > c.list[maxOutages-1].length():
		c.list[maxOutages-1] = c.current
	}
}

func (c *outageChecker) measure(subject gate.Subject) (m measurement, measured bool) {
	if subject.Metric != gate.Outage {
		return m, false
	}
	clock := &c.whole
	if subject.Class != "" {
		clock = c.classes.of(c.classesOf(subject)[0])
	}
	if m.value = int64(clock.longest); clock.count == 0 {
		m.found = finding.NoOutage
	}
	return m, true
}

func (c *outageChecker) judge(s *Summary) (j judgement) {
	end := time.Duration(s.Duration)
	for _, class := range c.tally.classes.all {
		c.classes.of(class).finish(end)
	}
	c.whole.finish(end)
	c.file(c.whole.span())
	s.Outages, s.OutageCount = c.list, c.whole.count

	told, rest := gravest(s.Outages, func(o Outage) int64 { return int64(o.length()) })
	untold := finding.MoreOutages{Outages: s.OutageCount - int64(len(told)), Failed: s.Counts.Errors()}
	for _, o := range told {
		found := finding.Outage{Length: o.length(), ToTheEnd: o.End == s.Duration, Failed: o.Failed, Reasons: o.Reasons, Statuses: o.Statuses}
		// A deploy that cuts off requests in flight must not follow its effect.
		if d := s.Deploy; d != nil && o.Start < d.Start && d.Start <= o.noticed {
			found.InFlight = time.Duration(o.noticed - o.Start)
		}
		j.tell(time.Duration(o.Start)+found.InFlight, EventOutage, found)
		untold.Failed -= o.Failed
	}
	if len(rest) > 0 {
		j.tell(time.Duration(rest[0].Start), EventOutage, untold)
	}
	return j
}

func (s Span) length() time.Duration { return time.Duration(s.End - s.Start) }
