package deploy

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const quietEnd result.Kind = "quiet_end"

type stabilityChecker struct {
	check.Base
	*timeline.Timeline

	failures      failureTimes // of the requests that no gate tolerates
	streamTrouble timeline.Occurrences
	anonymous     timeline.Occurrences // OK responses without an instance id
	streamEnds    timeline.Occurrences
	gaveUp        *history.Mark
}

// failureTimes are when requests failed.
type failureTimes struct {
	timeline.Occurrences
	slow timeline.Hold // the latest that waited long before it failed
}

func (f *failureTimes) add(due, took, ended time.Duration) {
	f.Add(due)
	if took >= timeline.StallAtLeast && ended > f.slow.Until {
		f.slow = timeline.Hold{Longest: took, Until: ended}
	}
}

// harm returns the failures that keep a run from settling: those that neither the baseline nor a gate allows for.
func (c *stabilityChecker) harm() (harm failureTimes) {
	if c.Failures().Background == 0 {
		return c.failures
	}
	for _, f := range c.Failures().Added {
		if !c.Tolerates(f.Class, f.Outcome) {
			harm.add(f.Due, f.Took, f.Ended)
		}
	}
	return harm
}

// NewStabilityChecker returns a checker that notices restarts, and judges --stable-for: the run's last
// stretch must have no failure, no new instance and no held request.
func NewStabilityChecker(t *timeline.Timeline) check.Checker {
	return &stabilityChecker{Timeline: t}
}

func (c *stabilityChecker) AddRequest(r *timeline.Request) {
	if r.Outcome.Failed() && !c.Tolerates(r.Class.Name, r.Outcome) {
		c.failures.add(r.Due, r.ServerTime(), r.Ended())
	}
	if r.Outcome == history.OK && r.Instance == 0 {
		c.anonymous.Add(r.Due)
	}
}

