package finding

import (
	"cmp"
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Findings about versions that never vary.
const (
	NoVersionBefore Fixed = "no version was seen before the deploy, so no change can be shown; see --version-url"
	StillChanging   Fixed = "versions were still changing at the end, so the rollout may be unfinished; " +
		"see --expect-version"
	SomeUnversioned Fixed = "some responses at the end named no version, so an old one could hide among them"
)

// VersionChanged is the first answer of a version that took over from another.
type VersionChanged struct {
	From, To string
	Overlap  time.Duration
}

func (f VersionChanged) String() string {
	text := f.From + " → " + f.To
	if f.Overlap > 0 {
		text += "; both answered for " + span(f.Overlap)
	}
	return text
}

// MoreVersions stands for the versions that the story has no room for.
type MoreVersions struct{ Versions int64 }

func (f MoreVersions) String() string {
	return "the first of " + count(f.Versions) + " or more further versions"
}

// VersionCameBack is the moment at which a version that had gone answered again.
type VersionCameBack struct {
	Version string
	Away    time.Duration
}

func (f VersionCameBack) String() string {
	return f.Version + " came back after " + span(f.Away) + " away"
}

// Rollback warns of a version that came back.
type Rollback struct {
	Version  string
	At       time.Duration
	DeployAt *time.Duration // nil without a deploy
}

func (f Rollback) String() string {
	when := span(f.At) + " into the run"
	if f.DeployAt != nil && f.At > *f.DeployAt {
		when = span(f.At-*f.DeployAt) + " after the deploy began"
	}
	return fmt.Sprintf("the old version %s came back %s: a rollback, or a replica that was left behind", f.Version, when)
}

// RolledBack is a run that ended on the version that it began with, after another had answered.
type RolledBack struct {
	Old, New string
	Answered time.Duration // how long the new one did
}

func (f RolledBack) String() string {
	return fmt.Sprintf("rolled back: %s answered for %s, and the run ended on %s",
		f.New, span(f.Answered), oldVersion(f.Old))
}

// RolloutUnfinished is a run that ended with the old version and a new one both answering.
type RolloutUnfinished struct {
	Old, New string
	TooShort bool // the run did not wait as long as a rollout may take
}

func (f RolloutUnfinished) String() string {
	return fmt.Sprintf("unfinished: %s and %s both still answered at the end", oldVersion(f.Old), f.New)
}

func oldVersion(name string) string { return cmp.Or(name, "the old version") }

// VersionUnchanged is the one version that answered before and after a deploy.
type VersionUnchanged struct{ Version string }

func (f VersionUnchanged) String() string {
	return f.Version + " answered throughout, so the deploy may have done nothing; see --expect-version"
}

// TooManyVersions says that versions past a limit are not listed.
type TooManyVersions struct{ Limit int }

func (f TooManyVersions) String() string {
	return fmt.Sprintf("over %d versions answered, and only the first are listed: is that header or field a version?",
		f.Limit)
}

// VersionNeverCame is an expected version that never answered.
type VersionNeverCame struct{ Expected, Other string }

func (f VersionNeverCame) String() string {
	return fmt.Sprintf("%s never answered; %s did to the end", f.Expected, f.Other)
}

// VersionLingered is another version than the expected, near the run's end.
type VersionLingered struct {
	Version   string
	BeforeEnd time.Duration
}

func (f VersionLingered) String() string {
	return fmt.Sprintf("%s still answered %s before the end", f.Version, span(f.BeforeEnd))
}

// NoVersionLately says that responses stopped naming a version.
type NoVersionLately struct{ For time.Duration }

func (f NoVersionLately) String() string {
	return "no response named a version in the last " + span(f.For)
}

// VersionWasThere is an expected version that the run began on.
type VersionWasThere struct{ Version string }

func (f VersionWasThere) String() string {
	return f.Version + " answered before the deploy too, so this shows nothing"
}

// VersionAlone is the one version on which the run ended.
type VersionAlone struct {
	Version string
	Seen    int64
	// Missable is the largest share of traffic that another version could have
	// had without being seen, with 99.9% confidence.
	Missable     float64
	OldConnsOnly bool // hardly any sighting was on a new connection
}

func (f VersionAlone) String() string {
	traffic := "traffic"
	if f.OldConnsOnly {
		traffic = "these connections' traffic"
	}
	return fmt.Sprintf("only %s answered the last %s times; another version on under %s of %s could have been missed",
		f.Version, count(f.Seen), human.Percent(f.Missable), traffic)
}

// NoVersionNamed is a run in which no version was seen at all.
type NoVersionNamed struct {
	URL     string // that was polled, if one was
	Problem string // of the last poll
}

func (f NoVersionNamed) String() string {
	switch {
	case f.URL == "":
		return "no response named a version; see --version-url, --version-regex and --version-header"
	case f.Problem == "":
		return f.URL + " never named a version"
	default:
		return f.URL + " never named a version: " + f.Problem
	}
}

// VersionLastSeen is another version than the expected, after which none answered.
type VersionLastSeen struct {
	Version   string
	BeforeEnd time.Duration
}

func (f VersionLastSeen) String() string {
	return fmt.Sprintf("the last version seen was %s, %s before the end; see --version-url", f.Version, span(f.BeforeEnd))
}

// FewSightings is a version that has not been alone for long enough.
type FewSightings struct {
	Version      string
	Seen, Needed int64
	Absence      int64 // the most sightings for which another stayed away and came back
}

func (f FewSightings) String() string {
	text := fmt.Sprintf("%s answered only the last %s, and %s are needed",
		f.Version, plural(f.Seen, "time"), count(f.Needed))
	if f.Needed > 20 {
		text += fmt.Sprintf(", since another version once came back after %s", count(f.Absence))
	}
	return text + ": run for longer, or poll with --version-url"
}

// FewOnNewConns is a version that was seen almost only on old connections.
type FewOnNewConns struct {
	Version      string
	Seen, Needed int64
}

func (f FewOnNewConns) String() string {
	return fmt.Sprintf("%s answered on only %s, and %s are needed: run for longer, or poll with --version-url",
		f.Version, plural(f.Seen, "new connection"), count(f.Needed))
}

// ClassesDisagree names two classes that never showed the same version.
type ClassesDisagree struct{ ClassA, VersionA, ClassB, VersionB string }

func (f ClassesDisagree) String() string {
	return fmt.Sprintf("the classes disagreed from the start (%s says %s, %s says %s), so one may not hold the "+
		"service's "+
		"version: name its source with --version-url", f.ClassA, f.VersionA, f.ClassB, f.VersionB)
}

// VersionNeverChanged is the one version of a run that expected a change.
type VersionNeverChanged struct{ Version string }

func (f VersionNeverChanged) String() string {
	return "the version never changed: " + f.Version + " answered throughout"
}

// VersionIsOld is the last version of a run that expected a change.
type VersionIsOld struct{ Version string }

func (f VersionIsOld) String() string {
	return "the run ended on " + f.Version + ", which it also began with"
}

// FailsMore is a version with clearly more errors than the one before.
type FailsMore struct {
	Version, Than string
	Share, Was    float64
}

func (f FailsMore) String() string {
	return fmt.Sprintf("%s clearly fails more than %s: %s against %s",
		f.Version, f.Than, human.Percent(f.Share), human.Percent(f.Was))
}

// Slower is a version that is clearly slower than the one before.
type Slower struct {
	Version, Than string
	Median, Was   time.Duration
}

func (f Slower) String() string {
	return fmt.Sprintf("%s is clearly slower than %s: p50 %s against %s", f.Version, f.Than, span(f.Median), span(f.Was))
}

// ManyUnnamed is a version among whose sightings stood many answers without one.
type ManyUnnamed struct {
	Version        string
	Named, Unnamed int64
	Problem        string // of the last poll that failed, if they were polls
}

func (f ManyUnnamed) String() string {
	text := fmt.Sprintf("%s of the last %s answers named no version, and may not have been from %s",
		count(f.Unnamed), count(f.Named+f.Unnamed), f.Version)
	if f.Problem != "" {
		text += ": " + f.Problem
	}
	return text
}
