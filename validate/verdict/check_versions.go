package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// versionChecker follows which versions answer, and judges --expect-version and
// --expect-change.
type versionChecker struct {
	noChecks
	*run

	streaks  streaks
	rollouts byClass[rollout]

	first       sighting
	expected    sightings
	others      sightings // of any version but the expected
	unversioned byClass[sightings]
	// unnamedBefore says that what now names a version used to name none.
	unnamedBefore bool

	gaveUp bool

	pollProblem string
}

func newVersionChecker(t *run) *versionChecker {
	return &versionChecker{run: t, streaks: streaks{absences: map[string]int64{}}}
}

func (c *versionChecker) request(r *request) {
	switch {
	case c.Load.VersionURL != "":
	case r.version != "":
		c.addAnswer(r.versionAnswer())
	case r.outcome == history.OK:
		c.unversioned.of(r.class).add(r.due)
		c.followRollout(r.versionAnswer())
		// If the old version named none, this may be an answer of the old version.
		if c.unnamedBefore && c.versions.classes.of(r.class).latest != "" {
			c.streaks.current.blind.add(r.due)
		}
	}
}

func (c *versionChecker) mark(m *history.Mark) {
	c.gaveUp = c.gaveUp || m.Kind == history.GaveUp
	poll, ok := c.pollIn(m)
	if !ok {
		return
	}
	answer := c.versions.pollAnswer(poll, m.At)
	if poll.Version != "" {
		c.addAnswer(answer)
		return
	}
	c.pollProblem = poll.Problem
	c.streaks.current.blind.add(answer.due)
	if c.versions.seen.count == 0 {
		c.unversioned.of(&c.versions.polls).add(answer.due)
	}
}

func (c *versionChecker) addAnswer(s sighting) {
	name := s.version
	isExpected := c.versions.isExpected(name)
	if isExpected {
		name = c.Criteria.ExpectVersion
		c.expected.add(s.due)
	} else {
		c.others.add(s.due)
	}
	if c.versions.seen.count == 1 {
		c.first = s
		c.unnamedBefore = c.unversioned.of(s.class).count > 0 && (!c.hasDeploy() || c.deployBegun(s.answered))
	}
	c.streaks.add(name, s, isExpected)
	c.followRollout(s)

}

// window is the last stretch of the run, in which no other version may answer.
func (c *versionChecker) window() time.Duration { return cmp.Or(c.Criteria.StableFor, time.Second) }

func (c *versionChecker) waitsFor(end time.Duration) (w wait) {
	checks := c.checks(end)
	for _, v := range checks {
		if v.result == result.Fail {
			return wait{reason: v.found, trouble: true}
		}
		if v.result != result.Pass && !v.final {
			w.reason = v.found
		}
	}
	if len(checks) > 0 {
		return w
	}
	// Nothing was asked of the version, but a rollout that shows is waited for.
	if r, state := c.troubledRollout(end); state != rolloutFine {
		return wait{reason: r.finding(state), trouble: state != rolloutUnseen}
	}
	if c.versions.changes.since(end - c.window()) {
		w.reason = findingf("still_changing",
			"versions were still changing at the end, so the rollout may be unfinished; see --expect-version")
	}
	return w
}

func (c *versionChecker) judge(s *result.Summary, j *judgement) {
	end := time.Duration(s.Duration)
	c.addEvents(s, j)
	checks := c.checks(end)
	for _, v := range checks {
		if c.endedEarly() {
			v.result, v.found = result.Inconclusive, endedTooEarly
		}
		j.addCheck(v.check)
		if v.result == result.Pass {
			j.addProved(v.found)
		}
	}
	switch from := end - c.window(); {
	case len(checks) > 0:
		if c.versions.seen.since(from) && c.Load.VersionURL == "" && c.unversionedSince(from) {
			j.addWarning(findingf("some_without_version",
				"some responses at the end named no version, so an old one could hide among them"))
		}
	case c.endedEarly():
	case c.versions.seen.count == 0 && cmp.Or(c.Load.VersionURL, c.Load.VersionSource) != "":
		j.addMissingEvidence(c.noVersion())
	case c.Criteria.JudgesDeploy():
		c.judgeRollout(end, j)
	}
}

func (c *versionChecker) unversionedSince(t time.Duration) bool {
	for _, class := range c.classes.all {
		if c.unversioned.of(class).since(t) {
			return true
		}
	}
	return false
}

// addEvents adds the changes of version to the story.
func (c *versionChecker) addEvents(s *result.Summary, j *judgement) {
	changes := slices.DeleteFunc(slices.Clone(c.versions.list), func(v *version) bool { return v.replaced == nil })
	told, rest := gravest(changes, func(v *version) int64 { return v.seen.count })
	for _, v := range told {
		old := v.replaced
		at := max(v.tookOver, v.firstAnswer)
		oldUntil := old.seen.last
		if old.cameBack != nil {
			oldUntil = old.cameBack.gone
		}
		if overlap := min(oldUntil, v.seen.last) - at; overlap > 0 {
			j.addEvent(at, result.EventVersion, "%v → %v; both answered for %v", old.name, v.name, overlap)
		} else {
			j.addEvent(at, result.EventVersion, "%v → %v", old.name, v.name)
		}
	}
	if len(rest) > 0 {
		j.addEvent(rest[0].tookOver, result.EventVersion, "the first of %v or more further versions", len(rest))
	}
	returned := slices.DeleteFunc(slices.Clone(c.versions.list), func(v *version) bool { return v.cameBack == nil })
	for _, v := range returned[:min(len(returned), toldOfEach)] {
		back := v.cameBack.back
		j.addEvent(back, result.EventVersion, "%v came back after %v away", v.name, back-v.cameBack.gone)
		when := human.Duration(back) + " into the run"
		if s.Deploy != nil && result.Millis(back) > s.Deploy.Start {
			when = (result.Millis(back) - s.Deploy.Start).String() + " after the deploy began"
		}
		j.addWarning(findingf("version_came_back",
			"the old version %v came back %v: a rollback, or a replica that was left behind", v.name, when))
	}
	if c.versions.overflow {
		j.addWarning(findingf("too_many_versions",
			"over %v versions answered, and only the first are listed: is that header or field a version?", maxVersions))
	}
}
