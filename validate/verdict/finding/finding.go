// Package finding holds what checkers find, as typed values, and is the one
// place where a finding becomes a sentence. No code reads a sentence back.
//
// A sentence may quote the server, so whoever shows it must escape it.
package finding

import (
	"fmt"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Finding is one thing that a checker has to say. String gives its sentence,
// without a capital or a full stop.
type Finding interface{ String() string }

// Fixed is a finding whose sentence never varies.
type Fixed string

func (f Fixed) String() string { return string(f) }

// Quoted is text that the history itself holds, such as a warning of the engine.
type Quoted string

func (q Quoted) String() string { return string(q) }

// Unchecked is a finding about something that the run did not look at.
type Unchecked interface {
	Finding
	// Flag is what to add to the command line in order to check it, if anything.
	Flag() string
}

// Skipped is an Unchecked whose sentence never varies.
type Skipped struct{ What, With string }

func (s Skipped) String() string { return s.What }

// Flag implements Unchecked.
func (s Skipped) Flag() string { return s.With }

// More stands for the findings of one kind that the story has no room for.
type More struct {
	Count int
	Kind  string // in the plural
}

func (m More) String() string {
	return fmt.Sprintf("the first of %s more %s", human.Count(m.Count), m.Kind)
}

// Short names, since nearly every sentence has a number in it.
var (
	span   = human.Duration
	count  = human.Count[int64]
	plural = human.Plural[int64]
)
