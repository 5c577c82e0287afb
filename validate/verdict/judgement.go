package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// findingf returns a finding whose text is formatted by human.Sprintf.
func findingf(kind result.Kind, format string, args ...any) *result.Finding {
	return &result.Finding{Kind: kind, Text: human.Sprintf(format, args...)}
}

// Findings that several checkers share.
var (
	endedTooEarly = findingf("ended_early", "the run ended too early to tell")
	noneEnded     = findingf("none_ended", "no request was seen to its end")
)

// classesNotSent names the classes that had no request after an event, or else none at all.
func classesNotSent(classes []string, after string) *result.Finding {
	names, when := "class "+classes[0]+" was", "never sent"
	if len(classes) > 1 {
		names = "classes " + human.Abridge(classes, 3) + " were"
	}
	if after != "" {
		when = "not sent after " + after
	}
	return findingf("class_not_sent", "%v %v: raise --dur or --rps", names, when)
}

// judgement is all that the checkers conclude. The zero value is a pass that says nothing.
type judgement struct {
	// checks are the checkers' own conditions, which are listed after the gates.
	checks   []check
	findings []result.Finding
	// suggestions are further things to check, which are worth saying only of a pass.
	suggestions []result.Finding
	events      []result.Event
}

// addCheck adds a condition of the checker's own.
func (j *judgement) addCheck(c check) { j.checks = append(j.checks, c) }

// addMissingEvidence makes the run inconclusive, unless it fails.
func (j *judgement) addMissingEvidence(f *result.Finding) { j.addFinding(result.LevelInconclusive, f) }

// addWarning is for what is neither harm nor missing evidence.
func (j *judgement) addWarning(f *result.Finding) { j.addFinding(result.LevelWarning, f) }

// addCaveat says how finely the run looked.
func (j *judgement) addCaveat(f *result.Finding) { j.addFinding(result.LevelCaveat, f) }

// addProved says what the run showed to be so.
func (j *judgement) addProved(f *result.Finding) { j.addFinding(result.LevelProved, f) }

// addUnchecked says what the run did not look at, and which flag would, if any.
func (j *judgement) addUnchecked(kind result.Kind, what, flag string) {
	j.addFinding(result.LevelUnchecked, &result.Finding{Kind: kind, Text: what, Next: flag})
}

// addSuggestion is like addUnchecked, but only a run that passes says it.
func (j *judgement) addSuggestion(kind result.Kind, what, flag string) {
	j.suggestions = append(j.suggestions, result.Finding{Kind: kind, Level: result.LevelUnchecked, Text: what, Next: flag})
}

func (j *judgement) addFinding(level result.Level, f *result.Finding) {
	if found := f.At(level); !slices.Contains(j.findings, found) {
		j.findings = append(j.findings, found)
	}
}

// addEvent adds a line to the story, formatted by human.Sprintf.
func (j *judgement) addEvent(at time.Duration, kind result.EventKind, format string, args ...any) {
	j.events = append(j.events, result.Event{At: result.Millis(at), Kind: kind, Text: human.Sprintf(format, args...)})
}

// addHarm adds a line about something that harmed users. For an instant, until is zero.
func (j *judgement) addHarm(at, until time.Duration, kind result.EventKind, text string) {
	j.events = append(j.events, result.Event{
		At: result.Millis(at), End: result.Millis(until), Kind: kind, Text: text, Harm: true,
	})
}

// check is a named condition and how it went.
type check struct {
	name       string
	implied    bool // nobody asked for it
	result     result.Verdict
	found      *result.Finding
	value      *float64 // of a gate
	onFailures bool     // it is a gate that limits failed requests
	// headline, if the check fails, says what happened better than any gate can.
	headline *result.Finding
}

// measurement is the value of a metric.
type measurement struct {
	value int64 // a count, or nanoseconds
	total int64 // what a percentage is taken of

	unknown *result.Finding // why there is no value, if there is none
	doubt   *result.Finding // why the value may be too low, if it may
	found   *result.Finding // replaces the sentence that the metric's row makes
	// headline, if its gate fails, says what happened better than failed requests do.
	headline *result.Finding
}

// wait is a reason for the load to go on. The zero value is no reason.
type wait struct {
	reason *result.Finding
	// trouble says that the service itself is not at rest, so that giving up
	// fails the run. Otherwise the run only lacks evidence.
	trouble bool
}

// toldOfEach is how many events of one kind the story has. One more line counts the rest.
const toldOfEach = 3

// gravest splits items, which are in order of time, into the few that the story has
// and the rest. Both stay in order of time.
func gravest[T any](items []T, weight func(T) int64) (top, rest []T) {
	if len(items) <= toldOfEach+1 {
		return items, nil
	}
	ranks := make([]int, len(items))
	for i := range ranks {
		ranks[i] = i
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(weight(items[b]), weight(items[a])) })
	for i, item := range items {
		if slices.Contains(ranks[:toldOfEach], i) {
			top = append(top, item)
		} else {
			rest = append(rest, item)
		}
	}
	return top, rest
}
