package export

import (
	"io"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/human"
	"github.com/loadcheck/loadcheck/internal/page"
	"github.com/loadcheck/loadcheck/internal/present"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// WriteComparisonHTML writes one self-contained page that shows what changed
// between two sets of runs.
func WriteComparisonHTML(w io.Writer, c *verdict.Comparison) error {
	var curves []page.Chart
	for _, class := range c.Classes[:min(len(c.Classes), maxClassCharts)] {
		curves = append(curves, page.Chart{Kind: page.Percentiles, Title: class.Name + ", by percentile", Series: []page.Series{
			{Name: "old", Style: page.Secondary, Points: curve(class.OldLatency)},
			{Name: "new", Style: page.Primary, Points: curve(class.NewLatency)},
		}})
	}
	p := page.Page{
		Verdict:  present.Verdict(c.Verdict),
		Subject:  c.New.Name + " compared with " + c.Old.Name,
		Reasons:  present.ComparisonWhy(c),
		Warnings: c.Warnings,
		Footer:   "Made by loadcheck " + buildinfo.Version(),
	}
	p.Add(len(c.Classes) > 0, page.Section{
		Title:  "What changed",
		Note:   "A mark is the change that was measured, and its bar the interval in which the true change lies. A bar that crosses zero is no clear difference.",
		Charts: changeCharts(c), Tables: []present.Table{present.Changes(c)},
	})
	p.Add(len(curves) > 0, page.Section{Title: "Latency", Note: "Each side's runs taken together.", Charts: curves})
	p.Add(len(c.Caveats) > 0, page.Section{Title: "What these runs cannot show", List: c.Caveats})
	p.Add(true, page.Section{Title: "Runs and settings", Facts: present.ComparisonFacts(c), Tables: []present.Table{present.Runs(c)}})
	return p.Write(w)
}

func changeCharts(c *verdict.Comparison) []page.Chart {
	latency := page.Chart{Kind: page.Ranges, Title: "Change in latency", Signed: true, Unit: "%", Rules: []page.Rule{{}}}
	errors := page.Chart{
		Kind: page.Ranges, Title: "Change in error rate, in percentage points", Signed: true,
		Rules: []page.Rule{{}, {At: c.Margin.ErrorPoints, Label: "margin"}},
	}
	latency.Rules = append(latency.Rules, page.Rule{At: c.Margin.LatencyPercent, Label: "margin " + human.Number(c.Margin.LatencyPercent) + "%"})
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			if change.Metric == present.ErrorsMetric {
				addChange(&errors, shortName(class.Name), change, 1)
			} else if change.Old > 0 {
				addChange(&latency, shortName(class.Name)+" "+change.Metric, change, 100/change.Old)
			}
		}
	}
	return []page.Chart{latency, errors}
}

func addChange(chart *page.Chart, label string, change verdict.Change, scale float64) {
	point := page.Range{Value: (change.New - change.Old) * scale}
	if change.Low != nil {
		point.Low = new(*change.Low * scale)
	}
	if change.High != nil {
		point.High = new(*change.High * scale)
	}
	style := map[verdict.Finding]page.Style{
		verdict.Regression: page.Worse, verdict.Worse: page.Suspected, verdict.Better: page.Better,
		verdict.NoClearDifference: page.Primary, verdict.TooFewSamples: page.Secondary,
	}[change.Finding]
	chart.AddRange(label, string(change.Finding), style, point)
}
