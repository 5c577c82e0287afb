package verdict

import (
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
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

const findTheOldReplica = "Find the replica that still runs it. " +
	"If the rollout was only slow, use a deploy command that waits for it."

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

func passed(f *result.Finding) versionCheck {
	return versionCheck{check: check{result: result.Pass, found: f}}
}

func failed(f *result.Finding) versionCheck {
	return versionCheck{check: check{result: result.Fail, found: f}}
}

// unproven is for a doubt that more time may remove.
func unproven(f *result.Finding) versionCheck {
	return versionCheck{check: check{result: result.Inconclusive, found: f}}
}

// cannotTell is for a doubt that no more time would remove.
func cannotTell(found *result.Finding) versionCheck {
	return versionCheck{check: check{result: result.Inconclusive, found: found}, final: true}
}

func (c *versionChecker) checkExpected(end time.Duration) versionCheck {
	expected := c.Criteria.ExpectVersion
	other := c.streaks.lastOther(expected)
	if c.expected.count == 0 && other.seen.since(end-c.window()) {
		return failed(findingf("version_never_came", "%v never answered; %v did to the end", expected, other.version).
			WithNext("Check that the deploy really loads new code, and that the version is spelled as the service spells it."))
	}
	alone := c.checkAlone(expected, end)
	if alone.result != result.Pass {
		isWitness := func(own *classVersions) bool { return c.versions.isExpected(own.latest) }
		return c.unlessClassesDisagree(alone, end, isWitness)
	}
	if c.hasDeploy() && c.beganOnExpectedAlone() {
		return cannotTell(findingf("version_was_there", "%v answered before the deploy too, so this shows nothing", expected).
			WithNext("Expect the version that the deploy brings, or use --expect-change."))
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
	case c.versions.seen.count == 0:
	case c.versions.changes.count == 0 && c.unnamedBefore:
	case c.versions.changes.count == 0 && c.hasDeploy() && c.first.due > max(c.before(), time.Second):
		return unproven(findingf("no_version_before",
			"no version was seen before the deploy, so no change can be shown; see --version-url"))
	case !c.versions.seen.since(end-c.window()) && (c.versions.changes.count == 0 || c.beganWith(last)):
		outcome = unproven(lastSeen(last, end-c.versions.seen.last))
	case c.versions.changes.count == 0:
		return failed(findingf("version_never_changed", "the version never changed: %v answered throughout", last).
			WithNext("Check that the deploy really loads new code: a reload may only restart the old."))
	case outcome.result != result.Fail && c.beganWith(last):
		outcome = failed(findingf("version_is_old", "the run ended on %v, which it also began with", last).
			WithNext("Look in the deploy's output for a rollback."))
	}
	if outcome.result == result.Pass {
		return outcome
	}
	return c.unlessClassesDisagree(outcome, end, func(own *classVersions) bool { return own.lastChange.count > 0 })
}

// beganWith reports whether a version was the first to answer, or answered
// before the deploy.
func (c *versionChecker) beganWith(name string) bool {
	for _, v := range c.versions.list {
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
	if c.versionFromStreams() {
		// A stream is sighted once and then stays, so all of them are enough.
		needed = min(needed, c.streamsHeld())
		neededOnNew, lately = 0, 0
	}
	switch {
	case c.versions.seen.count == 0:
		return unproven(c.noVersion())
	case other.seen.since(end - c.window()):
		return failed(findingf("version_lingered", "%v still answered %v before the end",
			other.version, max(0, end-other.seen.last)).WithNext(findTheOldReplica))
	case clean.version != name:
		return unproven(lastSeen(other.version, end-other.seen.last))
	case clean.seen.count < needed:
		return unproven(fewAnswers(clean, needed, c.streaks.absences[name]))
	case !clean.seen.since(lately):
		return unproven(findingf("no_version_lately", "no response named a version in the last %v", end-clean.seen.last))
	case clean.blindShare(end-c.window()) > maxBlindShare:
		return unproven(findingf("many_without_version",
			"%v of the last %v answers named no version, and may not have been from %v%v",
			clean.blind.count, clean.seen.count+clean.blind.count, name, c.pollDetail()))
	case c.Load.Conn == history.Auto && clean.onNewConns < neededOnNew:
		return unproven(findingf("few_new_connections", "%v answered on only %v, and %v are needed: %v",
			name, human.Plural(clean.onNewConns, "new connection"), enoughOnNewConns, getMoreAnswers))
	}
	if unsent := c.classesUnsentSince(other.seen.last); other.seen.count > 0 && len(unsent) > 0 {
		return unproven(classesNotSent(unsent, other.version+" had gone"))
	}
	share, traffic := missable(clean.onNewConns), "traffic"
	if clean.onNewConns < neededOnNew {
		share, traffic = missable(clean.seen.count), "these connections' traffic"
	}
	share = min(1, share+clean.blindShare(end-c.window()))
	return passed(findingf("version_alone",
		"only %v answered the last %v times; another version on under %v of %v could have been missed",
		name, clean.seen.count, human.Percent(share), traffic))
}

const getMoreAnswers = "run for longer, or poll with --version-url"

func fewAnswers(latest streak, needed, absence int64) *result.Finding {
	var because string
	if needed > enoughSightings {
		because = human.Sprintf(", since another version once came back after %v", absence)
	}
	return findingf("few_answers", "%v answered only the last %v, and %v are needed%v: %v",
		latest.version, human.Plural(latest.seen.count, "time"), needed, because, getMoreAnswers)
}

func lastSeen(version string, beforeEnd time.Duration) *result.Finding {
	return findingf("version_last_seen", "the last version seen was %v, %v before the end; see --version-url",
		version, beforeEnd)
}

func (c *versionChecker) noVersion() *result.Finding {
	if c.Load.VersionURL == "" {
		return findingf("no_version", "no response named a version; see --version-url, --version-regex and --version-header")
	}
	return findingf("no_version", "%v never named a version%v", c.Load.VersionURL, c.pollDetail())
}

// pollDetail ends a sentence with what was wrong with the latest poll that failed, if one did.
func (c *versionChecker) pollDetail() string {
	if c.pollProblem == "" {
		return ""
	}
	return ": " + c.pollProblem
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
	for _, class := range c.classes.listed() {
		switch own := c.versions.classes.of(class); {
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
		if !c.versions.classes.of(class).disjoint(&witnessed) {
			return v
		}
	}
	a, b := witnesses[0], others[0]
	return cannotTell(findingf("classes_disagree", "the classes disagreed from the start (%v says %v, %v says %v), "+
		"so one may not hold the service's version: name its source with --version-url",
		a.name, c.versions.classes.of(a).latest, b.name, c.versions.classes.of(b).latest))
}

// streamsHeld is how many streams this history holds open, at least.
func (c *versionChecker) streamsHeld() (count int64) {
	for _, target := range c.Load.Streams {
		count += int64(target.Count / max(1, c.Shard.Count))
	}
	return max(1, count)
}
