package verdict

import (
	"cmp"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const quietEnd result.Kind = "quiet_end"

// stabilityChecker notices restarts, and judges --stable-for: the run's last
// stretch must have no failure, no new instance and no held request.
type stabilityChecker struct {
	noChecks
	*run

	failures    sightings
	slowFailure hold      // the latest request that waited long before it failed
	anonymous   sightings // OK responses without an instance id
	streamEnds  sightings
	gaveUp      *history.Mark
}

func newStabilityChecker(t *run) *stabilityChecker { return &stabilityChecker{run: t} }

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
func (c *stabilityChecker) trouble(end time.Duration) *result.Finding {
	from := end - c.Criteria.StableFor
	restarts := c.instances.sureRestarts()
	switch failed := c.failures.since(from); {
	case restarts.since(from) && (!failed || restarts.last >= c.failures.last):
		return findingf("late_restart", "a new instance appeared %v before the end", max(0, end-restarts.last)).
			WithNext("Read the service's log for a crash. If the rollout was only slow, raise --settle-timeout or --dur.")
	case failed:
		return findingf("late_failure", "a request failed %v before the end", max(0, end-c.failures.last))
	}
	return nil
}

// doubt says why the last stretch was not quiet, though it had no trouble. It is
// nil if it was quiet. A class that is simply slower now is named as lasting.
func (c *stabilityChecker) doubt(end time.Duration) (found *result.Finding, lasting bool) {
	from := end - c.Criteria.StableFor
	if c.instances.restarts.since(from) {
		return findingf("late_instance", "an instance first answered %v before the end, and so few new connections "+
			"cannot tell a restart from a replica that had not been reached yet: raise --rps",
			max(0, end-c.instances.restarts.last)), false
	}
	if last := c.slowFailure; last.longest > 0 && last.until >= from {
		return lateSlowFailure(last.longest, end-last.until), false
	}
	for _, class := range c.classes.listed() {
		p := c.paces.of(class)
		last := p.lastHold()
		if last.longest == 0 || last.until < from {
			continue
		}
		found = lateStall(last.longest, end-last.until)
		if !p.finder.slowerSince(from) {
			return found, false
		}
	}
	return found, found != nil
}

func lateSlowFailure(waited, beforeEnd time.Duration) *result.Finding {
	if beforeEnd <= 0 {
		return findingf("late_slow_failure", "a request was still held at the end, and failed after %v", waited)
	}
	return findingf("late_slow_failure", "a request was held for %v, and failed %v before the end", waited, beforeEnd)
}

func lateStall(longest, beforeEnd time.Duration) *result.Finding {
	until := "the end"
	if beforeEnd > 0 {
		until = human.Duration(beforeEnd) + " before the end"
	}
	return findingf("late_stall", "a stall held requests for up to %v until %v, and that is no quiet", longest, until).
		WithNext("Run for longer, to see whether the service comes to rest.")
}

func (c *stabilityChecker) waitsFor(end time.Duration) wait {
	if trouble := c.trouble(end); trouble != nil {
		return wait{reason: trouble, trouble: true}
	}
	doubt, _ := c.doubt(end)
	return wait{reason: doubt}
}

func (c *stabilityChecker) judge(s *result.Summary, j *judgement) {

	c.addRestartEvent(j)
	window, end := c.Criteria.StableFor, time.Duration(s.Duration)
	sawIDs := c.instances.seen.since(end-cmp.Or(window, end)) || c.onlyStreams() && c.instances.seen.count > 0
	if source := c.Load.InstanceSource; source != "" && !sawIDs && !c.endedEarly() {
		j.addMissingEvidence(findingf("no_instance_ids", "%v found no instance id at the end, so restarts cannot be seen", source))
	}
	if window == 0 && c.gaveUp == nil {
		if loop := c.crashLoop(); loop != nil && c.Criteria.JudgesDeploy() {
			j.addCheck(check{name: "no crash loop", implied: true, result: result.Fail, found: loop, headline: loop})
		}
		return
	}
	stability, quiet := c.judgeEnd(end)
	quiet.name, quiet.implied = "stable-for "+window.String(), c.Criteria.StableImplied
	quiet.headline = c.crashLoop()
	s.Stability = &stability

	switch {
	case c.gaveUp != nil:
		j.addEvent(end, result.EventStability, "gave up waiting for %v of quiet", window)
	case stability == result.Unstable:
		j.addEvent(end, result.EventStability, "not stable in the last %v", window)
	case stability == result.Stable:
		j.addEvent(end, result.EventStability, "stable for %v", window)
	case quiet.result == result.Pass:
		j.addEvent(end, result.EventStability, "%v", quiet.found.Text)
	case !c.endedEarly():
		j.addEvent(end, result.EventStability, "stability is unverified")
	}
	j.addCheck(quiet)
	if quiet.found.Kind == quietEnd {
		j.addProved(quiet.found)
	}
	c.judgeBlindSpots(end-window, j)
}

func (c *stabilityChecker) addRestartEvent(j *judgement) {
	restarts := c.instances.restarts
	at := max(restarts.first, c.instances.firstAnswer)
	switch lastAfter := restarts.last - at; {
	case restarts.count == 0:
	case c.crashLoop() != nil:
		j.addEvent(at, result.EventInstance, "a crash loop: %v new instances answered, the last %v later",
			restarts.count, lastAfter)
	case restarts.count == 1:
		j.addEvent(at, result.EventInstance, "a new instance answered")
	case lastAfter > 0:
		j.addEvent(at, result.EventInstance, "%v new instances answered, the last %v later", restarts.count, lastAfter)
	default:
		j.addEvent(at, result.EventInstance, "%v new instances answered", restarts.count)
	}
}

func (c *stabilityChecker) crashLoop() *result.Finding {
	life, isLoop := c.instances.crashLoop()
	if !isLoop {
		return nil
	}
	return findingf("crash_loop", "a crash loop: %v, each answering for about %v",
		human.Plural(c.instances.restarts.count, "new instance"), life).
		WithNext("Roll back, and read the new version's log for the crash.")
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
		j.addUnchecked("restarts_unchecked", "restarts and crash loops", "--instance-header or --instance-field")
		if !c.Load.NoInstanceID && c.trouble(from+c.Criteria.StableFor) == nil {
			j.addWarning(findingf(result.KindStabilityUnverified,
				"stability is unverified: without instance ids a crash loop can hide; see --instance-header"))
		}
	case c.anonymous.since(from) && c.Load.VersionURL == "":
		j.addWarning(findingf("some_without_instance",
			"some responses at the end had no instance id, so a restart could hide among them"))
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
	slower := findingf("slower_to_the_end", "no error at the end, but requests stayed slower than before")
	unverified := func(outcome result.Verdict, found *result.Finding) (result.Stability, check) {
		return result.Unverified, check{result: outcome, found: found}
	}
	switch {
	case c.gaveUp != nil:
		never := findingf("never_settled", "it never settled")
		if because := cmp.Or(trouble, &result.Finding{Text: c.gaveUp.Text}).Text; because != "" {
			never.Text += ": " + because
		}
		return result.Unstable, check{result: result.Fail, found: never}
	case c.endedEarly():
		return unverified(result.Inconclusive, endedTooEarly)
	case trouble != nil:
		return result.Unstable, check{result: result.Fail, found: trouble}
	case from < begin:
		return unverified(result.Inconclusive, tooShort(end-begin))
	case !c.started.since(from) && !c.onlyStreams():
		return unverified(result.Inconclusive, findingf("no_request_lately", "no request was sent in the last %v", window))
	case lasting && c.hasGateOn(gate.Percentile, gate.Max):
		return unverified(result.Pass, slower)
	case lasting:
		return result.Unstable, check{result: result.Fail, found: slower}
	case doubt != nil:
		return unverified(result.Inconclusive, doubt)
	case c.restartsVisible(from):
		quiet := findingf(quietEnd, "no error, stall or new instance in the last %v", window)
		return result.Stable, check{result: result.Pass, found: quiet}
	default:
		return unverified(result.Pass, findingf(quietEnd, "no error or stall in the last %v", window))
	}
}
