package lab

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// outcomes gives each outcome its words and tone, in the order of the page.
var outcomes = []struct {
	outcome Outcome
	words   string
	tone    report.Tone
}{
	{LostNothing, "lost nothing", report.Good},
	{LostSomething, "did harm", report.Bad},
	{NotKnown, "proved nothing", report.Warn},
}

// WriteHTML writes a page: which rollouts lost nothing and which did, and then
// each experiment's figures, files and steps.
func WriteHTML(w io.Writer, r *Report) error {
	byOutcome := groupByOutcome(r)
	p := report.Report{
		Verdict:  findingsVerdict(r.Verdict),
		Headline: headline(byOutcome),
		Reasons:  surprises(r),
		Subject: "Deploy experiments on real proxies and servers, with " + human.Plural(r.Repeat, "run") +
			" of each rollout. Many are meant to fail.",
		Warnings: r.notes(),
		Index:    true,
		Footer:   "Made by loadcheck " + r.Tool,
	}
	if r.Quick {
		p.Warnings = append(p.Warnings, "The counts of quick runs cannot be compared with the published ones.")
	}
	for _, o := range outcomes {
		p.Add(outcomeSection("Rollouts that "+o.words, o.tone, byOutcome[o.outcome]))
	}
	p.Add(report.Section{
		Title:  "What the harmful rollouts cost",
		Note:   "A mark is the median of the runs, and its bar their range.",
		Blocks: []report.Block{costCharts(byOutcome[LostSomething])},
	})
	for _, res := range r.Results {
		p.Add(experimentSection(res))
	}
	return page.Write(w, &p)
}

func groupByOutcome(results *Report) map[Outcome][]rollout {
	byOutcome := map[Outcome][]rollout{}
	for _, res := range results.Results {
		for _, r := range rolloutsOf(res) {
			byOutcome[r.outcome()] = append(byOutcome[r.outcome()], r)
		}
	}
	return byOutcome
}

// findingsVerdict is never green, which would read as praise for the deploys.
func findingsVerdict(verdict result.Verdict) report.Cell {
	switch verdict {
	case result.Pass:
		return report.Cell{Text: "AS EXPECTED", Tone: report.Quiet}
	case result.Fail:
		return report.Cell{Text: "UNEXPECTED", Tone: report.Bad}
	default:
		return report.Verdict(verdict)
	}
}

func headline(byOutcome map[Outcome][]rollout) string {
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

func surprises(results *Report) []string {
	var sentences []string
	for _, res := range results.Results {
		if res.Verdict != result.Pass {
			sentences = append(sentences, res.Name+": "+res.conclusion())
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
			{Text: r.name(), Link: anchor(r.res)}, {Text: r.title()}, {Text: r.evidence(), Tone: tone},
		})
	}
	return report.Section{Title: title, Blocks: []report.Block{table}}
}

// costCharts sets rollouts side by side, with a chart for each kind of harm that
// several of them did.
func costCharts(rollouts []rollout) report.Charts {
	var charts report.Charts
	for _, harm := range []struct {
		title  string
		figure Figure
	}{
		{"Failed requests in a run", "errors"},
		{"Requests executed twice in a run", "executed_twice"},
	} {
		picture := chart.Chart{Kind: chart.Ranges, Title: harm.title}
		for _, r := range rollouts {
			for _, row := range r.rows {
				if cell := measure(harm.figure, row.Trials); cell != nil && cell.Max > 0 {
					spread := chart.Range{Value: cell.Median, Low: &cell.Min, High: &cell.Max}
					picture.AddRange(caseName(r.res, "\n", row.Case), "requests", chart.Worse, spread)
				}
			}
		}
		if len(picture.Labels) > 1 {
			charts = append(charts, picture)
		}
	}
	return charts
}

// pictures draws each case's worst run, since the others may show nothing at all.
func pictures(res *Result) report.Gallery {
	var gallery report.Gallery
	for _, row := range res.Rows {
		trial := slices.MaxFunc(row.Trials, func(a, b *Trial) int {
			return cmp.Compare(a.Summary.Counts.Errors(), b.Summary.Counts.Errors())
		})
		picture, ok := report.RequestChart(trial.Summary, trial.Plot)
		if !ok {
			continue
		}
		picture.Focus = nil
		picture.Title = fmt.Sprintf("%s: run %d", row.Case, trial.Repeat)
		if row.Runs > 1 && trial.Summary.Counts.Errors() > 0 {
			picture.Title += ", with the most errors"
		}
		gallery = append(gallery, picture)
	}
	return gallery
}

func anchor(res *Result) string { return "experiment-" + res.Name }

func experimentSection(res *Result) report.Section {
	note := "On " + res.ranOn() + "."
	if res.PublishedNote != "" {
		note += " Published: " + res.PublishedNote
	}
	blocks := []report.Block{res.conclusionList(), res.table("outcome", outcomeCell), clientList(res), res.errorList()}
	blocks = append(blocks, recipeListings(res.Rows)...)
	return report.Section{
		Title: res.Name + ": " + res.Title, Label: res.Name, Anchor: anchor(res), Note: note,
		Blocks: append(blocks, pictures(res)),
	}
}

// outcomeCell stands on the page in place of the runs' verdicts, which may say "pass" of a double execution.
func outcomeCell(row Row) report.Cell {
	for _, o := range outcomes {
		if o.outcome == row.Outcome {
			return report.Cell{Text: o.words, Tone: o.tone}
		}
	}
	return report.Cell{}
}

// recipeListings shows each case's files, command and steps. What several cases
// have in common is shown once.
func recipeListings(rows []Row) []report.Block {
	var texts []File
	position := map[string]int{} // of each name in a recipe
	cases := map[File][]string{}
	for _, row := range rows {
		own := append(slices.Clone(row.Recipe.Files),
			File{Name: "Command of a replica", Text: row.Recipe.Command},
			File{Name: "Steps", Text: strings.Join(row.Recipe.Steps, "\n")},
		)
		for i, text := range own {
			position[text.Name] = i
			if cases[text] == nil && text.Text != "" {
				texts = append(texts, text)
			}
			cases[text] = append(cases[text], row.Case)
		}
	}
	slices.SortStableFunc(texts, func(a, b File) int { return position[a.Name] - position[b.Name] })
	var listings []report.Block
	for _, text := range texts {
		listing := report.Listing{
			Title: text.Name, Lines: strings.Split(strings.TrimSpace(text.Text), "\n"), Open: text.Name == "Steps",
		}
		if len(cases[text]) < len(rows) {
			listing.Title += " (" + strings.Join(cases[text], "; ") + ")"
		}
		listings = append(listings, listing)
	}
	return listings
}
