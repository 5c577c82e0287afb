package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// stabilityChecker notices restarts, and judges --stable-for: the run's last
// stretch must be quiet.
type stabilityChecker struct {
	noChecks
	*run
	instances instanceLog
	failures  sightings
	anonymous sightings // OK responses without an instance id
	gaveUp    *history.Mark
}

func newStabilityChecker(r *run) *stabilityChecker {
	return &stabilityChecker{run: r, instances: newInstanceLog()}
}

func (c *stabilityChecker) request(r *request) {
	if r.outcome.Failed() {
		c.failures.add(r.due)
	}
	if r.outcome == validate.OK && r.instance == 0 {
		c.anonymous.add(r.due)
	}
	if r.instance != 0 && c.instances.add(r.instance, r.due, r.ended(), c.deployBegun(r.ended())) {
		r.showsChange = true
	}
}

func (c *stabilityChecker) mark(m *history.Mark) {
	if m.Kind == history.GaveUp {
		c.gaveUp = new(*m)
	}
}

// trouble returns the latest failure or restart in the last stretch before end.
func (c *stabilityChecker) trouble(end time.Duration) finding.Finding {
	from, restarts := end-c.Criteria.StableFor, c.instances.restarts
	switch failed := c.failures.since(from); {
	case restarts.since(from) && (!failed || restarts.last >= c.failures.last):
		return finding.LateRestart{BeforeEnd: end - restarts.last}
	case failed:
		return finding.LateFailure{BeforeEnd: end - c.failures.last}
	}
	return nil
}

func (c *stabilityChecker) waitsFor(end time.Duration) wait {
	trouble := c.trouble(end)
	return wait{trouble, trouble != nil}
}

func (c *stabilityChecker) judge(s *Summary) (j judgement) {
	s.Restarts = c.instances.finish()
	if restarts := c.instances.restarts; restarts.count > 0 {
		at := max(restarts.first, c.instances.firstAnswer)
		j.tell(at, EventInstance, finding.NewInstances{Count: restarts.count, LastAfter: restarts.last - at})
	} else if c.deploy != nil && c.deploy.succeeded() && c.Criteria.ExpectVersion == "" && len(s.Versions) == 1 && s.Counts.Errors() == 0 && !c.endedEarly() {
		j.warn(finding.VersionUnchanged{Version: s.Versions[0].Version})
	}
	window, end := c.Criteria.StableFor, time.Duration(s.Duration)
	if window == 0 && c.gaveUp == nil {
		return j
	}
	quiet := check{name: "stable-for " + window.String(), implied: c.Criteria.StableImplied}
	var stability Stability
	stability, quiet.result, quiet.found = c.judgeEnd(end)
	s.Stability, j.checks = &stability, []check{quiet}

	switch {
	case stability == Unstable:
		j.tell(end, EventStability, finding.Unstable{For: window, GaveUp: c.gaveUp != nil})
	case stability == Stable:
		j.tell(end, EventStability, finding.Stable{For: window})
	case !c.endedEarly():
		j.tell(end, EventStability, finding.EndUnverified)
		if quiet.implied {
			j.warn(finding.StabilityUnverified)
		}
	}
	if c.instances.seen.since(end-window) && c.anonymous.since(end-window) {
		j.warn(finding.SomeAnonymous)
	}
	return j
}

func (c *stabilityChecker) judgeEnd(end time.Duration) (Stability, Result, finding.Finding) {
	window := c.Criteria.StableFor
	from, trouble := end-window, c.trouble(end)
	var begin time.Duration
	if c.Time.IsZero() {
		begin = c.scheduled.first // the clock of a CSV may have been running before its first request
	}
	switch {
	case c.gaveUp != nil:
		if trouble == nil && c.gaveUp.Text != "" {
			trouble = finding.Quoted(c.gaveUp.Text)
		}
		return Unstable, Fail, finding.NeverSettled{Because: trouble}
	case c.endedEarly():
		return Unverified, Inconclusive, finding.EndedTooEarly
	case trouble != nil:
		return Unstable, Fail, trouble
	case from < begin:
		return Unverified, Inconclusive, finding.TooShort{Lasted: end - begin}
	case !c.started.since(from):
		return Unverified, Inconclusive, finding.NoRequestLately{For: window}
	case c.instances.seen.since(from):
		return Stable, Pass, finding.Quiet{For: window, RestartsVisible: true}
	case c.Criteria.StableImplied:
		return Unverified, Pass, finding.Quiet{For: window}
	default:
		return Unverified, Inconclusive, finding.NoInstanceIDs
	}
}
