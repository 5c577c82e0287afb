// Package labpage writes the lab's results as one HTML page.
package labpage

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/loadcheck/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/internal/report/page"
	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Write writes the page: the cases side by side, and then each experiment's
// table with a picture of one run of each case.
func Write(w io.Writer, report *lab.Report) error {
	p := page.Page{
		Verdict: present.Verdict(report.Verdict),
		Subject: "Deploy experiments against real proxies. Many of the deploys are meant to fail.",
		Reasons: reasons(report),
		Footer:  "Made by loadcheck " + report.Tool,
	}
	// "Pass" would read as praise for the deploys.
	if word, ok := map[verdict.Result]string{verdict.Pass: "AS EXPECTED", verdict.Fail: "UNEXPECTED"}[report.Verdict]; ok {
		p.Verdict.Text = word
	}
	if report.Quick {
		p.Warnings = []string{"These are quick runs, whose counts cannot be compared with the published ones."}
	}
	charts := overview(report)
	p.Add(len(charts) > 0, page.Section{
		Title: "What each rollout cost", Charts: charts,
		Note: "Each case ran " + human.Plural(report.Repeat, "time") + ". A mark is the median, and its bar the range.",
	})
	for _, result := range report.Results {
		p.Add(true, section(result))
	}
	return p.Write(w)
}

func reasons(report *lab.Report) []string {
	var why []string
	for _, result := range report.Results {
		if result.Verdict != verdict.Pass || len(report.Results) == 1 {
			why = append(why, result.Name+": "+result.Conclusion())
		}
	}
	if len(why) == 0 {
		return []string{fmt.Sprintf("all %d experiments found what they expect", len(report.Results))}
	}
	return why
}

// overview sets the cases of all experiments side by side, with a chart for
// each kind of harm that any of them did.
func overview(report *lab.Report) []page.Chart {
	var charts []page.Chart
	for _, harm := range []struct {
		title string
		count func(*verdict.Summary) *int64
	}{
		{"Failed requests in a run", func(s *verdict.Summary) *int64 { return new(s.Counts.Errors()) }},
		{"Requests executed twice in a run", func(s *verdict.Summary) *int64 { return s.Retries.ExecutedTwice }},
	} {
		chart, harmed := page.Chart{Kind: page.Ranges, Title: harm.title}, false
		for _, result := range report.Results {
			for _, row := range result.Rows {
				var counts []float64
				for _, trial := range proven(result, row) {
					if n := harm.count(trial.Summary); n != nil {
						counts = append(counts, float64(*n))
					}
				}
				if len(counts) > 0 {
					harmed = addSpread(&chart, label(result, row), counts) || harmed
				}
			}
		}
		if harmed && len(chart.Labels) > 1 {
			charts = append(charts, chart)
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

func addSpread(chart *page.Chart, label string, counts []float64) (harmed bool) {
	median, _ := stats.Median(counts) // there are counts
	spread := page.Range{Value: median, Low: new(slices.Min(counts)), High: new(slices.Max(counts))}
	if *spread.High == 0 {
		chart.AddRange(label, "none in any run", page.Better, spread)
		return false
	}
	chart.AddRange(label, "some", page.Worse, spread)
	return true
}

// proven returns the runs that a row sums up.
func proven(result *lab.Result, row lab.Row) []*lab.Trial {
	return slices.DeleteFunc(slices.Clone(result.Trials), func(t *lab.Trial) bool { return t.Error != "" || t.Label() != row.Case })
}

func section(result *lab.Result) page.Section {
	s := page.Section{
		Title: result.Name + ": " + result.Title,
		Note:  result.Proxy + " " + result.ProxyVersion + ".",
		Lead:  present.Cell{Text: result.Conclusion()},
	}
	if result.PublishedNote != "" {
		s.Note += " Published: " + result.PublishedNote
	}
	if result.Verdict != verdict.Pass {
		s.Lead.Tone = present.Verdict(result.Verdict).Tone
	}
	if len(result.Rows) > 0 {
		s.Tables = []present.Table{table(result.Table())}
	}
	for _, trial := range result.Trials {
		if trial.Error != "" {
			s.List = append(s.List, fmt.Sprintf("%s, run %d proved nothing: %s", trial.Label(), trial.Repeat, trial.Error))
		}
	}
	for _, row := range result.Rows {
		// The worst run, since the others may show nothing at all.
		trial := slices.MaxFunc(proven(result, row), func(a, b *lab.Trial) int {
			return cmp.Compare(a.Summary.Counts.Errors(), b.Summary.Counts.Errors())
		})
		if chart, ok := page.RequestChart(trial.Summary, trial.Plot); ok {
			chart.Title, chart.Focus = fmt.Sprintf("%s: run %d, with the most errors", row.Case, trial.Repeat), nil
			if row.Runs == 1 || trial.Summary.Counts.Errors() == 0 {
				chart.Title = fmt.Sprintf("%s: run %d", row.Case, trial.Repeat)
			}
			s.Gallery = append(s.Gallery, chart)
		}
	}
	return s
}

func table(cells [][]string) present.Table {
	var t present.Table
	for i, name := range cells[0] {
		t.Columns = append(t.Columns, present.Column{Name: name, Words: i == 0})
	}
	for _, texts := range cells[1:] {
		row := make([]present.Cell, len(texts))
		for i, text := range texts {
			row[i].Text = text
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}
