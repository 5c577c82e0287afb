package report

import (
	"time"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const maxChartName = 24

func chartMillis[D time.Duration | result.Millis](d D) float64 {
	return float64(time.Duration(d).Microseconds()) / 1000
}

func outcomeStyle(outcome history.Outcome) chart.Style { return chart.Style(outcome.String()) }

// timeChart returns an empty chart along a run's time axis.
func timeChart(s *result.Summary, kind chart.Kind, title string) chart.Chart {
	c := clock{s}
	picture := chart.Chart{
		Kind: kind, Title: title, XTitle: "time from " + c.originName(),
		Span: new(c.whole()), Signed: s.Deploy != nil,
	}
	if origin := time.Time(s.Time(c.origin())); !origin.IsZero() {
		picture.Origin = origin.UnixMicro()
	}
	return picture
}

// timeCharts returns the charts along the run's time axis. The first has the
// lanes, and the last the axis's title.
func timeCharts(s *result.Summary, plot *Plot) Charts {
	var charts Charts
	if requests, ok := RequestChart(s, plot); ok {
		charts = append(charts, requests)
	}
	if s.Streams != nil && len(s.Streams.Overview) > 0 {
		charts = append(charts, streamChart(s))
	}
	if s.Counts.Scheduled > 0 {
		charts = append(charts, outcomeChart(s))
	}
	if len(charts) == 0 {
		return nil
	}
	charts[0].Lanes = lanes(s)
	if s.Change != nil {
		charts[0].Focus = clock{s}.zoom(s.Change.Start, s.Change.End)
	}
	for i := range charts[:len(charts)-1] {
		charts[i].XTitle = ""
	}
	return charts
}

func outcomeChart(s *result.Summary) chart.Chart {
	picture := timeChart(s, chart.Counts, "Outcomes per second")
	picture.Unit = " a second"
	_, end := extent(s)
	bins := overview(s)
	for outcome := history.OK; outcome <= history.Unsent; outcome++ {
		if *countOf(&s.Counts, outcome) == 0 {
			continue
		}
		for _, bin := range bins {
			// The last bin may be cut short, and a sliver of one would give a wild rate.
			width := min(bin.Width, max(end-bin.Start, bin.Width/4))
			middle := clock{s}.seconds(result.Millis(bin.Start + bin.Width/2))
			rate := float64(*countOf(&bin.Counts, outcome)) / width.Seconds()
			picture.Add(outcome.String(), outcomeStyle(outcome), middle, rate)
		}
	}
	return picture
}

func countOf(c *result.Counts, outcome history.Outcome) *int64 {
	return [...]*int64{
		history.OK: &c.OK, history.HTTP: &c.HTTP, history.Transport: &c.Transport,
		history.Invalid: &c.Invalid, history.Unsent: &c.Unsent,
	}[outcome]
}
