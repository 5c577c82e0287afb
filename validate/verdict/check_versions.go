package verdict

import (
	"cmp"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// A version is alone once it has answered this many times in a row, and
	// absenceFactor times longer than another has stayed away and come back.
	enoughSightings = 20
	absenceFactor   = 8
	// A run that opens new connections needs this many of the sightings on them,
	// since a balancer may tie each old connection to one replica.
	enoughOnNewConns = 5
)

// versionChecker follows which versions answer, and judges --expect-version and
// --expect-change.
type versionChecker struct {
	noChecks
	*run
	log     versionLog
	streaks streaks

	expectedLabel, expectedClipped string

	first       sighting
	expected    sightings
	firstOther  sightings // of any version but the expected
	unversioned byClass[sightings]
	// unnamedBefore says that what now names a version used to name none.
	unnamedBefore bool

	polls        class // stands for the class of polls
	pollProblem  string
	polledChange time.Duration // when a poll last saw a change, until the requests pass that time
}

func newVersionChecker(r *run) *versionChecker {
	return &versionChecker{
		run:             r,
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
	case r.outcome == validate.OK:
		c.unversioned.of(r.class).add(r.due)
	}
}

func (c *versionChecker) mark(m *history.Mark) {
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
		c.firstOther.add(s.due)
	}
	if c.log.seen.count == 0 {
		c.first = s
		c.unnamedBefore = c.unversioned.of(s.class).count > 0 && (!c.hasDeploy() || c.deployBegun(s.answered))
	}
	c.streaks.add(name, s, isExpected)
	return c.log.add(s, isExpected)
}

// isExpected allows for a long version having been cut to a label. Logs of
// version 1 hold only its beginning.
func (c *versionChecker) isExpected(name string) bool {
	return sameVersion(name, c.expectedLabel) || name == c.expectedClipped
}

// window is the last stretch of the run, in which no other version may answer.
func (c *versionChecker) window() time.Duration { return cmp.Or(c.Criteria.StableFor, time.Second) }

// verdictOn is a check on the version, and whether more time could change it.
type verdictOn struct {
	check
	final bool
}

// checks judges what was asked of the version, as if the run ended at end.
func (c *versionChecker) checks(end time.Duration) (checks []verdictOn) {
	if name := c.Criteria.ExpectVersion; name != "" {
		checks = append(checks, c.checkExpected(end))
		checks[0].name = "expect-version " + name
	}
	if c.Criteria.ExpectChange {
		checks = append(checks, c.checkChanged(end))
		checks[len(checks)-1].name = "expect-change"
	}
	return checks
}

func verdictOf(result Result, found finding.Finding) verdictOn {
	return verdictOn{check: check{result: result, found: found}}
}

// cannotTell is for a doubt that no more time would remove.
func cannotTell(found finding.Finding) verdictOn {
	return verdictOn{check: check{result: Inconclusive, found: found}, final: true}
}

func (c *versionChecker) checkExpected(end time.Duration) verdictOn {
	expected := c.Criteria.ExpectVersion
	other := c.streaks.lastOther(expected)
	if c.expected.count == 0 && other.seen.since(end-c.window()) {
		return verdictOf(Fail, finding.VersionNeverCame{Expected: expected, Other: other.version})
	}
	alone := c.checkAlone(expected, end)
	if alone.result != Pass {
		isWitness := func(own *classVersions) bool { return c.isExpected(own.latest) }
		return c.unlessClassesDisagree(alone, end, isWitness)
	}
	if c.hasDeploy() && c.beganOnExpectedAlone() {
		return cannotTell(finding.VersionWasThere{Version: expected})
	}
	return alone
}

// before is the time up to which a sighting shows what ran before the deploy.
func (c *versionChecker) before() time.Duration {
	if c.deploy == nil {
		return c.started.first
	}
	return max(c.started.first, time.Duration(c.deploy.Start))
}

// beganOnExpectedAlone holds a deploy that begins at once to the run's first second.
func (c *versionChecker) beganOnExpectedAlone() bool {
	otherAtStart := c.firstOther.count > 0 && c.firstOther.first < max(c.before(), time.Second)
	return !otherAtStart && !c.unnamedBefore && c.expected.first <= c.before()
}

func (c *versionChecker) checkChanged(end time.Duration) verdictOn {
	last := c.streaks.current.version
	result := c.checkAlone(last, end)
	switch {
	case c.log.seen.count == 0:
	case c.log.changes.count == 0 && c.unnamedBefore:
	case c.log.changes.count == 0 && c.hasDeploy() && c.first.due > max(c.before(), time.Second):
		return verdictOf(Inconclusive, finding.NoVersionBefore)
	case !c.log.seen.since(end-c.window()) && (c.log.changes.count == 0 || c.beganWith(last)):
		result = verdictOf(Inconclusive, finding.VersionLastSeen{Version: last, BeforeEnd: end - c.log.seen.last})
	case c.log.changes.count == 0:
		return verdictOf(Fail, finding.VersionNeverChanged{Version: last})
	case result.result != Fail && c.beganWith(last):
		result = verdictOf(Fail, finding.VersionIsOld{Version: last})
	}
	if result.result == Pass {
		return result
	}
	return c.unlessClassesDisagree(result, end, func(own *classVersions) bool { return own.lastChange.count > 0 })
}

