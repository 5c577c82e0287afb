package present

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// DemoNotice stands beside the verdict of a run against the built-in backend.
const DemoNotice = "This was the built-in demo backend, not your service."

// Subject says what was loaded, and how hard.
func Subject(s *verdict.Summary) string {
	if s.Start.Load.Target == "" {
		return "saved requests over " + s.Duration.String()
	}
	load := s.Start.Load
	load.Duration = time.Duration(s.Duration)
	return Load(load)
}

// Load describes a load in a few words.
func Load(load history.Load) string {
	text := load.Target
	if load.Demo {
		text = "the built-in demo backend"
	}
	text += " at "
	if load.Shape != "" {
		text += "up to "
	}
	text += human.Number(load.RPS) + " rps"
	if load.Duration == 0 {
		return text
	}
	return text + " for " + human.Duration(load.Duration)
}

// Why returns the reasons for the verdict. For a pass it adds the harm that no
// gate asked about.
func Why(s *verdict.Summary) []string {
	if s.Verdict != verdict.Pass {
		return s.Why
	}
	requests := human.Plural(s.Counts.Scheduled, "request")
	why := []string{fmt.Sprintf("%s of %s ok, and every gate held", human.Count(s.Counts.OK), requests)}
	if errors := s.Counts.Errors(); errors > 0 {
		why[0] = fmt.Sprintf("every gate held; they tolerate the %s of %s that failed", human.Count(errors), requests)
	}
	if grade := Gravest(s.Retries); grade.Found > 0 {
		why = append(why, "but note the hidden retries: "+grade.Count.Text+" "+grade.Name)
	}
	if stall, ok := LongestStall(s); ok {
		why = append(why, fmt.Sprintf("but note the stall: %s took up to %s", human.Plural(stall.Held, "request"), stall.Longest))
	}
	return why
}

// Warnings returns the warnings, less the one that DemoNotice repeats.
func Warnings(s *verdict.Summary) []string {
	return slices.DeleteFunc(slices.Clone(s.Warnings), func(warning string) bool {
		return s.Start.Load.Demo && strings.Contains(warning, "demo backend")
	})
}

// Facts returns the run's counts, a line for each topic.
func Facts(s *verdict.Summary) []Fact {
	facts := []Fact{{"Requests", outcomes(s.Counts)}}
	if c := s.Connections; c.Opened+c.Reused > 0 {
		facts = append(facts, Fact{"Conns", connections(c)})
	}
	return append(facts, Fact{"Checked", checks(s)}, Fact{"Retries", retries(s.Retries)})
}

func outcomes(c verdict.Counts) []Cell {
	parts := []Cell{
		{Text: human.Count(c.Scheduled) + " scheduled"},
		Tally(c.OK, " ok", Good),
		Tally(c.HTTP, " http", Bad),
		Tally(c.Transport, " transport", Bad),
		Tally(c.Invalid, " invalid", Bad),
	}
	if c.Unsent > 0 {
		parts = append(parts, Tally(c.Unsent, " unsent", Warn))
	}
	return parts
}

// Tally writes a count that has its tone only if it is not zero.
func Tally(n int64, suffix string, tone Tone) Cell {
	if n == 0 {
		tone = Quiet
	}
	return Cell{human.Count(n) + suffix, tone}
}

func connections(c verdict.Connections) []Cell {
	parts := []Cell{
		{Text: human.Count(c.Opened) + " opened"},
		{Text: human.Plural(c.Reused, "request") + " on reused ones"},
	}
	if c.IdleCloses > 0 {
		parts = append(parts, Cell{Text: human.Count(c.IdleCloses) + " closed idle by the server"})
	}
	return parts
}

func checks(s *verdict.Summary) []Cell {
	const always = validate.CheckLength | validate.CheckID | validate.CheckVersion | validate.CheckJSON
	var parts []Cell
	var idle []string
	for check := range (^validate.Checks(0)).All() {
		switch covered, tooLarge := s.Checks[check], s.TooLarge[check]; {
		case tooLarge > 0:
			parts = append(parts, Cell{fmt.Sprintf("%s %s (%s too large)", check, human.Count(covered), human.Count(tooLarge)), Warn})
		case covered > 0:
			parts = append(parts, Cell{Text: check.String() + " " + human.Count(covered)})
		case check&always != 0:
			idle = append(idle, check.String())
		}
	}
	if len(parts) == 0 && s.Start.Load.Target == "" {
		return []Cell{{"not recorded", Quiet}}
	}
	if len(idle) > 0 {
		parts = append(parts, Cell{human.List(idle) + " never applied", Quiet})
	}
	return parts
}

// Classes returns the names of the run's classes in order.
func Classes(s *verdict.Summary) []string { return slices.Sorted(maps.Keys(s.Classes)) }
