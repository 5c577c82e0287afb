package deploy

import (
	"cmp"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// A version is alone once it has answered this many times in a row, and
	// absenceFactor times longer than another has stayed away and come back.
	enoughAnswers = 20
	absenceFactor = 8
	// A run that opens new connections needs this many of the answers on them,
	// since a balancer may tie each old connection to one replica.
	enoughOnNewConns = 5
	// If more answers than this name no version, a whole replica may be among them.
	maxUnversionedShare = 0.05
	// Answers have stopped naming a version once this many of their usual gaps have passed.
	silentGaps = 5
	// A version is not proved to be alone if more of the traffic than this could have been another's.
	maxMissableShare = 1.0 / 3
)

const versionBarelySeen result.Kind = "version_barely_seen"

const findTheOldReplica = "Find the replica that still runs it. " +
	"If the rollout was only slow, use a deploy command that waits for it."

// versionCheck is a check on the version, and whether more time could change it.
type versionCheck struct {
	check.Condition
	final bool
}

// checks judges what was asked of the version, as if the run ended at end.
func (c *versionChecker) checks(end time.Duration) (checks []versionCheck) {
	if name := c.Criteria.ExpectVersion; name != "" {
		checks = append(checks, c.checkExpected(end))
		checks[0].Name = "expect-version " + name
	}
	if c.Criteria.ExpectChange {
		checks = append(checks, c.checkChanged(end))
		checks[len(checks)-1].Name = "expect-change"
	}
	return checks
}

func passed(f *result.Finding) versionCheck {
	return versionCheck{Condition: check.Condition{Verdict: result.Pass, Finding: f}}
}

func failed(f *result.Finding) versionCheck {
	return versionCheck{Condition: check.Condition{Verdict: result.Fail, Finding: f}}
}

// unproven is for a doubt that more time may remove.
func unproven(f *result.Finding) versionCheck {
	return versionCheck{Condition: check.Condition{Verdict: result.Inconclusive, Finding: f}}
}

// unprovable is for a doubt that no more time would remove.
func unprovable(found *result.Finding) versionCheck {
	return versionCheck{Condition: check.Condition{Verdict: result.Inconclusive, Finding: found}, final: true}
}

func (c *versionChecker) checkExpected(end time.Duration) versionCheck {
	expected := c.Criteria.ExpectVersion
	other := c.streaks.lastOther(expected)
	if cached := c.cachedPolls(end); cached != nil && other.seen.Since(end-c.window()) {
		return unproven(cached)
	}
	if r, state := c.troubledRollout(end); state == rolledBack && c.Versions.IsExpected(r.next.name) {
		return failed(r.finding(state))
	}
	if c.expected.Count == 0 && other.seen.Since(end-c.window()) {
		return failed(check.Findingf("version_never_came",
			"%v never answered; %v did to the end", expected, other.version).
			WithNext("Check that the deploy really loads new code, " +
				"and that the version is spelled as the service spells it."))
	}
	alone := c.checkAlone(expected, end)
	if alone.Verdict != result.Pass {
		isWitness := func(own *timeline.ClassVersions) bool { return c.Versions.IsExpected(own.Latest) }
		return c.unlessClassesDisagree(alone, end, isWitness)
	}
	if c.HasDeploy() && c.beganOnExpectedAlone() {
		return unprovable(check.Findingf("version_was_there",
			"%v answered before the deploy too, so this shows nothing", expected).
			WithNext("Expect the version that the deploy brings, or use --expect-change."))
	}
	return alone
}

// cachedPolls speaks if only a cache has answered the polls lately, so that they say nothing of the service.
func (c *versionChecker) cachedPolls(end time.Duration) *result.Finding {
	if c.pollCache == "" || c.uncachedPolls.Since(end-c.window()) {
		return nil
	}
	return check.Findingf("version_cached", "a cache answered %v (%v), so the version that it names may be an old one",
		c.Load.VersionURL, c.pollCache).
		WithNext("Keep that path out of the cache, or give the app's own address in --version-url.")
}

// before is the time up to which an answer shows what ran before the deploy.
func (c *versionChecker) before() time.Duration {
	if c.Deploy == nil {
		return c.Started.First
	}
	return max(c.Started.First, time.Duration(c.Deploy.Start))
}

