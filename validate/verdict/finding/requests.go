package finding

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// NoneSent is a run without a single request.
const NoneSent Fixed = "no request was sent"

// Unsent counts the requests that the target was never asked.
type Unsent struct{ Requests, Of int64 }

func (f Unsent) String() string {
	return fmt.Sprintf("%s of %s went unsent, so the load was lighter than asked",
		count(f.Requests), plural(f.Of, "request"))
}

// CheckImpossible is a check that could not read some bodies.
type CheckImpossible struct {
	Check     history.Checks
	Responses int64
}

func (f CheckImpossible) String() string {
	what := f.Check.String()
	if f.Check == history.CheckExpect {
		what = "your expectations"
	}
	return fmt.Sprintf("%s could not be checked in %s: "+
		"the body was over %d MiB, in an unknown coding, or one of too many at once",
		what, plural(f.Responses, "response"), validate.MaxBody>>20)
}

// Next implements Actionable.
func (f CheckImpossible) Next() string {
	const lighter = "Ask for smaller responses, or lower --rps."
	if f.Check&(history.CheckExpect|history.CheckID|history.CheckVersion) != 0 {
		return lighter
	}
	return lighter + " To do without that check, give --skip " + f.Check.String() + "."
}

// TooManyClasses says that classes past a limit are reported under one name.
type TooManyClasses struct {
	Limit int
	Rest  string
}

func (f TooManyClasses) String() string {
	return fmt.Sprintf("there are over %d classes; the rest are reported together as %s", f.Limit, f.Rest)
}

// Lookalikes are two classes that may be one, spelled in two ways.
type Lookalikes struct{ A, B string }

func (f Lookalikes) String() string {
	return fmt.Sprintf("the classes %+q and %+q look alike, but are judged apart", f.A, f.B)
}

// StartedLate says that a good part of the latency was spent on our side.
type StartedLate struct {
	Percentile string
	Lag        time.Duration
}

func (f StartedLate) String() string {
	return fmt.Sprintf("requests started late (lag %s %s), which latency includes: this machine was busy, "+
		"or slow responses held all of --concurrency", f.Percentile, span(f.Lag))
}

// WidestGap is the longest time between two requests.
type WidestGap struct{ Gap time.Duration }

func (f WidestGap) String() string {
	return "an outage shorter than " + span(f.Gap) + " could fall between two requests"
}

// ErrorBound is the highest share of errors that fits what the run saw.
type ErrorBound struct{ Share float64 }

func (f ErrorBound) String() string {
	return "the true error rate could be up to " + human.Percent(f.Share) + " (95% confidence)"
}

// FewSamples is a class whose high percentiles are no more than its maximum.
type FewSamples struct {
	Class   string // empty if the run has only one
	Samples int64
}

func (f FewSamples) String() string {
	thin := "p90 and above are"
	switch {
	case f.Samples >= 100:
		thin = "p99.9 is"
	case f.Samples >= 10:
		thin = "p99 and p99.9 are"
	}
	if f.Class == "" {
		return fmt.Sprintf("with %s, %s just the slowest", plural(f.Samples, "sample"), thin)
	}
	return fmt.Sprintf("%s has %s, so its %s just the slowest", f.Class, plural(f.Samples, "sample"), thin)
}

// Unframed counts the responses that ran until their connection closed.
type Unframed struct{ Responses int64 }

func (f Unframed) String() string {
	return plural(f.Responses, "response") + " declared no end, so a cut one would look whole"
}

// ClassesNotSent names the classes that the run never tried.
type ClassesNotSent struct {
	Classes []string
	After   string // what they were not sent after; empty if they never were
}

func (f ClassesNotSent) String() string {
	names := "class " + f.Classes[0] + " was"
	if len(f.Classes) > 1 {
		names = "classes " + human.Abridge(f.Classes, 3) + " were"
	}
	if f.After == "" {
		return names + " never sent: raise --dur or --rps"
	}
	return names + " not sent after " + f.After + ": raise --dur or --rps"
}

// OwnLag is the part of a percentile of latency that passed before requests were sent.
type OwnLag struct {
	Percentile   string
	Lag, Latency time.Duration
}

func (f OwnLag) String() string {
	return fmt.Sprintf("our own lag (%s %s) is a large part of the latency (%[1]s %[3]s)",
		f.Percentile, span(f.Lag), span(f.Latency))
}
