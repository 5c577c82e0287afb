package page

import (
	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Comparison returns the page of what changed between two sets of runs.
func Comparison(c *verdict.Comparison) *Page {
	var curves []Chart
	for _, class := range c.Classes[:min(len(c.Classes), maxClassCharts)] {
		curves = append(curves, Chart{Kind: Percentiles, Title: class.Name + ", by percentile", Series: []Series{
			{Name: "old", Style: Secondary, Points: curve(class.OldLatency)},
			{Name: "new", Style: Primary, Points: curve(class.NewLatency)},
		}})
	}
	p := &Page{
		Verdict:  present.Verdict(c.Verdict),
		Subject:  c.New.Name + " compared with " + c.Old.Name,
		Reasons:  present.ComparisonWhy(c),
		Warnings: c.Warnings,
		Footer:   "Made by loadcheck " + buildinfo.Version(),
	}
	p.Add(len(c.Classes) > 0, Section{
		Title:  "What changed",
		Note:   "A mark is the change that was measured, and its bar the interval in which the true change lies. A bar that crosses zero is no clear difference.",
		Charts: changeCharts(c), Tables: []present.Table{present.Changes(c)},
	})
	p.Add(len(curves) > 0, Section{Title: "Latency", Note: "Each side's runs taken together.", Charts: curves})
	p.Add(len(c.Caveats) > 0, Section{Title: "What these runs cannot show", List: c.Caveats})
	p.Add(true, Section{Title: "Runs and settings", Facts: present.ComparisonFacts(c), Tables: []present.Table{present.Runs(c)}})
	return p
}

func changeCharts(c *verdict.Comparison) []Chart {
	latency := Chart{Kind: Ranges, Title: "Change in latency", Signed: true, Unit: "%", Rules: []Rule{{}}}
	errors := Chart{
		Kind: Ranges, Title: "Change in error rate, in percentage points", Signed: true,
		Rules: []Rule{{}, {At: c.Margin.ErrorPoints, Label: "margin"}},
	}
	latency.Rules = append(latency.Rules, Rule{At: c.Margin.LatencyPercent, Label: "margin " + human.Number(c.Margin.LatencyPercent) + "%"})
	for _, class := range c.Classes {
		for _, change := range class.Changes {
			if change.Metric == present.ErrorsMetric {
				addChange(&errors, shortName(class.Name), change, 1)
			} else if change.Old > 0 {
				addChange(&latency, shortName(class.Name)+" "+change.Metric, change, 100/change.Old)
			}
		}
	}
	return []Chart{latency, errors}
}

func addChange(chart *Chart, label string, change verdict.Change, scale float64) {
	point := Range{Value: (change.New - change.Old) * scale}
	if change.Low != nil {
		point.Low = new(*change.Low * scale)
	}
	if change.High != nil {
		point.High = new(*change.High * scale)
	}
	style := map[verdict.Finding]Style{
		verdict.Regression: Worse, verdict.Worse: Suspected, verdict.Better: Better,
		verdict.NoClearDifference: Primary, verdict.TooFewSamples: Secondary,
	}[change.Finding]
	chart.AddRange(label, string(change.Finding), style, point)
}
