package labpage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/chart"
)

// costCharts sets rollouts side by side, with a chart for each kind of harm that
// several of them did.
func costCharts(rollouts []rollout) report.Charts {
	var charts report.Charts
	for _, harm := range []struct {
		title  string
		figure lab.Figure
	}{
		{"Failed requests in a run", "errors"},
		{"Requests executed twice in a run", "executed_twice"},
	} {
		picture := chart.Chart{Kind: chart.Ranges, Title: harm.title}
		for _, r := range rollouts {
			if cell := r.Measure(harm.figure); cell != nil && cell.Max > 0 {
				spread := chart.Range{Value: cell.Median, Low: &cell.Min, High: &cell.Max}
				picture.AddRange(r.name("\n"), "requests", chart.Worse, spread)
			}
		}
		if len(picture.Labels) > 1 {
			charts = append(charts, picture)
		}
	}
	return charts
}

// pictures draws each case's worst run, since the others may show nothing at all.
func pictures(result *lab.Result) report.Gallery {
	var gallery report.Gallery
	for _, row := range result.Rows {
		trial := slices.MaxFunc(row.Trials, func(a, b *lab.Trial) int {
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
