package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate"
)

// course follows the run request by request, in order of due time.
type course struct {
	points, started sighting
	lastSeq         int64
	disordered      int64         // requests that came twice, or out of their place
	widestGap       time.Duration // between started requests
	firstOKVersion  *string
	// OK responses with no version, and with no instance id.
	unversioned, anonymous sighting

	outages   outageLog
	versions  versionLog
	instances instanceLog
	change    changeWindow
	overview  overview
	seconds   secondRows
}

func newCourse(onSecond func(Second) error) course {
	return course{
		versions:  versionLog{byName: map[string]*versionState{}},
		instances: instanceLog{recent: map[uint64]*sighting{}, older: map[uint64]*sighting{}},
		seconds:   secondRows{deliver: onSecond},
	}
}

// follow takes the next point.
func (a *Analyzer) follow(p *point) {
	c, class, reason := &a.course, a.tally.classes.all[p.class], a.tally.reasons[p.reason]
	if c.points.count > 0 && (p.due < c.points.last || p.due == c.points.last && p.seq == c.lastSeq && p.seq > 0) {
		c.disordered++
		p.due = c.points.last
	}
	c.points.add(p.due)
	c.lastSeq = p.seq
	c.overview.add(p)
	if c.seconds.deliver != nil {
		c.seconds.add(p, &a.tally.classes)
	}

	deployed, deploying := a.marks.deployAt(p.due)
	touched, _ := a.marks.deployAt(p.ended())
	changed := false
	if p.outcome != validate.Unsent {
		changed = c.followStarted(p, class, reason, touched)
		a.retries.follow(p)
	}
	// What goes wrong before a deploy is not the deploy's doing, unless it was
	// still in flight when the deploy began.
	isSign := deploying || changed && (deployed || !a.start.Criteria.Deploy)
	if isSign {
		c.change.signs.add(p.due)
	}
	// A quick command may fall between two requests.
	c.change.begun = c.change.begun || isSign || deployed
	c.change.add(p, class, reason, isSign || touched && !deployed)
}

// followStarted reports whether p is a sign of change.
func (c *course) followStarted(p *point, class *classState, reason validate.Reason, deployed bool) (changed bool) {
	if c.started.count > 0 {
		c.widestGap = max(c.widestGap, p.due-c.started.last)
	}
	c.started.add(p.due)
	c.outages.add(p, reason)
	class.outage.add(p)
	if p.outcome == validate.OK {
		if c.firstOKVersion == nil {
			c.firstOKVersion = new(p.version)
		}
		if p.version == "" {
			c.unversioned.add(p.due)
		}
		if p.instance == 0 {
			c.anonymous.add(p.due)
		}
		if !p.warmup {
			class.stalls.add(p)
		}
	}
	newVersion := p.version != "" && c.versions.add(p, class)
	newInstance := p.instance != 0 && c.instances.add(p, deployed)
	return p.outcome.Failed() || newVersion || newInstance
}

// slowdown is a lasting rise in a class's latency.
type slowdown struct {
	class string
	stretch
}

// finish sets the summary's findings, and returns those that it only tells.
func (c *course) finish(s *Summary, classes []*classState) (slowdowns []slowdown) {
	end := time.Duration(s.Duration)
	c.outages.finish(end)
	s.Restarts = c.instances.finish()
	s.Outages, s.OutageCount = append([]Outage{}, c.outages.list...), c.outages.count
	s.Versions = c.versions.figures()
	s.Change = c.change.span(s.Deploy, end)
	if end > 0 && end > c.overview.end {
		c.overview.reach(end - 1)
	}
	s.Overview = c.overview.bins

	var stalls []stretch
	for _, class := range classes {
		class.outage.finish(end)
		if s.Change != nil {
			s.Classes[class.name].Phases = c.change.figures(class)
		}
		found, lasting := class.stalls.finish(&class.latency)
		stalls = append(stalls, found...)
		if lasting != nil {
			slowdowns = append(slowdowns, slowdown{class.name, *lasting})
		}
	}
	s.Stalls = joinStalls(stalls)
	return slowdowns
}
