package report

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/internal/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Past this many different tooltips, a dot's is only its series' style.
const maxTips = 2000

// RequestChart returns the picture of a run's requests by time and latency, if
// it has any.
func RequestChart(s *verdict.Summary, plot *verdict.Plot) (chart.Chart, bool) {
	if plot == nil || len(s.Overview) == 0 {
		return chart.Chart{}, false
	}
	dots := plot.Dots()
	pic, axis := timeChart(s)
	pic.Focus, pic.Rules = focus(s, axis, *pic.Span), classRules(s)
	pic.Kind, pic.Title = chart.Requests, "Every request, by time and latency"
	if int64(len(dots)) < s.Counts.Scheduled {
		pic.Title = "Requests by time and latency; a pale dot stands for many"
	}
	points, tips := map[chart.Style][][]float64{}, map[string]int{}
	add := func(style chart.Style, due, latency verdict.Millis, count int64, tip string) {
		if _, known := tips[tip]; !known && len(tips) >= maxTips {
			tip = string(style)
		}
		if _, known := tips[tip]; !known {
			tips[tip], pic.Labels = len(tips), append(pic.Labels, safetext.Line(tip))
		}
		points[style] = append(points[style], []float64{axis.at(due), chartMillis(latency), float64(count), float64(tips[tip])})
	}
	legend, commonest := requestLegend(s)
	for _, dot := range dots {
		style, kind := chart.Style(dot.Outcome.String()), Kind(dot.Outcome, dot.Reason, dot.Status)
		if dot.Outcome == validate.OK && dot.Retried {
			style, kind = chart.Retried, "ok after a retry"
		} else if dot.Outcome != validate.OK && kind != commonest[dot.Outcome] {
			style += chart.Variant
		}
		add(style, verdict.Millis(dot.Due), verdict.Millis(dot.Latency), dot.Count, safetext.Clip(dot.Class, maxChartName)+": "+safetext.Clip(kind, 2*maxChartName))
	}
	for _, suspect := range s.Retries.Suspects {
		add(chart.Suspected, suspect.Due, suspect.Latency, 1, "suspected retry: "+safetext.Clip(suspect.ID, 2*maxChartName))
	}
	for _, series := range legend {
		if series.Points = points[series.Style]; len(series.Points) > 0 {
			pic.Series = append(pic.Series, series)
		}
	}
	return pic, true
}

// classRules names the levels at which classes lie, so that a slow one is not
// taken for a fault. Classes that lie close together get none.
func classRules(s *verdict.Summary) []chart.Rule {
	var rules []chart.Rule
	for _, name := range classNames(s) {
		if median := s.Classes[name].Latency.P50; median != nil && *median > 0 {
			rules = append(rules, chart.Rule{At: chartMillis(*median), Label: shortClass(s, name) + ", p50 " + median.String()})
		}
	}
	if len(rules) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r chart.Rule) bool {
		return slices.ContainsFunc(rules, func(other chart.Rule) bool { return other != r && max(r.At, other.At) < 4*min(r.At, other.At) })
	})
}

// requestLegend returns the series that there may be, the most telling last.
// Each outcome has one for its commonest kind of failure and one for the rest.
func requestLegend(s *verdict.Summary) (legend []chart.Series, commonest map[validate.Outcome]string) {
	legend = []chart.Series{
		{Name: "ok (" + human.Count(s.Counts.OK) + ")", Style: chart.Style(validate.OK.String())},
		{Name: "ok after a confirmed retry", Style: chart.Retried},
		{Name: "suspected retry", Style: chart.Suspected},
	}
	commonest = map[validate.Outcome]string{}
	for _, outcome := range []validate.Outcome{validate.Unsent, validate.HTTP, validate.Invalid, validate.Transport} {
		kinds, counts := []string{}, map[string]int64{}
		var total int64
		for _, f := range s.Failures {
			if kind := Kind(f.Outcome, f.Reason, f.Status); f.Outcome == outcome {
				if counts[kind] == 0 {
					kinds = append(kinds, kind)
				}
				counts[kind], total = counts[kind]+f.Count, total+f.Count
			}
		}
		slices.SortStableFunc(kinds, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
		style, rest := chart.Style(outcome.String()), outcome.String()
		if len(kinds) > 0 {
			commonest[outcome] = kinds[0]
			legend = append(legend, chart.Series{Name: counted(kinds[0], counts[kinds[0]]), Style: style})
			rest = counted("other "+rest, total-counts[kinds[0]])
		}
		if len(kinds) == 2 {
			rest = counted(kinds[1], counts[kinds[1]])
		}
		legend = append(legend, chart.Series{Name: rest, Style: style + chart.Variant})
	}
	return legend, commonest
}

func counted(name string, n int64) string {
	return safetext.Line(safetext.Clip(name, 2*maxChartName)) + " (" + human.Count(n) + ")"
}
