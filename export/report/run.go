package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// DemoNotice stands beside the verdict of a run against the built-in backend.
const DemoNotice = "This was the built-in demo backend, not your service."

// Run returns the report of one run. If the plot is nil, the chart of single
// requests is left out.
func Run(s *result.Summary, plot *Plot) *Report {
	r := &Report{
		Title:    "loadcheck",
		Subject:  subject(s),
		When:     when(s),
		Verdict:  Verdict(s.Verdict),
		Headline: s.Headline,
		Next:     s.Next,
		Reasons:  reasons(s),
		Scope:    scope(s),
		Warnings: warnings(s),
		Notice:   ifTrue(DemoNotice, s.Start.Load.Demo),
		Tiles:    tiles(s),
		Footer:   strings.TrimSpace("Made by loadcheck " + s.Start.Tool),
		Cases:    cases(s),
		Started:  s.Start.Time,
		Duration: time.Duration(s.Duration),
	}
	r.Add(
		fixSection(s),
		storySection(s, plot),
		outageSection(s),
		failureSection(s, plot),
		countSection(s),
		baselineSection(s),
		userSection(s),
		retrySection(s),
		versionSection(s),
		latencySection(s),
		connectionSection(s),
		gateSection(s),
		limitSection(s),
		settingSection(s.Start),
	)
	return r
}

// subject says what was loaded, and how hard.
func subject(s *result.Summary) string {
	if s.Start.Load.Target == "" && len(s.Start.Load.Streams) == 0 {
		return "saved requests over " + s.Duration.String()
	}
	load := s.Start.Load
	load.Duration = time.Duration(s.Duration)
	return Load(load)
}

// when dates the run or its deploy, and the first harm, so that a log can be searched for them.
func when(s *result.Summary) string {
	c := clock{s}
	began := c.Time(c.origin()).String()
	if began == "" {
		return ""
	}
	text := "The " + cmp.Or(ifTrue("deploy", s.Deploy != nil), "run") + " began at " + began
	if i := slices.IndexFunc(s.Story, func(e result.Event) bool { return eventTone(e) == Bad }); i >= 0 {
		text += ", and the first trouble is dated " + c.wall(s.Story[i].At)
	}
	return text + "."
}

// Load describes a load in a few words.
func Load(load history.Load) string {
	var parts []string
	if load.RPS > 0 || len(load.Streams) == 0 {
		target := cmp.Or(ifTrue("the built-in demo backend", load.Demo), load.Target)
		parts = append(parts, target+" at "+ifTrue("up to ", load.Shape != "")+human.Number(load.RPS)+" rps")
	}
	for _, streams := range load.Streams {
		parts = append(parts, human.Plural(streams.Count, "stream")+" to "+streams.URL)
	}
	return human.Abridge(parts, 3) + ifSet(" for ", load.Duration)
}

// reasons returns what the headline leaves unsaid: why the run did not pass, with the next step for each further
// finding, or else the harm that no gate asked about.
func reasons(s *result.Summary) (why []string) {
	if s.Verdict != result.Pass {
		why = brokenGates(s, s.Findings[0])
		for _, f := range s.Findings[1:] {
			if f.Level != result.LevelWarning {
				reason := strings.Join(append([]string{f.Text}, brokenGates(s, f)...), "; ")
				why = append(why, reason+ifTrue(". "+f.Next, f.Next != "" && f.Next != s.Next))
			}
		}
		return why
	}
	if grade := gravestGrade(s.Retries); grade.found() > 0 {
		why = append(why, "hidden retries: "+grade.cell().Text+" "+grade.name)
	}
	if stall, ok := longestStall(s); ok {
		why = append(why, fmt.Sprintf("a stall: %s took up to %s", human.Plural(stall.Held, "request"), stall.Longest))
	}
	return why
}

// brokenGates names the written gates that a finding is about, with what they found if the finding does not say it.
func brokenGates(s *result.Summary, f result.Finding) (texts []string) {
	for _, assert := range s.Asserts {
		g, err := gate.Parse(assert.Expr)
		switch {
		case err != nil || assert.Implied || assert.Result == result.Pass:
		case assert.Detail == f.Text:
			texts = append(texts, "gate "+assert.Expr)
		case g.LimitsFailures() && f.IsAboutFailedRequests():
			texts = append(texts, "gate "+assert.Expr+": "+assert.Detail)
		}
	}
	return texts
}

// warnings returns the run's warnings, but for those that the notice or the scope repeats.
func warnings(s *result.Summary) (texts []string) {
	repeated := []result.Kind{result.KindDemo, result.KindStabilityUnverified, result.KindVersionUnchanged}
	for _, f := range s.Findings {
		if f.Level == result.LevelWarning && !slices.Contains(repeated, f.Kind) {
			texts = append(texts, f.Text)
		}
	}
	return texts
}

// scope says what the run proved, and what it did not check.
func scope(s *result.Summary) Facts {
	var facts Facts
	for i, proved := range s.Proved {
		facts = append(facts, Fact{ifTrue("Proved", i == 0), Cells(Plain, proved)})
	}
	for i, unchecked := range s.NotChecked {
		parts := Cells(Plain, unchecked.What)
		if unchecked.Flag != "" {
			parts = append(parts, quiet(unchecked.Flag))
		}
		facts = append(facts, Fact{ifTrue("Not checked", i == 0), parts})
	}
	return facts
}

// cases returns a case for each gate. If no gate accounts for the verdict, one
// more case does.
func cases(s *result.Summary) []Case {
	var cases []Case
	for _, gate := range s.Asserts {
		cases = append(cases, Case{Name: gateName(gate), Result: gate.Result, Detail: gate.Detail})
	}
	if !slices.ContainsFunc(cases, func(c Case) bool { return c.Result == s.Verdict }) {
		detail := cmp.Or(strings.Join(s.Why, "; "), s.Headline)
		cases = append(cases, Case{Name: "the run as a whole", Result: s.Verdict, Detail: detail})
	}
	return cases
}

// gateName tells a gate that nobody wrote from the same one written.
func gateName(gate result.Assert) string {
	if gate.Implied {
		return gate.Expr + " (implied)"
	}
	return gate.Expr
}

func gateSection(s *result.Summary) Section {
	table := Table{Columns: []Column{words("Gate"), words("result"), words("found")}}
	var lines List // a terminal is too narrow for the table
	for _, gate := range s.Asserts {
		lines.Items = append(lines.Items, plain(string(gate.Result)+": "+gateName(gate)+": "+gate.Detail))
		result := Cell{Text: string(gate.Result), Tone: toneOf(gate.Result)}
		table.Rows = append(table.Rows, []Cell{plain(gateName(gate)), result, plain(gate.Detail)})
	}
	return Section{Title: "Gates", Label: "Gates", Blocks: []Block{upTo(Screen, lines), from(Document, table)}}
}

func limitSection(s *result.Summary) Section {
	return Section{
		Title:  "What this run could not have seen",
		Label:  "Limits",
		Blocks: []Block{List{Items: Cells(Quiet, s.Caveats...)}},
	}
}