func (c *stabilityChecker) AddMark(m *history.Mark) {
	if m.Kind == history.GaveUp {
		c.gaveUp = new(*m)
	}
	if end, ok := m.Event.(*history.StreamEnded); ok && end.How != history.StreamHeld {
		c.streamEnds.Add(m.At)
	}
	if isStreamTrouble(m.Event) {
		c.streamTrouble.Add(m.At)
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
	restarts := c.Instances.SureRestarts()
	failures := c.harm()
	if c.streamTrouble.Count > 0 {
		failures.Add(c.streamTrouble.Last)
	}
	switch failed := failures.Since(from); {
	case restarts.Since(from) && (!failed || restarts.Last >= failures.Last):
		return check.Findingf("late_restart", "a new instance appeared %v before the end", max(0, end-restarts.Last)).
			WithNext("Read the service's log for a crash. If the rollout was only slow, " +
				"raise --settle-timeout or --dur.")
	case failed:
		return check.Findingf("late_failure", "a request failed %v before the end", max(0, end-failures.Last))
	}
	return nil
}

// doubt says why the last stretch was not quiet, though it had no trouble. It is
// nil if it was quiet. A class that is simply slower now is named as lasting.
func (c *stabilityChecker) doubt(end time.Duration) (found *result.Finding, lasting bool) {
	from := end - c.Criteria.StableFor
	if c.Instances.Restarts.Since(from) {
		return check.Findingf("late_instance",
			"an instance first answered %v before the end, and so few new connections "+
				"cannot tell a restart from a replica that had not been reached yet: raise --rps",
			max(0, end-c.Instances.Restarts.Last)), false
	}
	if last := c.harm().slow; last.Longest > 0 && last.Until >= from {
		return lateSlowFailure(last.Longest, end-last.Until), false
	}
	for _, class := range c.Classes.Listed() {
		p := c.Baselines.Of(class)
		last := p.LastHold()
		if last.Longest == 0 || last.Until < from {
			continue
		}
		found = lateStall(last.Longest, end-last.Until)
		if !p.Stalls.SlowerSince(from) {
			return found, false
		}
	}
	return found, found != nil
}

func lateSlowFailure(waited, beforeEnd time.Duration) *result.Finding {
	if beforeEnd <= 0 {
		return check.Findingf("late_slow_failure", "a request was still held at the end, and failed after %v", waited)
	}
	return check.Findingf("late_slow_failure",
		"a request was held for %v, and failed %v before the end", waited, beforeEnd)
}

func lateStall(longest, beforeEnd time.Duration) *result.Finding {
	until := "the end"
	if beforeEnd > 0 {
		until = human.Duration(beforeEnd) + " before the end"
	}
	return check.Findingf("late_stall",
		"a stall held requests for up to %v until %v, and that is no quiet", longest, until).
		WithNext("Run for longer, to see whether the service comes to rest.")
}

func (c *stabilityChecker) WaitsFor(end time.Duration) check.Wait {
	if trouble := c.trouble(end); trouble != nil {
		return check.Wait{Reason: trouble, Trouble: true}
	}
	doubt, _ := c.doubt(end)
	return check.Wait{Reason: doubt}
}

func (c *stabilityChecker) Judge(s *result.Summary, j *check.Judgement) {
	c.addRestartEvent(j)
	window, end := c.Criteria.StableFor, time.Duration(s.Duration)
	sawIDs := c.Instances.Seen.Since(end-cmp.Or(window, end)) || c.OnlyStreams() && c.Instances.Seen.Count > 0
	if source := c.Load.InstanceSource; source != "" && !sawIDs && !c.EndedEarly() {
		j.AddMissingEvidence(check.Findingf("no_instance_ids",
			"%v found no instance id at the end, so restarts cannot be seen", source))
	}
	if window == 0 && c.gaveUp == nil {
		if loop := c.crashLoop(); loop != nil && c.Criteria.JudgesDeploy() {
			j.AddCheck(check.Condition{
				Name: "no crash loop", Implied: true, Verdict: result.Fail, Finding: loop, Headline: loop,
			})
		}
		return
	}
	stability, quiet := c.judgeEnd(end)
	quiet.Name, quiet.Implied = "stable-for "+window.String(), c.Criteria.StableImplied
	quiet.Headline = c.crashLoop()
	quiet.IsSymptom = quiet.Headline == nil && quiet.Finding.Kind != "late_restart"
	s.Stability = &stability

	switch {
	case c.gaveUp != nil:
		j.AddEvent(end, result.EventStability, "gave up waiting for the service to settle")
	case stability == result.Unstable:
		j.AddEvent(end, result.EventStability, "not stable in the last %v", window)
	case stability == result.Stable:
		j.AddEvent(end, result.EventStability, "stable for %v", window)
	case quiet.Verdict == result.Pass:
		j.AddEvent(end, result.EventStability, "%v", quiet.Finding.Text)
	case !c.EndedEarly():
		j.AddEvent(end, result.EventStability, "stability is unverified")
	}
	j.AddCheck(quiet)
	if quiet.Finding.Kind == quietEnd {
		j.AddProved(quiet.Finding)
	}
	c.judgeBlindSpots(end-window, j)
}

func (c *stabilityChecker) addRestartEvent(j *check.Judgement) {
	restarts := c.Instances.Restarts
	at := max(restarts.First, c.Instances.FirstAnswer)
	switch lastAfter := restarts.Last - at; {
	case restarts.Count == 0:
	case c.crashLoop() != nil:
		j.AddEvent(at, result.EventInstance, "a crash loop: %v new instances answered, the last %v later",
			restarts.Count, lastAfter)
	case restarts.Count == 1:
		j.AddEvent(at, result.EventInstance, "a new instance answered")
	case lastAfter > 0:
		j.AddEvent(at, result.EventInstance, "%v new instances answered, the last %v later", restarts.Count, lastAfter)
	default:
		j.AddEvent(at, result.EventInstance, "%v new instances answered", restarts.Count)
	}
}

func (c *stabilityChecker) crashLoop() *result.Finding {
	life, isLoop := c.Instances.CrashLoop()
	if !isLoop {
		return nil
	}
	return check.Findingf("crash_loop", "a crash loop: %v, each answering for about %v",
		human.Plural(c.Instances.Restarts.Count, "new instance"), life).
		WithNext("Roll back, and read the new version's log for the crash.")
}

// restartsVisible reports whether a restart since a time would have shown. In a
// run of streams alone, it would have ended one.
func (c *stabilityChecker) restartsVisible(from time.Duration) bool {
	return c.Criteria.Kube != "" || c.Instances.Seen.Since(from) || c.OnlyStreams() && !c.streamEnds.Since(from)
}

func (c *stabilityChecker) judgeBlindSpots(from time.Duration, j *check.Judgement) {
	switch {
	case c.EndedEarly():
	case !c.restartsVisible(from):
		j.AddUnchecked("restarts_unchecked", "restarts and crash loops", "--instance-header or --instance-field")
		if !c.Load.NoInstanceID && c.trouble(from+c.Criteria.StableFor) == nil {
			j.AddWarning(check.Findingf(result.KindStabilityUnverified,
				"stability is unverified: without instance ids a crash loop can hide; see --instance-header"))
		}
	case c.anonymous.Since(from) && c.Instances.Seen.Count > 0 && c.Load.VersionURL == "":
		j.AddWarning(check.Findingf("some_without_instance",
			"some responses at the end had no instance id, so a restart could hide among them"))
	}
}

func (c *stabilityChecker) judgeEnd(end time.Duration) (result.Stability, check.Condition) {
	window := c.Criteria.StableFor
	from := end - window
	var begin time.Duration
	if c.Time.IsZero() {
		begin = c.Scheduled.First // the clock of a CSV may have been running before its first request
	}
	trouble := c.trouble(end)
	doubt, lasting := c.doubt(end)
	slower := check.Findingf("slower_to_the_end", "no error at the end, but requests stayed slower than before")
	errors := "error"
	if c.Tally.Counts.Errors() > c.harm().Count {
		errors = "new error"
	}
	unverified := func(outcome result.Verdict, found *result.Finding) (result.Stability, check.Condition) {
		return result.Unverified, check.Condition{Verdict: outcome, Finding: found}
	}
	switch {
	case c.gaveUp != nil:
		never := check.Findingf("never_settled", "it never settled")
		if because := cmp.Or(trouble, &result.Finding{Text: c.gaveUp.Text}).Text; because != "" {
			never.Text += ": " + because
		}
		never.Next = cmp.Or(trouble, &result.Finding{}).Next
		return result.Unstable, check.Condition{Verdict: result.Fail, Finding: never}
	case c.EndedEarly():
		return unverified(result.Inconclusive, check.EndedTooEarly)
	case trouble != nil:
		return result.Unstable, check.Condition{Verdict: result.Fail, Finding: trouble}
	case from < begin:
		return unverified(result.Inconclusive, tooShort(end-begin))
	case !c.Started.Since(from) && !c.OnlyStreams():
		return unverified(result.Inconclusive, check.Findingf("no_request_lately",
			"no request was sent in the last %v", window))
	case lasting && (c.HasGateOn(gate.Percentile, gate.Max, gate.Slowdown) || c.comparesSpeed()):
		return unverified(result.Pass, slower)
	case lasting:
		return result.Unstable, check.Condition{Verdict: result.Fail, Finding: slower}
	case doubt != nil:
		return unverified(result.Inconclusive, doubt)
	case c.restartsVisible(from):
		quiet := check.Findingf(quietEnd, "no %v, stall or new instance in the last %v", errors, window)
		return result.Stable, check.Condition{Verdict: result.Pass, Finding: quiet}
	default:
		return unverified(result.Pass, check.Findingf(quietEnd, "no %v or stall in the last %v", errors, window))
	}
}

// comparesSpeed reports whether every class has a baseline by which the gate on slowdowns can judge it.
func (c *stabilityChecker) comparesSpeed() bool {
	return c.HasDeploy() && !slices.ContainsFunc(c.Classes.Listed(), func(class *timeline.Class) bool {
		return c.Baselines.Of(class).Before.Count() < timeline.EnoughToCompare
	})
}
