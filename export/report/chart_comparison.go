package report

import (
	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
)

// sideCharts draws each class's old latency against its new.
func sideCharts(c *compare.Comparison) Charts {
	var charts Charts
	for _, class := range c.Classes[:min(len(c.Classes), maxClassCharts)] {
		charts = append(charts, chart.Chart{
			Kind:  chart.Percentiles,
			Title: class.Name + ", by percentile",
			Series: []chart.Series{
				{Name: "old", Style: chart.Secondary, Points: curve(class.OldLatency)},
				{Name: "new", Style: chart.Primary, Points: curve(class.NewLatency)},
			},
		})
	}
	return charts
}

// changeCharts draws each change with its interval.
func changeCharts(c *compare.Comparison) Charts {
	if len(c.Classes) == 0 {
		return nil
	}
	zero := chart.Rule{}
	percent := c.Margin.LatencyPercent
	latencyMargin := chart.Rule{At: percent, Label: "margin " + human.Number(percent) + "%"}
	latency := chart.Chart{
		Kind: chart.Ranges, Title: "Change in latency", Signed: true, Unit: "%",
		Rules: []chart.Rule{zero, latencyMargin},
	}
	errors := chart.Chart{
		Kind: chart.Ranges, Title: "Change in error rate, in percentage points", Signed: true,
		Rules: []chart.Rule{zero, {At: c.Margin.ErrorPoints, Label: "margin"}},
	}
	var names []string
	for _, class := range c.Classes {
		names = append(names, class.Name)
	}
	for _, class := range c.Classes {
		name := Abbreviate(class.Name, names, maxChartName)
		for _, change := range class.Changes {
			if change.Metric == errorsMetric {
				addChange(&errors, name, change, 1)
			} else if change.Old > 0 {
				addChange(&latency, name+" "+change.Metric, change, 100/change.Old)
			}
		}
	}
	return Charts{latency, errors}
}

func addChange(c *chart.Chart, label string, change compare.Change, scale float64) {
	point := chart.Range{Value: (change.New - change.Old) * scale}
	if change.Low != nil {
		point.Low = new(*change.Low * scale)
	}
	if change.High != nil {
		point.High = new(*change.High * scale)
	}
	styles := map[compare.Finding]chart.Style{
		compare.Regression:        chart.Worse,
		compare.Worse:             chart.Suspected,
		compare.Better:            chart.Better,
		compare.NoClearDifference: chart.Primary,
		compare.TooFewSamples:     chart.Secondary,
	}
	c.AddRange(label, string(change.Finding), styles[change.Finding], point)
}
