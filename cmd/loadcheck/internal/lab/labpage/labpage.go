// Package labpage writes the lab's results as one HTML page.
package labpage

import (
	"fmt"
	"io"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// outcomes gives each outcome its words and tone, in the order of the page.
var outcomes = []struct {
	outcome lab.Outcome
	words   string
	tone    report.Tone
}{
	{lab.LostNothing, "lost nothing", report.Good},
	{lab.LostSomething, "did harm", report.Bad},
	{lab.NotKnown, "proved nothing", report.Warn},
}

// rollout is one case of an experiment.
type rollout struct {
	result *lab.Result
	lab.Row
}

func (r rollout) name(separator string) string {
	if len(r.result.Rows) <= 1 && r.Case == lab.OnlyCase {
		return r.result.Name
	}
	return r.result.Name + separator + r.Case
}

// Write writes the page: which rollouts lost nothing and which did, and then
// each experiment's figures, files and steps.
func Write(w io.Writer, results *lab.Report) error {
	byOutcome := groupByOutcome(results)
	p := report.Report{
		Verdict:  findingsVerdict(results.Verdict),
		Headline: headline(byOutcome),
		Reasons:  surprises(results),
		Subject: "Deploy experiments on real proxies and servers, with " + human.Plural(results.Repeat, "run") +
			" of each rollout. Many are meant to fail.",
		Warnings: results.Notes(),
		Index:    true,
		Footer:   "Made by loadcheck " + results.Tool,
	}
	if results.Quick {
		p.Warnings = append(p.Warnings, "The counts of quick runs cannot be compared with the published ones.")
	}
	for _, o := range outcomes {
		p.Add(outcomeSection("Rollouts that "+o.words, o.tone, byOutcome[o.outcome]))
	}
	p.Add(report.Section{
		Title:  "What the harmful rollouts cost",
		Note:   "A mark is the median of the runs, and its bar their range.",
		Blocks: []report.Block{costCharts(byOutcome[lab.LostSomething])},
	})
	for _, result := range results.Results {
		p.Add(experimentSection(result))
	}
	return page.Write(w, &p)
}

func groupByOutcome(results *lab.Report) map[lab.Outcome][]rollout {
	byOutcome := map[lab.Outcome][]rollout{}
	for _, result := range results.Results {
		listed := map[string]bool{}
		add := func(row lab.Row) {
			listed[row.Case] = true
			byOutcome[row.Outcome] = append(byOutcome[row.Outcome], rollout{result, row})
		}
		for _, row := range result.Rows {
			add(row)
		}
		for _, trial := range result.Trials {
			if !listed[trial.Label()] {
				add(lab.Row{Case: trial.Label(), Title: result.Title, Outcome: lab.NotKnown, Why: "every run had an error"})
			}
		}
	}
	return byOutcome
}

// findingsVerdict is never green, which would read as praise for the deploys.
func findingsVerdict(result result.Verdict) report.Cell {
	switch result {
	case verdict.Pass:
		return report.Cell{Text: "AS EXPECTED", Tone: report.Quiet}
	case verdict.Fail:
		return report.Cell{Text: "UNEXPECTED", Tone: report.Bad}
	default:
		return report.Verdict(result)
	}
}

func headline(byOutcome map[lab.Outcome][]rollout) string {
	var counts []string
	total := 0
	for _, o := range outcomes {
		if count := len(byOutcome[o.outcome]); count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", o.words))
			total += count
		}
	}
	if len(counts) == 0 {
		return "No rollout was carried out."
	}
	return "Of " + human.Plural(total, "rollout") + ", " + human.List(counts) + "."
}

func surprises(results *lab.Report) []string {
	var sentences []string
	for _, result := range results.Results {
		if result.Verdict != verdict.Pass {
			sentences = append(sentences, result.Name+": "+result.Conclusion())
		}
	}
	return sentences
}

func outcomeSection(title string, tone report.Tone, rollouts []rollout) report.Section {
	table := report.Table{Columns: []report.Column{
		{Name: "rollout", Words: true}, {Name: "what is done", Words: true}, {Name: "in all its runs", Words: true},
	}}
	for _, r := range rollouts {
		table.Rows = append(table.Rows, []report.Cell{
			{Text: r.name(", "), Link: anchor(r.result)}, {Text: r.Title}, {Text: r.Why, Tone: tone},
		})
	}
	return report.Section{Title: title, Blocks: []report.Block{table}}
}
