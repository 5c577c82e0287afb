package present

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/human"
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

// Why returns the reasons for the verdict, for a pass too.
func Why(s *verdict.Summary) []string {
	switch counts := s.Counts; {
	case len(s.Why) > 0 || s.Verdict != verdict.Pass:
		return s.Why
	case counts.Errors() > 0:
		return []string{fmt.Sprintf("every gate held; they tolerate the %s of %s that failed",
			human.Count(counts.Errors()), human.Plural(counts.Scheduled, "request"))}
	default:
		return []string{fmt.Sprintf("%s of %s ok, and every gate held",
			human.Count(counts.OK), human.Plural(counts.Scheduled, "request"))}
	}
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
	applied := false
	for check := range (^validate.Checks(0)).All() {
		switch covered, tooLarge := s.Checks[check], s.TooLarge[check]; {
		case tooLarge > 0:
			parts = append(parts, Cell{fmt.Sprintf("%s %s (%s too large)", check, human.Count(covered), human.Count(tooLarge)), Warn})
		case covered > 0:
			parts = append(parts, Cell{Text: check.String() + " " + human.Count(covered)})
		case check&always != 0:
			parts = append(parts, Cell{check.String() + " never applied", Quiet})
			continue
		default:
			continue
		}
		applied = true
	}
	if !applied && s.Start.Load.Target == "" {
		return []Cell{{"not recorded", Quiet}}
	}
	return parts
}

// Grade is one grade of evidence for hidden retries.
type Grade struct {
	Name  string
	Known bool
	Count Cell
	Basis string // what the evidence is, or why there is none
	IDs   []string
}

// Grades returns the three grades of evidence for hidden retries, weakest first.
func Grades(r verdict.Retries) []Grade {
	grade := func(name string, n *int64, basis, note string, ids []string) Grade {
		g := Grade{Name: name, Known: n != nil, Count: Cell{"not checked", Quiet}, Basis: basis, IDs: ids}
		if n != nil {
			g.Count = Tally(*n, "", Warn)
		}
		if note != "" {
			g.Basis = note
		}
		return g
	}
	suspected := grade("suspected", r.Suspected, "from latency alone", r.SuspectedNote, r.SuspectedIDs)
	if r.Suspected == nil {
		suspected.Count.Text = "cannot tell"
	}
	return []Grade{
		suspected,
		grade("confirmed", r.Confirmed, "from the proxy's header, with --attempts-header", r.ConfirmedNote, r.ConfirmedIDs),
		grade("executed twice", r.ExecutedTwice, "from the backends' logs, with --backend-log", r.ExecutedTwiceNote, r.ExecutedTwiceIDs),
	}
}

func retries(r verdict.Retries) []Cell {
	var parts []Cell
	for _, g := range Grades(r) {
		parts = append(parts, Cell{g.Name + " " + g.Count.Text, g.Count.Tone})
	}
	return parts
}

// Named lists the first ids of a grade, and says how many more there are.
func (g Grade) Named(limit int) string {
	if len(g.IDs) <= limit {
		return strings.Join(g.IDs, ", ")
	}
	return strings.Join(g.IDs[:limit], ", ") + " and more (see --json)"
}

// Classes returns the names of the run's classes in order.
func Classes(s *verdict.Summary) []string { return slices.Sorted(maps.Keys(s.Classes)) }

// Usual returns the latency that a class's suspected retries are measured against.
func Usual(s *verdict.Summary, class string) verdict.Millis {
	for _, burst := range s.Retries.Bursts {
		if burst.Class == class {
			return burst.Usual
		}
	}
	return *s.Classes[class].Latency.P50
}
