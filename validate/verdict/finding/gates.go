package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
)

// Why a gate had nothing to measure.
const (
	NotMeasured   Fixed = "nothing in this run measures it"
	NoneEnded     Fixed = "no request was seen to its end"
	OnlyWarmup    Fixed = "no request was sent after the warm-up"
	EndedTooEarly Fixed = "the run ended too early to tell"
)

// NoSuchClass is the class of a gate that no request has.
type NoSuchClass struct{ Class string }

func (f NoSuchClass) String() string { return "no request has the class " + f.Class }

// Measured is the value that a gate was held against.
type Measured struct {
	Gate  gate.Gate
	Value int64 // a count, or nanoseconds
	Total int64 // how many there were to count, or to time
}

func (f Measured) String() string {
	g := f.Gate
	switch {
	case g.IsTime && g.Phrase == "":
		return fmt.Sprintf("%s was %s over %s", g.Name, span(time.Duration(f.Value)), plural(f.Total, "request"))
	case g.IsTime:
		return g.Phrase + " " + span(time.Duration(f.Value))
	case f.Total < f.Value || f.Total == 0:
		return plural(f.Value, g.Noun) + " " + g.Phrase
	}
	text := fmt.Sprintf("%s of %s %s", count(f.Value), plural(f.Total, g.Noun), g.Phrase)
	if g.Percent && f.Value > 0 {
		text += " (" + human.Percent(float64(f.Value)/float64(f.Total)) + ")"
	}
	return text
}

// Doubted is a measurement that may be too low.
type Doubted struct{ Measured, Doubt Finding }

func (f Doubted) String() string { return f.Measured.String() + ", but " + f.Doubt.String() }

// WithoutSetUp is a latency that leaves out the set-up of the connections that
// the run opened of its own accord.
type WithoutSetUp struct {
	Metric   string
	Value    time.Duration
	Requests int64
}

func (f WithoutSetUp) String() string {
	return fmt.Sprintf("%s was %s over %s, without the set-up of new connections",
		f.Metric, span(f.Value), plural(f.Requests, "request"))
}