// beganWith reports whether a version was the first to answer, or answered
// before the deploy.
func (c *versionChecker) beganWith(name string) bool {
	for _, v := range c.log.list {
		if sameVersion(v.name, name) && (v.rank == 0 && !c.unnamedBefore || c.deploy != nil && !c.deployBegun(v.firstAnswer)) {
			return true
		}
	}
	return false
}

// checkAlone judges whether the run has shown that only one version is left.
func (c *versionChecker) checkAlone(name string, end time.Duration) verdictOn {
	other, clean := c.streaks.lastOther(name), c.streaks.current
	needed := max(enoughSightings, absenceFactor*c.streaks.absences[name])
	switch {
	case c.log.seen.count == 0:
		return verdictOf(Inconclusive, finding.NoVersionNamed{URL: c.Load.VersionURL, Problem: c.pollProblem})
	case other.seen.since(end - c.window()):
		return verdictOf(Fail, finding.VersionLingered{Version: other.version, BeforeEnd: max(0, end-other.seen.last)})
	case clean.version != name:
		return verdictOf(Inconclusive, finding.VersionLastSeen{Version: other.version, BeforeEnd: end - other.seen.last})
	case clean.seen.count < needed:
		return verdictOf(Inconclusive, finding.FewSightings{
			Version: name, Seen: clean.seen.count, Needed: needed, Absence: c.streaks.absences[name],
		})
	case !clean.seen.since(end - max(c.window(), 5*clean.usualGap())):
		return verdictOf(Inconclusive, finding.NoVersionLately{For: end - clean.seen.last})
	case c.Load.Conn == history.Auto && clean.onNewConns < enoughOnNewConns:
		return verdictOf(Inconclusive, finding.FewOnNewConns{Version: name, Seen: clean.onNewConns, Needed: enoughOnNewConns})
	}
	if unsent := c.classesUnsentSince(other.seen.last); other.seen.count > 0 && len(unsent) > 0 {
		return verdictOf(Inconclusive, finding.ClassesNotSent{Classes: unsent, After: other.version + " had gone"})
	}
	alone := finding.VersionAlone{Version: name, Seen: clean.seen.count, Missable: missable(clean.onNewConns)}
	if clean.onNewConns < enoughOnNewConns {
		alone.Missable, alone.OldConnsOnly = missable(clean.seen.count), true
	}
	return verdictOf(Pass, alone)
}

// missable is the largest share of traffic that so many sightings would miss
// once in a thousand runs.
func missable(sightings int64) float64 { return 1 - math.Pow(0.001, 1/float64(sightings)) }

// unlessClassesDisagree replaces a verdict whose only obstacle is a class that
// never showed any version of the witnesses, the classes that show the deploy.
// Such a class holds some other kind of version, as a document's own, or comes
// from another service.
func (c *versionChecker) unlessClassesDisagree(v verdictOn, end time.Duration, isWitness func(*classVersions) bool) verdictOn {
	var witnesses, others []*class
	var witnessed classVersions
	for _, class := range c.tally.classes.listed() {
		switch own := c.log.classes.of(class); {
		case own.latest == "" || c.Load.VersionURL != "":
		case !isWitness(own):
			others = append(others, class)
		case own.lastChange.since(end - c.window()):
			return v
		default:
			witnesses = append(witnesses, class)
			witnessed.shown.Or(&witnessed.shown, &own.shown)
		}
	}
	if len(witnesses) == 0 || len(others) == 0 {
		return v
	}
	for _, class := range others {
		if !c.log.classes.of(class).disjoint(&witnessed) {
			return v
		}
	}
	a, b := witnesses[0], others[0]
	return cannotTell(finding.ClassesDisagree{
		ClassA: a.name, VersionA: c.log.classes.of(a).latest,
		ClassB: b.name, VersionB: c.log.classes.of(b).latest,
	})
}

func (c *versionChecker) waitsFor(end time.Duration) (w wait) {
	checks := c.checks(end)
	for _, v := range checks {
		if v.result == Fail {
			return wait{reason: v.found, trouble: true}
		}
		if v.result != Pass && !v.final {
			w.reason = v.found
		}
	}
	// Nothing was asked of the version, but a rollout that shows is waited for.
	if len(checks) == 0 && c.log.changes.since(end-c.window()) {
		w.reason = finding.StillChanging
	}
	return w
}

func (c *versionChecker) judge(s *Summary) (j judgement) {
	end := time.Duration(s.Duration)
	c.log.fill(s)
	c.log.tell(s, &j)
	for _, v := range c.checks(end) {
		if c.endedEarly() {
			v.result, v.found = Inconclusive, finding.EndedTooEarly
		}
		j.checks = append(j.checks, v.check)
		if v.result == Pass {
			j.proved = append(j.proved, v.found)
		}
	}
	switch from := end - c.window(); {
	case len(j.checks) > 0:
		if c.log.seen.since(from) && c.Load.VersionURL == "" && c.unversionedSince(from) {
			j.warn(finding.SomeUnversioned)
		}
	case c.deploy != nil && c.log.changes.since(from) && !c.endedEarly():
		j.warn(finding.StillChanging)
	}
	return j
}

func (c *versionChecker) unversionedSince(t time.Duration) bool {
	for _, class := range c.tally.classes.all {
		if c.unversioned.of(class).since(t) {
			return true
		}
	}
	return false
}
