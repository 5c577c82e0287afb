package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	maxChartName    = 24
	maxVersionLanes = 4
)

func shortClass(s *verdict.Summary, name string) string {
	return Abbreviate(name, classNames(s), maxChartName)
}

func shortVersion(s *verdict.Summary, version string) string {
	var all []string
	for _, v := range s.Versions {
		all = append(all, v.Version)
	}
	return Abbreviate(version, all, maxChartName)
}

func chartMillis[D time.Duration | verdict.Millis](d D) float64 {
	return float64(time.Duration(d).Microseconds()) / 1000
}

// timeAxis counts seconds from the same instant as the story does.
type timeAxis struct{ zero verdict.Millis }

func (a timeAxis) at(t verdict.Millis) float64 {
	return float64(time.Duration(t-a.zero).Microseconds()) / 1e6
}

// timeChart returns what the charts along a run's time axis have in common.
func timeChart(s *verdict.Summary) (chart.Chart, timeAxis) {
	var axis timeAxis
	pic := chart.Chart{XTitle: "when requests were due, from the run's start"}
	if s.Deploy != nil {
		axis.zero, pic.Signed, pic.XTitle = s.Deploy.Start, true, "when requests were due, from the deploy's start"
	}
	begin, end := extent(s)
	pic.Span = &[2]float64{axis.at(verdict.Millis(begin)), axis.at(verdict.Millis(end))}
	pic.Bands = chartBands(s, axis, verdict.Millis(end))
	return pic, axis
}

func timeCharts(s *verdict.Summary, plot *verdict.Plot) Charts {
	if len(s.Overview) == 0 {
		return nil
	}
	requests, ok := RequestChart(s, plot)
	if !ok {
		return Charts{outcomeChart(s)}
	}
	requests.XTitle = "" // the chart below has it
	return Charts{requests, outcomeChart(s)}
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

func chartBands(s *verdict.Summary, axis timeAxis, end verdict.Millis) []chart.Band {
	var bands []chart.Band
	add := func(kind chart.BandKind, lane string, from, to verdict.Millis, labels ...string) {
		bands = append(bands, chart.Band{Kind: kind, Lane: string(kind) + lane, From: axis.at(from), To: axis.at(to), Labels: labels})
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
			add(chart.VersionBand, fmt.Sprint(lane), v.First, v.Last, "version "+shortVersion(s, v.Version), shortVersion(s, v.Version))
		}
	}
	if d := s.Deploy; d != nil && d.End != nil {
		add(chart.DeployBand, "", d.Start, *d.End, "deploy, "+(*d.End-d.Start).String(), "deploy")
	} else if d != nil {
		add(chart.DeployBand, "", d.Start, end, "deploy, unfinished", "deploy")
	}
	// One new instance for each new version is no news.
	if len(s.Restarts) >= max(len(s.Versions), 1) {
		for _, at := range s.Restarts {
			add(chart.RestartBand, "", at, at, "new instance", "new")
		}
	}
	for _, o := range s.Outages {
		label := "outage, " + (o.End - o.Start).String()
		add(chart.OutageBand, "", o.Start, o.End, label+", "+human.Count(o.Failed)+" failed", label, "outage")
	}
	for _, stall := range stalls(s) {
		add(chart.StallBand, "", stall.Start, stall.End, "stall, "+human.Count(stall.Held)+" held", "stall")
	}
	for _, burst := range s.Retries.Bursts {
		// The longest of them was due this long before the restart.
		add(chart.RetryBand, "", burst.At-(burst.Longest-burst.Usual), burst.At, human.Count(burst.Count)+" suspected of a retry", "retries?")
	}
	return bands
}

func outcomeChart(s *verdict.Summary) chart.Chart {
	pic, axis := timeChart(s)
	pic.Kind, pic.Title = chart.Outcomes, "Outcomes per second"
	_, end := extent(s)
	of := func(c verdict.Counts, outcome validate.Outcome) int64 {
		return [...]int64{validate.OK: c.OK, validate.HTTP: c.HTTP, validate.Transport: c.Transport, validate.Invalid: c.Invalid, validate.Unsent: c.Unsent}[outcome]
	}
	for outcome := validate.OK; outcome <= validate.Unsent; outcome++ {
		if of(s.Counts, outcome) == 0 {
			continue
		}
		series := chart.Series{Name: outcome.String(), Style: chart.Style(outcome.String())}
		for _, bin := range s.Overview {
			// The last bin may be cut short, and a sliver of one would give a wild rate.
			rate := float64(of(bin.Counts, outcome)) / min(bin.Width, max(end-bin.Start, bin.Width/4)).Seconds()
			series.Points = append(series.Points, []float64{axis.at(verdict.Millis(bin.Start + bin.Width/2)), rate})
		}
		pic.Series = append(pic.Series, series)
	}
	return pic
}
