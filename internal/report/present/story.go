package present

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Clock writes an instant of the run: from the deploy's start, with a sign, if
// there was one, and otherwise from the run's.
func Clock(s *verdict.Summary, at verdict.Millis) string {
	if s.Deploy == nil {
		return fmt.Sprintf("%.2f s", time.Duration(at).Seconds())
	}
	return fmt.Sprintf("%+.2f s", time.Duration(at-s.Deploy.Start).Seconds())
}

// ClockNote says what Clock counts from.
func ClockNote(s *verdict.Summary) string {
	if s.Deploy == nil {
		return "times count from the run's start"
	}
	if len(s.Story) > 0 && s.Story[0].At < s.Deploy.Start {
		return "times count from the deploy's start to when a request was due"
	}
	return "times count from the deploy's start, " + s.Deploy.Start.String() + " into the run"
}

// Moment is a line of the story.
type Moment struct {
	When string
	Cell
}

// Story returns what happened, in order. To keep to the limit it leaves out
// notes, the last first, but never a finding.
func Story(s *verdict.Summary, limit int) []Moment {
	var story []Moment
	left := 0
	for _, event := range slices.Backward(s.Story) {
		if event.Kind == verdict.EventNote && len(s.Story) > limit && len(s.Story)-left >= limit {
			left++
			continue
		}
		story = append(story, Moment{Clock(s, event.At), Cell{event.Text, eventTone(event.Kind)}})
	}
	slices.Reverse(story)
	if left > 0 {
		story = append(story, Moment{"", Cell{"and " + human.Plural(left, "more note") + " (see --json)", Quiet}})
	}
	return story
}

func eventTone(kind verdict.EventKind) Tone {
	switch kind {
	case verdict.EventOutage:
		return Bad
	case verdict.EventStall, verdict.EventRetry:
		return Warn
	default:
		return Plain
	}
}

// Failure is a group of failed requests in words.
type Failure struct {
	Title   Cell   // "2 transport stale_conn on reused connections"
	Example string // when the first was due, and which it was
	Detail  string // what was expected of it and what came
	Advice  string // empty if an earlier group has the same
}

// Failures returns the groups of failures, most frequent first.
func Failures(s *verdict.Summary) []Failure {
	var failures []Failure
	advised := map[string]bool{}
	for _, f := range failureGroups(s.Failures) {
		shown := Failure{
			Title:   Cell{human.Count(f.Count) + " " + Kind(f.Outcome, f.Reason, f.Status) + f.carriers(), Bad},
			Example: fmt.Sprintf("first at %s, %s, id %s", Clock(s, f.First.Due), f.First.Class, f.First.ID),
			Detail:  f.First.Detail,
		}
		if f.Outcome == validate.Unsent {
			shown.Title.Tone = Warn
		}
		if !advised[f.Advice] {
			shown.Advice, advised[f.Advice] = f.Advice, true
		}
		failures = append(failures, shown)
	}
	return failures
}

type failureGroup struct {
	verdict.Failure
	onReused, onNew int64
}

// failureGroups joins the groups of one status, to which the kind of connection
// makes no difference.
func failureGroups(failures []verdict.Failure) []failureGroup {
	var groups []failureGroup
	for _, f := range failures {
		i := slices.IndexFunc(groups, func(g failureGroup) bool {
			return f.Outcome == validate.HTTP && g.Outcome == f.Outcome && g.Status == f.Status
		})
		if i < 0 {
			i, groups = len(groups), append(groups, failureGroup{Failure: f})
		} else if groups[i].Count += f.Count; f.First.Due < groups[i].First.Due {
			groups[i].First = f.First
		}
		if f.Reused != nil && *f.Reused {
			groups[i].onReused += f.Count
		} else if f.Reused != nil {
			groups[i].onNew += f.Count
		}
	}
	slices.SortStableFunc(groups, func(a, b failureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

// Kind names a way to fail: "http 502", "transport refused".
func Kind(outcome validate.Outcome, reason validate.Reason, status int) string {
	switch {
	case outcome == validate.HTTP && status != 0:
		return fmt.Sprintf("http %d", status)
	case reason == "":
		return outcome.String()
	default:
		return outcome.String() + " " + string(reason)
	}
}

func (g failureGroup) carriers() string {
	kind := "new"
	switch g.Count {
	case g.onNew:
	case g.onReused:
		kind = "reused"
	default:
		if g.onNew+g.onReused == 0 {
			return ""
		}
		return fmt.Sprintf(" (%s on reused connections, %s on new)", human.Count(g.onReused), human.Count(g.onNew))
	}
	if g.Count == 1 {
		return " on a " + kind + " connection"
	}
	return " on " + kind + " connections"
}

// Stalls returns the stalls, less those that the story tells as suspected retries.
func Stalls(s *verdict.Summary) []verdict.Stall {
	return slices.DeleteFunc(slices.Clone(s.Stalls), func(stall verdict.Stall) bool {
		told := slices.ContainsFunc(s.Story, func(e verdict.Event) bool { return e.Kind == verdict.EventStall && e.At == stall.Start })
		return !told && slices.ContainsFunc(s.Retries.Bursts, func(b verdict.RetryBurst) bool { return b.At >= stall.Start && b.At-b.Usual <= stall.End })
	})
}

// LongestStall returns the one of Stalls that held a request longest.
func LongestStall(s *verdict.Summary) (verdict.Stall, bool) {
	stalls := Stalls(s)
	if len(stalls) == 0 {
		return verdict.Stall{}, false
	}
	return slices.MaxFunc(stalls, func(a, b verdict.Stall) int { return cmp.Compare(a.Longest, b.Longest) }), true
}

// Extent returns the stretch of time that a timeline covers. The summary must
// have an Overview, whose last bin may reach past the run's end.
func Extent(s *verdict.Summary) (begin, end time.Duration) {
	last := s.Overview[len(s.Overview)-1]
	return s.Overview[0].Start, min(last.Start+last.Width, max(time.Duration(s.Duration), last.Start+time.Millisecond))
}

// DeployOutput returns the last lines of a deploy command that did not succeed.
func DeployOutput(s *verdict.Summary, limit int) []string {
	if d := s.Deploy; d != nil && (d.TimedOut || d.ExitCode == nil || *d.ExitCode != 0) {
		return Tail(d.Output, limit)
	}
	return nil
}