// beganOnExpectedAlone holds a deploy that begins at once to the run's first second.
func (c *versionChecker) beganOnExpectedAlone() bool {
	otherAtStart := c.others.Count > 0 && c.others.First < max(c.before(), time.Second)
	return !otherAtStart && !c.unnamedBefore && c.expected.First <= c.before()
}

func (c *versionChecker) checkChanged(end time.Duration) versionCheck {
	last := c.streaks.current.version
	outcome := c.checkAlone(last, end)
	switch {
	case c.Versions.Seen.Count == 0:
	case c.Versions.Changes.Count == 0 && c.unnamedBefore:
	case c.Versions.Changes.Count == 0 && c.HasDeploy() && c.first.Due > max(c.before(), time.Second):
		return unproven(check.Findingf("no_version_before",
			"no version was seen before the deploy, so no change can be shown; see --version-url"))
	case !c.Versions.Seen.Since(end-c.window()) && (c.Versions.Changes.Count == 0 || c.beganWith(last)):
		outcome = unproven(lastSeen(last, end-c.Versions.Seen.Last))
	case c.Versions.Changes.Count == 0 && c.cachedPolls(end) != nil:
		return unproven(c.cachedPolls(end))
	case c.Versions.Changes.Count == 0:
		return failed(check.Findingf("version_never_changed",
			"the version never changed: %v answered throughout", last).
			WithNext("Check that the deploy really loads new code: a reload may only restart the old."))
	case outcome.Verdict != result.Fail && c.beganWith(last):
		outcome = failed(check.Findingf("version_is_old", "the run ended on %v, which it also began with", last).
			WithNext("Look in the deploy's output for a rollback."))
	}
	if outcome.Verdict == result.Pass {
		return outcome
	}
	return c.unlessClassesDisagree(outcome, end, func(own *timeline.ClassVersions) bool {
		return own.LastChange.Count > 0
	})
}

// beganWith reports whether a version was the first to answer, or answered
// before the deploy.
func (c *versionChecker) beganWith(name string) bool {
	for _, v := range c.Versions.List {
		wasFirst := v.Rank == 0 && !c.unnamedBefore
		beforeDeploy := c.Deploy != nil && !c.DeployBegun(v.FirstAnswer)
		if timeline.SameVersion(v.Name, name) && (wasFirst || beforeDeploy) {
			return true
		}
	}
	return false
}

// checkAlone judges whether the run has shown that only one version is left.
func (c *versionChecker) checkAlone(name string, end time.Duration) versionCheck {
	other, clean := c.streaks.lastOther(name), c.streaks.current
	needed := max(enoughAnswers, absenceFactor*c.streaks.absences[name])
	neededOnNew := int64(enoughOnNewConns)
	lately := end - max(c.window(), silentGaps*clean.usualGap())
	if c.VersionFromStreams() {
		// A stream answers once and then stays, so all of them are enough.
		needed = min(needed, c.streamsHeld())
		neededOnNew, lately = 0, 0
	}
	switch {
	case c.Versions.Seen.Count == 0:
		return unproven(c.noVersion())
	case other.seen.Since(end - c.window()):
		return failed(check.Findingf("version_lingered", "%v still answered %v before the end",
			other.version, max(0, end-other.seen.Last)).WithNext(findTheOldReplica))
	case clean.version != name:
		return unproven(lastSeen(other.version, end-other.seen.Last))
	case clean.seen.Count < needed:
		return unproven(fewAnswers(clean, needed, c.streaks.absences[name]))
	case !clean.seen.Since(lately):
		return unproven(check.Findingf("no_version_lately",
			"no response named a version in the last %v", end-clean.seen.Last))
	case clean.unversionedShare(end-c.window()) > maxUnversionedShare:
		return unproven(check.Findingf("many_without_version",
			"%v of the last %v answers named no version, and may not have been from %v%v",
			clean.unversioned.Count, clean.seen.Count+clean.unversioned.Count, name, c.pollDetail()))
	case c.Load.Conn == history.Auto && clean.onNewConns < neededOnNew:
		return unproven(check.Findingf("few_new_connections", "%v answered on only %v, and %v are needed: %v",
			name, human.Plural(clean.onNewConns, "new connection"), enoughOnNewConns, getMoreAnswers))
	}
	if unsent := c.ClassesUnsentSince(other.seen.Last); other.seen.Count > 0 && len(unsent) > 0 {
		return unproven(check.ClassesNotSent(unsent, other.version+" had gone"))
	}
	share, traffic := missable(clean.onNewConns), "traffic"
	if clean.onNewConns < neededOnNew {
		share, traffic = missable(clean.seen.Count), "these connections' traffic"
	}
	share = min(1, share+clean.unversionedShare(end-c.window()))
	if share > maxMissableShare {
		return passed(check.Findingf(versionBarelySeen,
			"that every replica has %v: %v of it could miss another version on %v of %v",
			name, human.Plural(min(clean.seen.Count, cmp.Or(clean.onNewConns, clean.seen.Count)), "sighting"),
			human.Percent(share), traffic))
	}
	return passed(check.Findingf("version_alone",
		"only %v answered the last %v times; another version on under %v of %v could have been missed",
		name, clean.seen.Count, human.Percent(share), traffic))
}

