package finding

import (
	"fmt"
	"time"
)

// Findings about stability that never vary.
const (
	StabilityUnverified Fixed = "stability is unverified: without instance ids a crash loop can hide; " +
		"see --instance-header"
	SomeAnonymous  Fixed = "some responses at the end had no instance id, so a restart could hide among them"
	SlowerToTheEnd Fixed = "no error at the end, but requests stayed slower than before"
	EndUnverified  Fixed = "stability is unverified"
)

// NoInstanceIDs is a header or a field that was named as the instance's id, and did not come.
type NoInstanceIDs struct{ Source string }

func (f NoInstanceIDs) String() string {
	return f.Source + " found no instance id at the end, so restarts cannot be seen"
}

// NewInstances is the first answer of an instance that the run did not begin with.
type NewInstances struct {
	Count     int64
	LastAfter time.Duration
	CrashLoop bool
}

func (f NewInstances) String() string {
	switch {
	case f.CrashLoop:
		return fmt.Sprintf("a crash loop: %s new instances answered, the last %s later", count(f.Count), span(f.LastAfter))
	case f.Count == 1:
		return "a new instance answered"
	case f.LastAfter > 0:
		return fmt.Sprintf("%s new instances answered, the last %s later", count(f.Count), span(f.LastAfter))
	default:
		return count(f.Count) + " new instances answered"
	}
}

// LateRestart is a new instance near the run's end.
type LateRestart struct{ BeforeEnd time.Duration }

func (f LateRestart) String() string {
	return "a new instance appeared " + span(f.BeforeEnd) + " before the end"
}

// LateFailure is a failed request near the run's end.
type LateFailure struct{ BeforeEnd time.Duration }

func (f LateFailure) String() string {
	return "a request failed " + span(f.BeforeEnd) + " before the end"
}

// NeverSettled is a run that gave up waiting. Because may be nil.
type NeverSettled struct{ Because Finding }

func (f NeverSettled) String() string {
	if f.Because == nil {
		return "it never settled"
	}
	return "it never settled: " + f.Because.String()
}

// TooShort is a run that was shorter than the quiet it had to show.
type TooShort struct{ Lasted time.Duration }

func (f TooShort) String() string { return "the run lasted only " + span(f.Lasted) }

// NoRequestLately says that the run's last stretch was quiet for lack of load.
type NoRequestLately struct{ For time.Duration }

func (f NoRequestLately) String() string { return "no request was sent in the last " + span(f.For) }

// Quiet is a last stretch without trouble.
type Quiet struct {
	For             time.Duration
	RestartsVisible bool
}

func (f Quiet) String() string {
	if f.RestartsVisible {
		return "no error, stall or new instance in the last " + span(f.For)
	}
	return "no error or stall in the last " + span(f.For)
}

// Stable is the story's last line, for a quiet end.
type Stable struct{ For time.Duration }

func (f Stable) String() string { return "stable for " + span(f.For) }

// Unstable is the story's last line, for an end that was not quiet.
type Unstable struct {
	For    time.Duration
	GaveUp bool
}

func (f Unstable) String() string {
	if f.GaveUp {
		return "gave up waiting for " + span(f.For) + " of quiet"
	}
	return "not stable in the last " + span(f.For)
}

// LateInstance is an instance that was first seen near the run's end, and may or
// may not be new.
type LateInstance struct{ BeforeEnd time.Duration }

func (f LateInstance) String() string {
	return "an instance first answered " + span(f.BeforeEnd) + " before the end, and so few new connections cannot " +
		"tell a restart " +
		"from a replica that had not been reached yet: raise --rps"
}

// LateHold is a stall near the run's end.
type LateHold struct{ Longest, BeforeEnd time.Duration }

func (f LateHold) String() string {
	until := "the end"
	if f.BeforeEnd > 0 {
		until = span(f.BeforeEnd) + " before the end"
	}
	return fmt.Sprintf("a stall held requests for up to %s until %s, and that is no quiet", span(f.Longest), until)
}

// CrashLoop is a series of instances that each answered for a short while.
type CrashLoop struct {
	Restarts int64
	Life     time.Duration // the mean
}

func (f CrashLoop) String() string {
	return fmt.Sprintf("a crash loop: %s, each answering for about %s", plural(f.Restarts, "new instance"), span(f.Life))
}

// LateSlowFailure is a request that waited into the run's last stretch, and failed.
type LateSlowFailure struct {
	Waited    time.Duration
	BeforeEnd time.Duration // negative if it failed after the load had ended
}

func (f LateSlowFailure) String() string {
	if f.BeforeEnd <= 0 {
		return "a request was still held at the end, and failed after " + span(f.Waited)
	}
	return fmt.Sprintf("a request was held for %s, and failed %s before the end", span(f.Waited), span(f.BeforeEnd))
}
