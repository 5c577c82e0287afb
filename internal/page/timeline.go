package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/human"
	"github.com/loadcheck/loadcheck/internal/present"
	"github.com/loadcheck/loadcheck/internal/safetext"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	maxChartName    = 24
	maxVersionLanes = 4
	// More dots than this with different tips get only their outcome's name.
	maxTips = 2000
)

func shortName(name string) string { return safetext.Line(safetext.Clip(name, maxChartName)) }

func chartMillis[D time.Duration | verdict.Millis](d D) float64 {
	return float64(time.Duration(d).Microseconds()) / 1000
}

// timeAxis counts seconds from the same instant as the story does.
type timeAxis struct{ zero verdict.Millis }

func (a timeAxis) at(t verdict.Millis) float64 {
	return float64(time.Duration(t-a.zero).Microseconds()) / 1e6
}

// timeChart returns what the charts along a run's time axis have in common.
func timeChart(s *verdict.Summary) (Chart, timeAxis) {
	var axis timeAxis
	chart := Chart{XTitle: "when requests were due, from the run's start"}
	if s.Deploy != nil {
		axis.zero, chart.Signed, chart.XTitle = s.Deploy.Start, true, "when requests were due, from the deploy's start"
	}
	begin, end := present.Extent(s)
	chart.Span = &[2]float64{axis.at(verdict.Millis(begin)), axis.at(verdict.Millis(end))}
	chart.Bands = chartBands(s, axis, verdict.Millis(end))
	return chart, axis
}

func timeCharts(s *verdict.Summary, plot *verdict.Plot) []Chart {
	if len(s.Overview) == 0 {
		return nil
	}
	requests, ok := RequestChart(s, plot)
	if !ok {
		return []Chart{outcomeChart(s)}
	}
	requests.XTitle = "" // the chart below has it
	return []Chart{requests, outcomeChart(s)}
}

// focus returns the run's change with a margin, if that is less than the whole run.
func focus(s *verdict.Summary, axis timeAxis, whole [2]float64) *[2]float64 {
	if s.Change == nil {
		return nil
	}
	from, to := axis.at(s.Change.Start), axis.at(s.Change.End)
	margin := max((to-from)/3, 1)
	if part := [2]float64{max(from-margin, whole[0]), min(to+margin, whole[1])}; part[0] < part[1] && part != whole {
		return &part
	}
	return nil
}

func chartBands(s *verdict.Summary, axis timeAxis, end verdict.Millis) []Band {
	var bands []Band
	add := func(kind BandKind, lane string, from, to verdict.Millis, labels ...string) {
		bands = append(bands, Band{Kind: kind, Lane: string(kind) + lane, From: axis.at(from), To: axis.at(to), Labels: labels})
	}
	// Versions that answered side by side need a lane each.
	var laneEnds []verdict.Millis
	for _, v := range s.Versions {
		lane := slices.IndexFunc(laneEnds, func(end verdict.Millis) bool { return end < v.First })
		if lane < 0 && len(laneEnds) < maxVersionLanes {
			lane, laneEnds = len(laneEnds), append(laneEnds, 0)
		}
		if lane >= 0 {
			laneEnds[lane] = v.Last
			add(VersionBand, fmt.Sprint(lane), v.First, v.Last, "version "+shortName(v.Version), shortName(v.Version))
		}
	}
	if d := s.Deploy; d != nil && d.End != nil {
		add(DeployBand, "", d.Start, *d.End, "deploy, "+(*d.End-d.Start).String(), "deploy")
	} else if d != nil {
		add(DeployBand, "", d.Start, end, "deploy, unfinished", "deploy")
	}
	for _, o := range s.Outages {
		label := "outage, " + (o.End - o.Start).String()
		add(OutageBand, "", o.Start, o.End, label+", "+human.Count(o.Failed)+" failed", label, "outage")
	}
	for _, stall := range present.Stalls(s) {
		add(StallBand, "", stall.Start, stall.End, "stall, "+human.Count(stall.Held)+" held", "stall")
	}
	for _, burst := range s.Retries.Bursts {
		// The longest of them was due this long before the restart.
		add(RetryBand, "", burst.At-(burst.Longest-burst.Usual), burst.At, human.Count(burst.Count)+" suspected of a retry", "retries?")
	}
	return bands
}

