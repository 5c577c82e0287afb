package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Findingf returns a finding whose text is formatted by human.Sprintf.
func Findingf(kind result.Kind, format string, args ...any) *result.Finding {
	return &result.Finding{Kind: kind, Text: human.Sprintf(format, args...)}
}

// Findings that several checkers share.
var (
	EndedTooEarly = Findingf("ended_early", "the run ended too early to tell")
	NoneEnded     = Findingf("none_ended", "no request was seen to its end")
)

// ClassesNotSent names the classes that had no request after an event, or else none at all.
func ClassesNotSent(classes []string, after string) *result.Finding {
	names, when := "class "+classes[0]+" was", "never sent"
	if len(classes) > 1 {
		names = "classes " + human.Abridge(classes, 3) + " were"
	}
	if after != "" {
		when = "not sent after " + after
	}
	return Findingf("class_not_sent", "%v %v: raise --dur or --rps", names, when)
}

// Judgement is all that the checkers conclude. The zero value is a pass that says nothing.
type Judgement struct {
	// Checks are the checkers' own conditions, which are listed after the gates.
	Checks   []Condition
	Findings []result.Finding
	// Suggestions are further things to check, which are worth saying only of a pass.
	Suggestions []result.Finding
	Events      []result.Event
}

// AddCheck adds a condition of the checker's own.
func (j *Judgement) AddCheck(c Condition) { j.Checks = append(j.Checks, c) }

// AddMissingEvidence makes the run inconclusive, unless it fails.
func (j *Judgement) AddMissingEvidence(f *result.Finding) { j.addFinding(result.LevelInconclusive, f) }

// AddWarning is for what is neither harm nor missing evidence.
func (j *Judgement) AddWarning(f *result.Finding) { j.addFinding(result.LevelWarning, f) }

// AddCaveat says how finely the run looked.
func (j *Judgement) AddCaveat(f *result.Finding) { j.addFinding(result.LevelCaveat, f) }

// AddProved says what the run showed to be so.
func (j *Judgement) AddProved(f *result.Finding) { j.addFinding(result.LevelProved, f) }

// AddUnchecked says what the run did not look at, and which flag would, if any.
func (j *Judgement) AddUnchecked(kind result.Kind, what, flag string) {
	j.addFinding(result.LevelUnchecked, &result.Finding{Kind: kind, Text: what, Next: flag})
}

// AddSuggestion is like AddUnchecked, but only a run that passes says it.
func (j *Judgement) AddSuggestion(kind result.Kind, what, flag string) {
	j.Suggestions = append(j.Suggestions, result.Finding{
		Kind: kind, Level: result.LevelUnchecked, Text: what, Next: flag,
	})
}

func (j *Judgement) addFinding(level result.Level, f *result.Finding) {
	if found := f.At(level); !slices.Contains(j.Findings, found) {
		j.Findings = append(j.Findings, found)
	}
}

// AddEvent adds a line to the story, formatted by human.Sprintf.
func (j *Judgement) AddEvent(at time.Duration, kind result.EventKind, format string, args ...any) {
	j.Events = append(j.Events, result.Event{At: result.Millis(at), Kind: kind, Text: human.Sprintf(format, args...)})
}

// AddHarm adds a line about something that harmed users. For an instant, until is zero.
func (j *Judgement) AddHarm(at, until time.Duration, kind result.EventKind, text string) {
	j.Events = append(j.Events, result.Event{
		At: result.Millis(at), End: result.Millis(until), Kind: kind, Text: text, Harm: true,
	})
}

// Condition is a named condition and how it went.
type Condition struct {
	Name           string
	Implied        bool // nobody asked for it
	Verdict        result.Verdict
	Finding        *result.Finding // never nil
	Value          *float64        // of a gate
	LimitsFailures bool            // it is a gate that limits failed requests
	// IsSymptom says that any other failure is likely to be its cause, and is then told in its place.
	IsSymptom bool
	// Headline, if the check fails, says what happened better than any gate can.
	Headline *result.Finding
}

// Measurement is the value of a metric.
type Measurement struct {
	Value int64 // a count, or nanoseconds
	Total int64 // what a percentage is taken of

	Unknown *result.Finding // why there is no value, if there is none
	Doubt   *result.Finding // why the value may be too low, if it may
	Finding *result.Finding // replaces the sentence that the metric's row makes
	// Headline, if its gate fails, says what happened better than failed requests do.
	Headline *result.Finding
}

// Wait is a reason for the load to go on. The zero value is no reason.
type Wait struct {
	Reason *result.Finding
	// Trouble says that the service itself is not at rest, so that giving up
	// fails the run. Otherwise the run only lacks evidence.
	Trouble bool
}

// MaxEventsPerKind is how many events of one kind the story has. One more line counts the rest.
const MaxEventsPerKind = 3

// MostSevere splits items, which are in order of time, into the few that the story has
// and the rest. Both stay in order of time.
func MostSevere[T any](items []T, weight func(T) int64) (top, rest []T) {
	if len(items) <= MaxEventsPerKind+1 {
		return items, nil
	}
	ranks := make([]int, len(items))
	for i := range ranks {
		ranks[i] = i
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(weight(items[b]), weight(items[a])) })
	for i, item := range items {
		if slices.Contains(ranks[:MaxEventsPerKind], i) {
			top = append(top, item)
		} else {
			rest = append(rest, item)
		}
	}
	return top, rest
}
