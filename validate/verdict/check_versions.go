package verdict

import (
	"cmp"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// versionChecker follows which versions answer, and judges --expect-version and
// --expect-change.
type versionChecker struct {
	noChecks
	*run
	log      versionLog
	streaks  streaks
	rollouts byClass[rollout]

	expectedLabel, expectedClipped string

	first       sighting
	expected    sightings
	others      sightings // of any version but the expected
	unversioned byClass[sightings]
	// unnamedBefore says that what now names a version used to name none.
	unnamedBefore bool

	gaveUp bool

	polls        class // stands for the class of polls
	pollProblem  string
	polledChange time.Duration // when a poll last saw a change, until the requests pass that time
}

func newVersionChecker(r *run) *versionChecker {
	return &versionChecker{
		run:             r,
		polls:           class{index: pollClass},
		expectedLabel:   safetext.Label(r.Criteria.ExpectVersion),
		expectedClipped: safetext.Clip(r.Criteria.ExpectVersion, 200),
		log:             versionLog{byName: map[string]*version{}},
		streaks:         streaks{absences: map[string]int64{}},
	}
}

func (c *versionChecker) request(r *request) {
	switch {
	case c.Load.VersionURL != "":
		// The requests around a change that a poll saw belong to that change.
		if c.polledChange > 0 && r.ended() >= c.polledChange {
			r.showsChange = true
		}
		if r.due >= c.polledChange {
			c.polledChange = 0
		}
	case r.version != "":
		s := sighting{r.version, r.due, r.ended(), r.class, r.conn == history.NewConn, r}
		r.showsChange = c.see(s) || r.showsChange
	case r.outcome == history.OK:
		c.unversioned.of(r.class).add(r.due)
		c.followRollout(sighting{due: r.due, answered: r.ended(), class: r.class})
		// If the old version named none, this may be an answer of the old version.
		if c.unnamedBefore && c.log.classes.of(r.class).latest != "" {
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
	// Polls come in order of their answers, so a slow one may be due before the last.
	due := max(time.Duration(poll.Due), c.log.seen.last)
	if poll.Version != "" {
		if c.see(sighting{version: poll.Version, due: due, answered: m.At, class: &c.polls, onNewConn: true}) {
			c.polledChange = m.At
		}
		return
	}
	c.pollProblem = poll.Problem
	c.streaks.current.blind.add(due)
	if c.log.seen.count == 0 {
		c.unversioned.of(&c.polls).add(due)
	}
}

func (c *versionChecker) see(s sighting) (changed bool) {
	name := s.version
	isExpected := c.isExpected(name)
	if isExpected {
		name = c.Criteria.ExpectVersion
		c.expected.add(s.due)
	} else {
		c.others.add(s.due)
	}
	if c.log.seen.count == 0 {
		c.first = s
		c.unnamedBefore = c.unversioned.of(s.class).count > 0 && (!c.hasDeploy() || c.deployBegun(s.answered))
	}
	c.streaks.add(name, s, isExpected)
	c.followRollout(s)
	return c.log.add(s, isExpected)
}

// isExpected allows for a long version having been cut to a label. Logs of
// version 1 hold only its beginning.
func (c *versionChecker) isExpected(name string) bool {
	return sameVersion(name, c.expectedLabel) || name == c.expectedClipped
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
	if c.log.changes.since(end - c.window()) {
		w.reason = findingf("still_changing",
			"versions were still changing at the end, so the rollout may be unfinished; see --expect-version")
	}
	return w
}

func (c *versionChecker) judge(s *result.Summary, j *judgement) {
	end := time.Duration(s.Duration)
	c.log.fill(s)
	c.log.tell(s, j)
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
		if c.log.seen.since(from) && c.Load.VersionURL == "" && c.unversionedSince(from) {
			j.addWarning(findingf("some_without_version",
				"some responses at the end named no version, so an old one could hide among them"))
		}
	case c.endedEarly():
	case c.log.seen.count == 0 && cmp.Or(c.Load.VersionURL, c.Load.VersionSource) != "":
		j.addMissingEvidence(c.noVersion())
	case c.Criteria.JudgesDeploy():
		c.judgeRollout(end, j)
	}
}

func (c *versionChecker) unversionedSince(t time.Duration) bool {
	for _, class := range c.tally.classes.all {
		if c.unversioned.of(class).since(t) {
			return true
		}
	}
	return false
}
