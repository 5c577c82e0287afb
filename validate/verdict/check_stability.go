package verdict

import (
	"cmp"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// stabilityChecker notices restarts, and judges --stable-for: the run's last
// stretch must have no failure, no new instance and no held request.
type stabilityChecker struct {
	noChecks
	*run
	paces       *byClass[pace]
	instances   instanceLog
	failures    sightings
	slowFailure hold      // the latest request that waited long before it failed
	anonymous   sightings // OK responses without an instance id
	streamEnds  sightings
	gaveUp      *history.Mark
}

func newStabilityChecker(r *run, paces *byClass[pace]) *stabilityChecker {
	return &stabilityChecker{run: r, paces: paces, instances: newInstanceLog(r)}
}

func (c *stabilityChecker) request(r *request) {
	if r.outcome.Failed() {
		c.failures.add(r.due)
		if r.took() >= stallAtLeast && r.ended() > c.slowFailure.until {
			c.slowFailure = hold{longest: r.took(), until: r.ended()}
		}
	}
	if r.outcome == history.OK && r.instance == 0 {
		c.anonymous.add(r.due)
	}
	if r.instance != 0 && c.instances.add(r.instance, r.due, r.ended(), r.conn == history.NewConn) {
		r.showsChange = true
	}
}

func (c *stabilityChecker) mark(m *history.Mark) {
	if m.Kind == history.GaveUp {
		c.gaveUp = new(*m)
	}
	if end, ok := m.Event.(*history.StreamEnded); ok && end.How != history.StreamHeld {
		c.streamEnds.add(m.At)
	}
	if isStreamTrouble(m.Event) {
		c.failures.add(m.At)
	}
	if poll, ok := c.pollIn(m); ok && poll.Instance != "" {
		c.instances.add(instanceHash(poll.Instance), time.Duration(poll.Due), m.At, true)
	}
}

func isStreamTrouble(event history.Event) bool {
	switch event := event.(type) {
	case *history.StreamFailed:
		return !event.Local
	case *history.StreamEnded:
		return event.How == history.StreamCut || event.How == history.StreamSilent
	default:
		return false
	}
}

// trouble returns the latest failure or restart in the last stretch before end,
// or nil.
func (c *stabilityChecker) trouble(end time.Duration) finding.Finding {
	from := end - c.Criteria.StableFor
	restarts := c.instances.sureRestarts()
	switch failed := c.failures.since(from); {
	case restarts.since(from) && (!failed || restarts.last >= c.failures.last):
		return finding.LateRestart{BeforeEnd: max(0, end-restarts.last)}
	case failed:
		return finding.LateFailure{BeforeEnd: max(0, end-c.failures.last)}
	}
	return nil
}

// doubt says why the last stretch was not quiet, though it had no trouble. It is
// nil if it was quiet. A class that is simply slower now is named as lasting.
func (c *stabilityChecker) doubt(end time.Duration) (found finding.Finding, lasting bool) {
	from := end - c.Criteria.StableFor
	if c.instances.restarts.since(from) {
		return finding.LateInstance{BeforeEnd: max(0, end-c.instances.restarts.last)}, false
	}
	if last := c.slowFailure; last.longest > 0 && last.until >= from {
		return finding.LateSlowFailure{Waited: last.longest, BeforeEnd: end - last.until}, false
	}
	for _, class := range c.tally.classes.listed() {
		p := c.paces.of(class)
		last := p.lastHold()
		if last.longest == 0 || last.until < from {
			continue
		}
		found = finding.LateHold{Longest: last.longest, BeforeEnd: max(0, end-last.until)}
		if !p.finder.slowerSince(from) {
			return found, false
		}
	}
	return found, found != nil
}

func (c *stabilityChecker) waitsFor(end time.Duration) wait {
	if trouble := c.trouble(end); trouble != nil {
		return wait{reason: trouble, trouble: true}
	}
	doubt, _ := c.doubt(end)
	return wait{reason: doubt}
}

func (c *stabilityChecker) judge(s *result.Summary) (j judgement) {
	s.Restarts = c.instances.finish()
	if restarts := c.instances.restarts; restarts.count > 0 {
		at := max(restarts.first, c.instances.firstAnswer)
		found := finding.NewInstances{
			Count: restarts.count, LastAfter: restarts.last - at, CrashLoop: c.instances.crashLoop() != nil,
		}
		j.tell(at, result.EventInstance, found)
	}
	window, end := c.Criteria.StableFor, time.Duration(s.Duration)
	sawIDs := c.instances.seen.since(end-cmp.Or(window, end)) || c.onlyStreams() && c.instances.seen.count > 0
	if source := c.Load.InstanceSource; source != "" && !sawIDs && !c.endedEarly() {
		j.lack(finding.NoInstanceIDs{Source: source})
	}
	if window == 0 && c.gaveUp == nil {
		if loop := c.instances.crashLoop(); loop != nil && c.Criteria.JudgesDeploy() {
			j.checks = []check{{name: "no crash loop", implied: true, result: result.Fail, found: loop, headline: loop}}
		}
		return j
	}
	stability, quiet := c.judgeEnd(end)
	quiet.name, quiet.implied = "stable-for "+window.String(), c.Criteria.StableImplied
	s.Stability = &stability

	switch {
	case stability == result.Unstable:
		quiet.headline = c.instances.crashLoop()
		j.tell(end, result.EventStability, finding.Unstable{For: window, GaveUp: c.gaveUp != nil})
	case stability == result.Stable:
		j.tell(end, result.EventStability, finding.Stable{For: window})
	case quiet.result == result.Pass:
		j.tell(end, result.EventStability, quiet.found)
	case !c.endedEarly():
		j.tell(end, result.EventStability, finding.EndUnverified)
	}
	j.checks = []check{quiet}
	if _, isQuiet := quiet.found.(finding.Quiet); isQuiet {
		j.proved = append(j.proved, quiet.found)
	}
	c.judgeBlindSpots(end-window, &j)
	return j
}

// restartsVisible reports whether a restart since a time would have shown. In a
// run of streams alone, it would have ended one.
func (c *stabilityChecker) restartsVisible(from time.Duration) bool {
	return c.instances.seen.since(from) || c.onlyStreams() && !c.streamEnds.since(from)
}

func (c *stabilityChecker) judgeBlindSpots(from time.Duration, j *judgement) {
	switch {
	case c.endedEarly():
	case !c.restartsVisible(from):
		j.skip(finding.SkippedRestarts)
		if !c.Load.NoInstanceID && c.trouble(from+c.Criteria.StableFor) == nil {
			j.warn(finding.StabilityUnverified)
		}
	case c.anonymous.since(from) && c.Load.VersionURL == "":
		j.warn(finding.SomeAnonymous)
	}
}

func (c *stabilityChecker) judgeEnd(end time.Duration) (result.Stability, check) {
	window := c.Criteria.StableFor
	from := end - window
	var begin time.Duration
	if c.Time.IsZero() {
		begin = c.scheduled.first // the clock of a CSV may have been running before its first request
	}
	trouble := c.trouble(end)
	doubt, lasting := c.doubt(end)
	unverified := func(outcome result.Verdict, found finding.Finding) (result.Stability, check) {
		return result.Unverified, check{result: outcome, found: found}
	}
	switch {
	case c.gaveUp != nil:
		if trouble == nil && c.gaveUp.Text != "" {
			trouble = finding.Quoted(c.gaveUp.Text)
		}
		return result.Unstable, check{result: result.Fail, found: finding.NeverSettled{Because: trouble}}
	case c.endedEarly():
		return unverified(result.Inconclusive, finding.EndedTooEarly)
	case trouble != nil:
		return result.Unstable, check{result: result.Fail, found: trouble}
	case from < begin:
		return unverified(result.Inconclusive, finding.TooShort{Lasted: end - begin})
	case !c.started.since(from) && !c.onlyStreams():
		return unverified(result.Inconclusive, finding.NoRequestLately{For: window})
	case lasting && c.hasGateOn(gate.Percentile, gate.Max):
		return unverified(result.Pass, finding.SlowerToTheEnd)
	case lasting:
		return result.Unstable, check{result: result.Fail, found: finding.SlowerToTheEnd}
	case doubt != nil:
		return unverified(result.Inconclusive, doubt)
	case c.restartsVisible(from):
		return result.Stable, check{result: result.Pass, found: finding.Quiet{For: window, RestartsVisible: true}}
	default:
		return unverified(result.Pass, finding.Quiet{For: window})
	}
}
