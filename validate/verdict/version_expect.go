package verdict

import (
	"math"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// A version is alone once it has answered this many times in a row, and
	// absenceFactor times longer than another has stayed away and come back.
	enoughSightings = 20
	absenceFactor   = 8
	// A run that opens new connections needs this many of the sightings on them,
	// since a balancer may tie each old connection to one replica.
	enoughOnNewConns = 5
	// If more answers than this name no version, a whole replica may be among them.
	maxBlindShare = 0.05
)

// versionCheck is a check on the version, and whether more time could change it.
type versionCheck struct {
	check
	final bool
}

// checks judges what was asked of the version, as if the run ended at end.
func (c *versionChecker) checks(end time.Duration) (checks []versionCheck) {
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

func checked(outcome result.Verdict, found finding.Finding) versionCheck {
	return versionCheck{check: check{result: outcome, found: found}}
}

// cannotTell is for a doubt that no more time would remove.
func cannotTell(found finding.Finding) versionCheck {
	return versionCheck{check: check{result: result.Inconclusive, found: found}, final: true}
}

func (c *versionChecker) checkExpected(end time.Duration) versionCheck {
	expected := c.Criteria.ExpectVersion
	other := c.streaks.lastOther(expected)
	if c.expected.count == 0 && other.seen.since(end-c.window()) {
		return checked(result.Fail, finding.VersionNeverCame{Expected: expected, Other: other.version})
	}
	alone := c.checkAlone(expected, end)
	if alone.result != result.Pass {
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
	otherAtStart := c.others.count > 0 && c.others.first < max(c.before(), time.Second)
	return !otherAtStart && !c.unnamedBefore && c.expected.first <= c.before()
}

func (c *versionChecker) checkChanged(end time.Duration) versionCheck {
	last := c.streaks.current.version
	outcome := c.checkAlone(last, end)
	switch {
	case c.log.seen.count == 0:
	case c.log.changes.count == 0 && c.unnamedBefore:
	case c.log.changes.count == 0 && c.hasDeploy() && c.first.due > max(c.before(), time.Second):
		return checked(result.Inconclusive, finding.NoVersionBefore)
	case !c.log.seen.since(end-c.window()) && (c.log.changes.count == 0 || c.beganWith(last)):
		outcome = checked(result.Inconclusive, finding.VersionLastSeen{Version: last, BeforeEnd: end - c.log.seen.last})
	case c.log.changes.count == 0:
		return checked(result.Fail, finding.VersionNeverChanged{Version: last})
	case outcome.result != result.Fail && c.beganWith(last):
		outcome = checked(result.Fail, finding.VersionIsOld{Version: last})
	}
	if outcome.result == result.Pass {
		return outcome
	}
	return c.unlessClassesDisagree(outcome, end, func(own *classVersions) bool { return own.lastChange.count > 0 })
}

// beganWith reports whether a version was the first to answer, or answered
// before the deploy.
func (c *versionChecker) beganWith(name string) bool {
	for _, v := range c.log.list {
		wasFirst := v.rank == 0 && !c.unnamedBefore
		beforeDeploy := c.deploy != nil && !c.deployBegun(v.firstAnswer)
		if sameVersion(v.name, name) && (wasFirst || beforeDeploy) {
			return true
		}
	}
	return false
}

// checkAlone judges whether the run has shown that only one version is left.
func (c *versionChecker) checkAlone(name string, end time.Duration) versionCheck {
	other, clean := c.streaks.lastOther(name), c.streaks.current
	needed := max(enoughSightings, absenceFactor*c.streaks.absences[name])
	neededOnNew := int64(enoughOnNewConns)
	lately := end - max(c.window(), 5*clean.usualGap())
	if c.sightedByStreams() {
		// A stream is sighted once and then stays, so all of them are enough.
		needed = min(needed, c.streamsHeld())
		neededOnNew, lately = 0, 0
	}
	switch {
	case c.log.seen.count == 0:
		return checked(result.Inconclusive, finding.NoVersionNamed{URL: c.Load.VersionURL, Problem: c.pollProblem})
	case other.seen.since(end - c.window()):
		return checked(result.Fail, finding.VersionLingered{Version: other.version, BeforeEnd: max(0, end-other.seen.last)})
	case clean.version != name:
		return checked(result.Inconclusive, finding.VersionLastSeen{Version: other.version, BeforeEnd: end - other.seen.last})
	case clean.seen.count < needed:
		return checked(result.Inconclusive, finding.FewSightings{
			Version: name, Seen: clean.seen.count, Needed: needed, Absence: c.streaks.absences[name],
		})
	case !clean.seen.since(lately):
		return checked(result.Inconclusive, finding.NoVersionLately{For: end - clean.seen.last})
	case clean.blindShare(end-c.window()) > maxBlindShare:
		return checked(result.Inconclusive, finding.ManyUnnamed{
			Version: name, Named: clean.seen.count, Unnamed: clean.blind.count, Problem: c.pollProblem,
		})
	case c.Load.Conn == history.Auto && clean.onNewConns < neededOnNew:
		return checked(result.Inconclusive, finding.FewOnNewConns{Version: name, Seen: clean.onNewConns, Needed: enoughOnNewConns})
	}
	if unsent := c.classesUnsentSince(other.seen.last); other.seen.count > 0 && len(unsent) > 0 {
		return checked(result.Inconclusive, finding.ClassesNotSent{Classes: unsent, After: other.version + " had gone"})
	}
	alone := finding.VersionAlone{Version: name, Seen: clean.seen.count, Missable: missable(clean.onNewConns)}
	if clean.onNewConns < neededOnNew {
		alone.Missable, alone.OldConnsOnly = missable(clean.seen.count), true
	}
	alone.Missable = min(1, alone.Missable+clean.blindShare(end-c.window()))
	return checked(result.Pass, alone)
}

// streamsHeld is how many streams this history holds open, at least.
func (r *run) streamsHeld() (count int64) {
	for _, target := range r.Load.Streams {
		count += int64(target.Count / max(1, r.Shard.Count))
	}
	return max(1, count)
}

// missable is the largest share of traffic that so many sightings would miss
// once in a thousand runs.
func missable(sightings int64) float64 { return 1 - math.Pow(0.001, 1/float64(sightings)) }

// unlessClassesDisagree replaces a verdict whose only obstacle is a class that
// never showed any version of the witnesses, the classes that show the deploy.
// Such a class holds some other kind of version, as a document's own, or comes
// from another service.
func (c *versionChecker) unlessClassesDisagree(
	v versionCheck, end time.Duration, isWitness func(*classVersions) bool,
) versionCheck {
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
