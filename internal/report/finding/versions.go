package finding

import (
	"fmt"
	"time"
)

// Findings about responses without a version.
const (
	NoVersionNamed  Fixed = "no response named a version; see --version-header"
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
	Version string
	At      time.Duration
}

func (f Rollback) String() string {
	return fmt.Sprintf("the old version %s came back %s into the run: a rollback, or a replica that was left behind",
		f.Version, span(f.At))
}

// VersionUnchanged is the one version that answered before and after a deploy.
type VersionUnchanged struct{ Version string }

func (f VersionUnchanged) String() string {
	return f.Version + " answered throughout, so the deploy may have done nothing; see --expect-version"
}

// TooManyVersions says that versions past a limit are not listed.
type TooManyVersions struct{ Limit int }

func (f TooManyVersions) String() string {
	return fmt.Sprintf("over %d versions answered, and only the first are listed: is that header or field a version?", f.Limit)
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
	For     time.Duration
}

func (f VersionAlone) String() string {
	return fmt.Sprintf("only %s answered in the last %s", f.Version, span(f.For))
}