const getMoreAnswers = "run for longer, or poll with --version-url"

func fewAnswers(latest streak, needed, absence int64) *result.Finding {
	var because string
	if needed > enoughAnswers {
		because = human.Sprintf(", since another version once came back after %v", absence)
	}
	return check.Findingf("few_answers", "%v answered only the last %v, and %v are needed%v: %v",
		latest.version, human.Plural(latest.seen.Count, "time"), needed, because, getMoreAnswers)
}

func lastSeen(version string, beforeEnd time.Duration) *result.Finding {
	return check.Findingf("version_last_seen", "the last version seen was %v, %v before the end; see --version-url",
		version, beforeEnd)
}

func (c *versionChecker) noVersion() *result.Finding {
	if c.Load.VersionURL == "" {
		return check.Findingf("no_version",
			"no response named a version; see --version-url, --version-regex and --version-header")
	}
	return check.Findingf("no_version", "%v never named a version%v", c.Load.VersionURL, c.pollDetail())
}

// pollDetail ends a sentence with what was wrong with the latest poll that failed, if one did.
func (c *versionChecker) pollDetail() string {
	if c.pollProblem == "" {
		return ""
	}
	return ": " + c.pollProblem
}

// missable is the largest share of traffic that so many answers could all have missed, but for a
// chance of missAlpha.
func missable(answers int64) float64 {
	const missAlpha = 0.001
	return 1 - math.Pow(missAlpha, 1/float64(answers))
}

// unlessClassesDisagree replaces a verdict whose only obstacle is a class that
// never showed any version of the witnesses, the classes that show the deploy.
// Such a class holds some other kind of version, as a document's own, or comes
// from another service.
func (c *versionChecker) unlessClassesDisagree(
	v versionCheck, end time.Duration, isWitness func(*timeline.ClassVersions) bool,
) versionCheck {
	var witnesses, others []*timeline.Class
	var witnessed timeline.ClassVersions
	for _, class := range c.Classes.Listed() {
		switch own := c.Versions.Classes.Of(class); {
		case own.Latest == "" || c.Load.VersionURL != "":
		case !isWitness(own):
			others = append(others, class)
		case own.LastChange.Since(end - c.window()):
			return v
		default:
			witnesses = append(witnesses, class)
			witnessed.Shown.Or(&witnessed.Shown, &own.Shown)
		}
	}
	if len(witnesses) == 0 || len(others) == 0 {
		return v
	}
	for _, class := range others {
		if !c.Versions.Classes.Of(class).Disjoint(&witnessed) {
			return v
		}
	}
	a, b := witnesses[0], others[0]
	return unprovable(check.Findingf("classes_disagree",
		"the classes disagreed from the start (%v says %v, %v says %v), "+
			"so one may not hold the service's version: name its source with --version-url",
		a.Name, c.Versions.Classes.Of(a).Latest, b.Name, c.Versions.Classes.Of(b).Latest))
}

// streamsHeld is how many streams this history holds open, at least.
func (c *versionChecker) streamsHeld() (count int64) {
	for _, target := range c.Load.Streams {
		count += int64(target.Count / max(1, c.Shard.Count))
	}
	return max(1, count)
}
