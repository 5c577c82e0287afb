package deploy

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type versionChecker struct {
	check.Base
	*timeline.Timeline

	streaks  streaks
	rollouts timeline.ByClass[rollout]

	first       timeline.VersionAnswer
	expected    timeline.Occurrences
	others      timeline.Occurrences // of any version but the expected
	unversioned timeline.ByClass[timeline.Occurrences]
	// unnamedBefore says that what now names a version used to name none.
	unnamedBefore bool

	gaveUp bool

	pollProblem string
	// pollCache is the header by which a cache last said that it answered a poll.
	pollCache     string
	uncachedPolls timeline.Occurrences
}

// NewVersionChecker returns a checker that follows which versions answer, and judges --expect-version and
// --expect-change.
func NewVersionChecker(t *timeline.Timeline) check.Checker {
	return &versionChecker{Timeline: t, streaks: streaks{absences: map[string]int64{}}}
}

func (c *versionChecker) AddRequest(r *timeline.Request) {
	switch {
	case c.Load.VersionURL != "":
	case r.Version != "":
		c.addAnswer(r.VersionAnswer())
	case r.Outcome == history.OK:
		c.unversioned.Of(r.Class).Add(r.Due)
		c.followRollout(r.VersionAnswer())
		// If the old version named none, this may be an answer of the old version.
		if c.unnamedBefore && c.Versions.Classes.Of(r.Class).Latest != "" {
			c.streaks.current.unversioned.Add(r.Due)
		}
	}
}

func (c *versionChecker) AddMark(m *history.Mark) {
	c.gaveUp = c.gaveUp || m.Kind == history.GaveUp
	poll, ok := c.PollIn(m)
	if !ok {
		return
	}
	answer := c.Versions.PollAnswer(poll, m.At)
	if poll.Version != "" {
		if c.pollCache = poll.Cache; poll.Cache == "" {
			c.uncachedPolls.Add(answer.Due)
		}
		c.addAnswer(answer)
		return
	}
	c.pollProblem = poll.Problem
	c.streaks.current.unversioned.Add(answer.Due)
	if c.Versions.Seen.Count == 0 {
		c.unversioned.Of(&c.Versions.Polls).Add(answer.Due)
	}
}

func (c *versionChecker) addAnswer(s timeline.VersionAnswer) {
	name := s.Version
	isExpected := c.Versions.IsExpected(name)
	if isExpected {
		name = c.Criteria.ExpectVersion
		c.expected.Add(s.Due)
	} else {
		c.others.Add(s.Due)
	}
	if c.Versions.Seen.Count == 1 {
		c.first = s
		c.unnamedBefore = c.unversioned.Of(s.Class).Count > 0 && (!c.HasDeploy() || c.DeployBegun(s.AnsweredAt))
	}
	c.streaks.add(name, s, isExpected)
	c.followRollout(s)
}

// window is the last stretch of the run, in which no other version may answer.
func (c *versionChecker) window() time.Duration { return cmp.Or(c.Criteria.StableFor, time.Second) }

func (c *versionChecker) WaitsFor(end time.Duration) (w check.Wait) {
	checks := c.checks(end)
	for _, v := range checks {
		if v.Verdict == result.Fail {
			return check.Wait{Reason: v.Finding, Trouble: true}
		}
		if v.Verdict != result.Pass && !v.final {
			w.Reason = v.Finding
		}
	}
	if len(checks) > 0 {
		return w
	}
	// Nothing was asked of the version, but a rollout that shows is waited for.
	if r, state := c.troubledRollout(end); state != rolloutFine {
		return check.Wait{Reason: r.finding(state), Trouble: state != rolloutUnseen}
	}
	if c.Versions.Changes.Since(end - c.window()) {
		w.Reason = check.Findingf("still_changing",
			"versions were still changing at the end, so the rollout may be unfinished; see --expect-version")
	}
	return w
}

func (c *versionChecker) Judge(s *result.Summary, j *check.Judgement) {
	end := time.Duration(s.Duration)
	c.addEvents(s, j)
	if c.Criteria.Awaited && c.Deploy == nil {
		return // no deploy came, so none failed to bring a version
	}
	checks := c.checks(end)
	for _, v := range checks {
		if c.EndedEarly() {
			v.Verdict, v.Finding = result.Inconclusive, check.EndedTooEarly
		}
		j.AddCheck(v.Condition)
		if v.Finding.Kind == versionBarelySeen {
			j.AddUnchecked(v.Finding.Kind, v.Finding.Text, "a higher --rps, or --version-url")
		} else if v.Verdict == result.Pass {
			j.AddProved(v.Finding)
		}
	}
	switch from := end - c.window(); {
	case len(checks) > 0:
		if c.Versions.Seen.Since(from) && c.Load.VersionURL == "" && c.unversionedSince(from) {
			j.AddWarning(check.Findingf("some_without_version",
				"some responses at the end named no version, so an old one could hide among them"))
		}
	case c.EndedEarly():
	case c.Versions.Seen.Count == 0 && cmp.Or(c.Load.VersionURL, c.Load.VersionSource) != "":
		j.AddMissingEvidence(c.noVersion())
	case c.Criteria.JudgesDeploy():
		c.judgeRollout(end, j)
	}
}

func (c *versionChecker) unversionedSince(t time.Duration) bool {
	for _, class := range c.Classes.All {
		if c.unversioned.Of(class).Since(t) {
			return true
		}
	}
	return false
}

// addEvents adds the changes of version to the story.
func (c *versionChecker) addEvents(s *result.Summary, j *check.Judgement) {
	changes := slices.DeleteFunc(slices.Clone(c.Versions.List),
		func(v *timeline.Version) bool { return v.Replaced == nil })
	top, rest := check.MostSevere(changes, func(v *timeline.Version) int64 { return v.Seen.Count })
	for _, v := range top {
		old := v.Replaced
		at := max(v.TookOver, v.FirstAnswer)
		oldUntil := old.Seen.Last
		if old.CameBack != nil {
			oldUntil = old.CameBack.Gone
		}
		if overlap := min(oldUntil, v.Seen.Last) - at; overlap > 0 {
			j.AddEvent(at, result.EventVersion, "%v → %v; both answered for %v", old.Name, v.Name, overlap)
		} else {
			j.AddEvent(at, result.EventVersion, "%v → %v", old.Name, v.Name)
		}
	}
	if len(rest) > 0 {
		j.AddEvent(rest[0].TookOver, result.EventVersion, "the first of %v or more further versions", len(rest))
	}
	returned := slices.DeleteFunc(slices.Clone(c.Versions.List),
		func(v *timeline.Version) bool { return v.CameBack == nil })
	_, state := c.troubledRollout(time.Duration(s.Duration))
	for _, v := range returned[:min(len(returned), check.MaxEventsPerKind)] {
		back := v.CameBack.Back
		j.AddEvent(back, result.EventVersion, "%v came back after %v away", v.Name, back-v.CameBack.Gone)
		if state == rolledBack && c.Criteria.JudgesDeploy() {
			continue // that is the verdict
		}
		when := human.Duration(back) + " into the run"
		if s.Deploy != nil && result.Millis(back) > s.Deploy.Start {
			when = (result.Millis(back) - s.Deploy.Start).String() + " after the deploy began"
		}
		j.AddWarning(check.Findingf("version_came_back",
			"the old version %v came back %v: a rollback, or a replica that was left behind", v.Name, when))
	}
	if c.Versions.Overflow {
		j.AddWarning(check.Findingf("too_many_versions",
			"over %v versions answered, and only the first are listed: is that header or field a version?",
			timeline.MaxVersions))
	}
}
