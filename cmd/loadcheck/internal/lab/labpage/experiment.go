package labpage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

func anchor(result *lab.Result) string { return "experiment-" + result.Name }

func experimentSection(result *lab.Result) report.Section {
	note := "On " + result.RanOn() + "."
	if result.PublishedNote != "" {
		note += " Published: " + result.PublishedNote
	}
	conclusion := report.Cell{Text: result.Conclusion()}
	if result.Verdict != verdict.Pass {
		conclusion.Tone = report.Verdict(result.Verdict).Tone
	}
	var errors report.List
	for _, trial := range result.Trials {
		if trial.Error != "" {
			text := fmt.Sprintf("%s, run %d proved nothing: %s", trial.Label(), trial.Repeat, trial.Error)
			errors.Items = append(errors.Items, report.Cell{Text: text, Tone: report.Warn})
		}
	}
	blocks := []report.Block{report.List{Items: []report.Cell{conclusion}}, figures(result), errors}
	blocks = append(blocks, recipeListings(result.Rows)...)
	return report.Section{
		Title: result.Name + ": " + result.Title, Label: result.Name, Anchor: anchor(result), Note: note,
		Blocks: append(blocks, pictures(result)),
	}
}

// figures is the lab's table, with each case's outcome in place of its runs'
// verdicts, which may say "pass" of a double execution.
func figures(result *lab.Result) report.Table {
	if len(result.Rows) == 0 {
		return report.Table{}
	}
	lines := result.Table()
	last := len(lines[0]) - 1
	lines[0][last] = "outcome"
	var table report.Table
	for i, name := range lines[0] {
		table.Columns = append(table.Columns, report.Column{Name: name, Words: i == 0 || i == last})
	}
	for _, texts := range lines[1:] {
		table.Rows = append(table.Rows, report.Cells(report.Plain, texts...))
	}
	for i, row := range result.Rows {
		for _, o := range outcomes {
			if o.outcome == row.Outcome {
				table.Rows[i][last] = report.Cell{Text: o.words, Tone: o.tone}
			}
		}
	}
	return table
}

// recipeListings shows each case's files, command and steps. What several cases
// have in common is shown once.
func recipeListings(rows []lab.Row) []report.Block {
	var texts []lab.File
	position := map[string]int{} // of each name in a recipe
	cases := map[lab.File][]string{}
	for _, row := range rows {
		own := append(slices.Clone(row.Recipe.Files),
			lab.File{Name: "Command of a replica", Text: row.Recipe.Command},
			lab.File{Name: "Steps", Text: strings.Join(row.Recipe.Steps, "\n")},
		)
		for i, text := range own {
			position[text.Name] = i
			if cases[text] == nil && text.Text != "" {
				texts = append(texts, text)
			}
			cases[text] = append(cases[text], row.Case)
		}
	}
	slices.SortStableFunc(texts, func(a, b lab.File) int { return position[a.Name] - position[b.Name] })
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
