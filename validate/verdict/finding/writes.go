package finding

import (
	"cmp"
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// What keeps a gate on writes from passing.
const (
	CopiesUncounted Fixed = "no verify has a count, so a second copy could not be seen"
	ExtraReadBacks  Fixed = "the history holds more read-backs than writes"
)

// WritesLost is acknowledged writes that were gone when they were read back.
type WritesLost struct {
	Lost, Of int64
	Over     time.Duration // from the first of them to the last
	// Newest says that the last acknowledged write of a class is among them.
	Newest bool
	// NeverFound are the classes of which no write at all was found.
	NeverFound []string
}

func (f WritesLost) String() string {
	text := fmt.Sprintf("%s of %s got lost", count(f.Lost), plural(f.Of, "acknowledged write"))
	switch {
	case len(f.NeverFound) > 0:
		return text + "; no write of " + human.List(f.NeverFound) + " was found at all, so its verify may be wrong"
	case f.Lost > 1:
		return text + ", all made within " + span(f.Over)
	default:
		return text
	}
}

// Next implements Actionable.
func (f WritesLost) Next() string {
	if len(f.NeverFound) > 0 {
		return "Check the verify with --once. If writes take time to appear, give it a within."
	}
	if f.Newest {
		return "The newest writes are among them: if writes take time to appear, give the verify a longer within."
	}
	return "Store a write for good before answering, and flush queues on SIGTERM."
}

// WritesDuplicated is writes of which the service holds several copies.
type WritesDuplicated struct{ Duplicated, Of int64 }

func (f WritesDuplicated) String() string {
	text := fmt.Sprintf("%s of %s got stored more than once", count(f.Duplicated), plural(f.Of, "write"))
	if f.Duplicated > 0 {
		text += ": each was sent once, so something retried it"
	}
	return text
}

// Next implements Actionable.
func (WritesDuplicated) Next() string {
	return "Keep the proxy from retrying writes, or make them idempotent by their id."
}

// WritesRecovered is writes that failed for the client and were stored all the same.
type WritesRecovered struct{ Writes int64 }

func (f WritesRecovered) String() string {
	return plural(f.Writes, "write") + " failed for the client yet got stored, so trying again would make a second copy"
}

// WritesUnknown is writes that could not be read back.
type WritesUnknown struct {
	Writes  int64
	Problem string // of the first
}

func (f WritesUnknown) String() string {
	return plural(f.Writes, "write") + " could not be read back: " + cmp.Or(f.Problem, "the run ended first")
}

// NoneAcknowledged is a class of writes that left nothing to lose.
type NoneAcknowledged struct{ Class string }

func (f NoneAcknowledged) String() string { return "no write of " + f.Class + " was acknowledged" }

// WritesKept is said when every acknowledged write was found.
type WritesKept struct{ Writes int64 }

func (f WritesKept) String() string {
	return "every acknowledged write was read back (" + count(f.Writes) + ")"
}

// DuplicatesUnseen is a class whose read-backs do not count copies.
type DuplicatesUnseen struct{ Class string }

func (f DuplicatesUnseen) String() string {
	return "whether a write of " + f.Class + " was stored twice: its verify has no count"
}

// Flag implements Unchecked.
func (DuplicatesUnseen) Flag() string { return "" }