func outcomeChart(s *verdict.Summary) Chart {
	chart, axis := timeChart(s)
	chart.Kind, chart.Title = Outcomes, "Outcomes per second"
	_, end := present.Extent(s)
	of := func(c verdict.Counts, outcome validate.Outcome) int64 {
		return [...]int64{validate.OK: c.OK, validate.HTTP: c.HTTP, validate.Transport: c.Transport, validate.Invalid: c.Invalid, validate.Unsent: c.Unsent}[outcome]
	}
	for outcome := validate.OK; outcome <= validate.Unsent; outcome++ {
		if of(s.Counts, outcome) == 0 {
			continue
		}
		series := Series{Name: outcome.String(), Style: Style(outcome.String())}
		for _, bin := range s.Overview {
			// The last bin may be cut short, and a sliver of one would give a wild rate.
			rate := float64(of(bin.Counts, outcome)) / min(bin.Width, max(end-bin.Start, bin.Width/4)).Seconds()
			series.Points = append(series.Points, []float64{axis.at(verdict.Millis(bin.Start + bin.Width/2)), rate})
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}

// RequestChart returns the picture of a run's requests by time and latency, if
// it has any.
func RequestChart(s *verdict.Summary, plot *verdict.Plot) (Chart, bool) {
	if plot == nil || len(s.Overview) == 0 {
		return Chart{}, false
	}
	dots := plot.Dots()
	chart, axis := timeChart(s)
	chart.Focus, chart.Rules = focus(s, axis, *chart.Span), classRules(s)
	chart.Kind, chart.Title = Requests, "Every request, by time and latency"
	if int64(len(dots)) < s.Counts.Scheduled {
		chart.Title = "Requests by time and latency; a pale dot stands for many"
	}
	points, tips := map[Style][][]float64{}, map[string]int{}
	add := func(style Style, due, latency verdict.Millis, count int64, tip string) {
		if _, known := tips[tip]; !known && len(tips) >= maxTips {
			tip = string(style)
		}
		if _, known := tips[tip]; !known {
			tips[tip], chart.Labels = len(tips), append(chart.Labels, safetext.Line(tip))
		}
		points[style] = append(points[style], []float64{axis.at(due), chartMillis(latency), float64(count), float64(tips[tip])})
	}
	legend, commonest := requestLegend(s)
	for _, dot := range dots {
		style, kind := Style(dot.Outcome.String()), present.Kind(dot.Outcome, dot.Reason, dot.Status)
		if dot.Outcome == validate.OK && dot.Retried {
			style, kind = Retried, "ok after a retry"
		} else if dot.Outcome != validate.OK && kind != commonest[dot.Outcome] {
			style += Variant
		}
		add(style, verdict.Millis(dot.Due), verdict.Millis(dot.Latency), dot.Count, shortName(dot.Class)+": "+safetext.Clip(kind, 2*maxChartName))
	}
	for _, suspect := range s.Retries.Suspects {
		add(Suspected, suspect.Due, suspect.Latency, 1, "suspected retry: "+safetext.Clip(suspect.ID, 2*maxChartName))
	}
	for _, series := range legend {
		if series.Points = points[series.Style]; len(series.Points) > 0 {
			chart.Series = append(chart.Series, series)
		}
	}
	return chart, true
}

// classRules names the levels at which classes lie, so that a slow one is not
// taken for a fault. Classes that lie close together get none.
func classRules(s *verdict.Summary) []Rule {
	var rules []Rule
	for _, name := range present.Classes(s) {
		if median := s.Classes[name].Latency.P50; median != nil && *median > 0 {
			rules = append(rules, Rule{At: chartMillis(*median), Label: shortName(name) + ", p50 " + median.String()})
		}
	}
	if len(rules) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool {
		return slices.ContainsFunc(rules, func(other Rule) bool { return other != r && max(r.At, other.At) < 4*min(r.At, other.At) })
	})
}

// requestLegend returns the series that there may be, the most telling last.
// Each outcome has one for its commonest kind of failure and one for the rest.
func requestLegend(s *verdict.Summary) (legend []Series, commonest map[validate.Outcome]string) {
	legend = []Series{
		{Name: "ok (" + human.Count(s.Counts.OK) + ")", Style: Style(validate.OK.String())},
		{Name: "ok after a confirmed retry", Style: Retried},
		{Name: "suspected retry", Style: Suspected},
	}
	commonest = map[validate.Outcome]string{}
	for _, outcome := range []validate.Outcome{validate.Unsent, validate.HTTP, validate.Invalid, validate.Transport} {
		kinds, counts := []string{}, map[string]int64{}
		var total int64
		for _, f := range s.Failures {
			if kind := present.Kind(f.Outcome, f.Reason, f.Status); f.Outcome == outcome {
				if counts[kind] == 0 {
					kinds = append(kinds, kind)
				}
				counts[kind], total = counts[kind]+f.Count, total+f.Count
			}
		}
		slices.SortStableFunc(kinds, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
		style, rest := Style(outcome.String()), outcome.String()
		if len(kinds) > 0 {
			commonest[outcome] = kinds[0]
			legend = append(legend, Series{Name: counted(kinds[0], counts[kinds[0]]), Style: style})
			rest = counted("other "+rest, total-counts[kinds[0]])
		}
		if len(kinds) == 2 {
			rest = counted(kinds[1], counts[kinds[1]])
		}
		legend = append(legend, Series{Name: rest, Style: style + Variant})
	}
	return legend, commonest
}

func counted(name string, n int64) string {
	return safetext.Line(safetext.Clip(name, 2*maxChartName)) + " (" + human.Count(n) + ")"
}
