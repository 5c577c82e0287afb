// Package labpage writes the lab's results as one HTML page.
package labpage

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/loadcheck/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/internal/report"
	"github.com/loadcheck/loadcheck/internal/report/chart"
	"github.com/loadcheck/loadcheck/internal/report/page"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Write writes the page: the cases side by side, and then each experiment's
// table with a picture of one run of each case.
func Write(w io.Writer, results *lab.Report) error {
	p := report.Report{
		Verdict: report.Verdict(results.Verdict),
		Subject: "Deploy experiments against real proxies. Many of the deploys are meant to fail.",
		Reasons: reasons(results),
		Footer:  "Made by loadcheck " + results.Tool,
	}
	// "Pass" would read as praise for the deploys.
	if word, ok := map[verdict.Result]string{verdict.Pass: "AS EXPECTED", verdict.Fail: "UNEXPECTED"}[results.Verdict]; ok {
		p.Verdict.Text = word
	}
	if results.Quick {
		p.Warnings = []string{"These are quick runs, whose counts cannot be compared with the published ones."}
	}
	charts := overview(results)
	p.Add(report.Section{
		Title: "What each rollout cost", Blocks: []report.Block{report.Charts(charts)},
		Note: "Each case ran " + human.Plural(results.Repeat, "time") + ". A mark is the median, and its bar the range.",
	})
	for _, result := range results.Results {
		p.Add(section(result))
	}
	return page.Write(w, &p)
}

func reasons(results *lab.Report) []string {
	var why []string
	for _, result := range results.Results {
		if result.Verdict != verdict.Pass || len(results.Results) == 1 {
			why = append(why, result.Name+": "+result.Conclusion())
		}
	}
	if len(why) == 0 {
		return []string{fmt.Sprintf("all %d experiments found what they expect", len(results.Results))}
	}
	return why
}

// overview sets the cases of all experiments side by side, with a chart for
// each kind of harm that any of them did.
func overview(results *lab.Report) []chart.Chart {
	var charts []chart.Chart
	for _, harm := range []struct {
		title string
		count func(*verdict.Summary) *int64
	}{
		{"Failed requests in a run", func(s *verdict.Summary) *int64 { return new(s.Counts.Errors()) }},
		{"Requests executed twice in a run", func(s *verdict.Summary) *int64 { return s.Retries.ExecutedTwice }},
	} {
		picture, harmed := chart.Chart{Kind: chart.Ranges, Title: harm.title}, false
		for _, result := range results.Results {
			for _, row := range result.Rows {
				var counts []float64
				for _, trial := range proven(result, row) {
					if n := harm.count(trial.Summary); n != nil {
						counts = append(counts, float64(*n))
					}
				}
				if len(counts) > 0 {
					harmed = addSpread(&picture, label(result, row), counts) || harmed
				}
			}
		}
		if harmed && len(picture.Labels) > 1 {
			charts = append(charts, picture)
		}
	}
	return charts
}

func label(result *lab.Result, row lab.Row) string {
	if len(result.Rows) == 1 {
		return result.Name
	}
	return result.Name + "\n" + row.Case
}

func addSpread(picture *chart.Chart, label string, counts []float64) (harmed bool) {
	median, _ := stats.Median(counts) // there are counts
	spread := chart.Range{Value: median, Low: new(slices.Min(counts)), High: new(slices.Max(counts))}
	if *spread.High == 0 {
		picture.AddRange(label, "none in any run", chart.Better, spread)
		return false
	}
	picture.AddRange(label, "some", chart.Worse, spread)
	return true
}

// proven returns the runs that a row sums up.
func proven(result *lab.Result, row lab.Row) []*lab.Trial {
	return slices.DeleteFunc(slices.Clone(result.Trials), func(t *lab.Trial) bool { return t.Error != "" || t.Label() != row.Case })
}

func section(result *lab.Result) report.Section {
	s := report.Section{
		Title: result.Name + ": " + result.Title,
		Note:  result.Proxy + " " + result.ProxyVersion + ".",
	}
	lead := report.Cell{Text: result.Conclusion()}
	if result.PublishedNote != "" {
		s.Note += " Published: " + result.PublishedNote
	}
	if result.Verdict != verdict.Pass {
		lead.Tone = report.Verdict(result.Verdict).Tone
	}
	s.Blocks = append(s.Blocks, report.List{Items: []report.Cell{lead}})
	var list report.List
	var gallery report.Gallery
	if len(result.Rows) > 0 {
		s.Blocks = append(s.Blocks, table(result.Table()))
	}
	for _, trial := range result.Trials {
		if trial.Error != "" {
			list.Items = append(list.Items, report.Cell{Text: fmt.Sprintf("%s, run %d proved nothing: %s", trial.Label(), trial.Repeat, trial.Error)})
		}
	}
	for _, row := range result.Rows {
		// The worst run, since the others may show nothing at all.
		trial := slices.MaxFunc(proven(result, row), func(a, b *lab.Trial) int {
			return cmp.Compare(a.Summary.Counts.Errors(), b.Summary.Counts.Errors())
		})
		if picture, ok := report.RequestChart(trial.Summary, trial.Plot); ok {
			picture.Title, picture.Focus = fmt.Sprintf("%s: run %d, with the most errors", row.Case, trial.Repeat), nil
			if row.Runs == 1 || trial.Summary.Counts.Errors() == 0 {
				picture.Title = fmt.Sprintf("%s: run %d", row.Case, trial.Repeat)
			}
			gallery = append(gallery, picture)
		}
	}
	s.Blocks = append(s.Blocks, list, gallery)
	return s
}

func table(cells [][]string) report.Table {
	var t report.Table
	for i, name := range cells[0] {
		t.Columns = append(t.Columns, report.Column{Name: name, Words: i == 0})
	}
	for _, texts := range cells[1:] {
		row := make([]report.Cell, len(texts))
		for i, text := range texts {
			row[i].Text = text
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}
