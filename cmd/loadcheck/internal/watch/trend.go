package watch

import (
	"time"

	"github.com/montanaflynn/stats"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// The tiles set the latest deploys against as many before them: at most trendWindow, and at least trendLeast.
	trendWindow = 10
	trendLeast  = 2
	// A time has changed if it has by this factor, and by its figure's least change.
	trendFactor = 1.25
	charted     = 20
)

// trendTiles says whether deploys are getting safer or slower. They come newest first.
func trendTiles(deploys []deploy) []report.Tile {
	if len(deploys) == 0 {
		return nil
	}
	latest, earlier := deploys, []deploy(nil)
	if n := min(trendWindow, len(deploys)/2); n >= trendLeast {
		latest, earlier = deploys[:n], deploys[n:2*n]
	}
	failed, failedEarlier := countOf(latest, result.Fail), countOf(earlier, result.Fail)
	safety := report.Tile{
		Label: "Failed, of the last " + human.Plural(len(latest), "deploy"),
		Value: report.Cell{Text: human.Count(failed)},
	}
	if earlier != nil {
		safety.Note = human.Sprintf("%v of the %v before", failedEarlier, len(earlier))
		addTrend(&safety, failed < failedEarlier, failed > failedEarlier, "safer", "less safe")
	}
	tiles := []report.Tile{safety}
	for _, figure := range []struct {
		label       string
		of          func(deploy) *float64
		leastChange time.Duration
	}{
		{"Median rollout", func(d deploy) *float64 { return d.RolloutMS }, 2 * time.Second},
		{"Median latency after them", func(d deploy) *float64 { return d.P50 }, 5 * time.Millisecond},
	} {
		now, known := median(latest, figure.of)
		if !known {
			continue
		}
		tile := report.Tile{Label: figure.label, Value: report.Cell{Text: human.Duration(now)}}
		if before, known := median(earlier, figure.of); known {
			exceeds := func(a, b time.Duration) bool {
				return float64(a) > trendFactor*float64(b) && a-b > figure.leastChange
			}
			tile.Note = human.Duration(before) + " before"
			addTrend(&tile, exceeds(before, now), exceeds(now, before), "quicker", "slower")
		}
		tiles = append(tiles, tile)
	}
	return tiles
}

func addTrend(tile *report.Tile, isBetter, isWorse bool, better, worse string) {
	switch {
	case isBetter:
		tile.Value.Tone, tile.Note = report.Good, better+": "+tile.Note
	case isWorse:
		tile.Value.Tone, tile.Note = report.Bad, worse+": "+tile.Note
	default:
		tile.Note = "no change: " + tile.Note
	}
}

// median is of a figure in milliseconds.
func median(deploys []deploy, of func(deploy) *float64) (_ time.Duration, known bool) {
	var values stats.Float64Data
	for _, d := range deploys {
		if value := of(d); value != nil {
			values = append(values, *value)
		}
	}
	middle, err := values.Median()
	return time.Duration(middle * float64(time.Millisecond)), err == nil
}

// trendCharts has a row for each of the latest deploys, if there are several.
func trendCharts(deploys []deploy) (charts report.Charts) {
	styles := map[result.Verdict]chart.Style{
		result.Pass: chart.Primary, result.Fail: chart.Worse, result.Inconclusive: chart.Secondary,
	}
	latency := chart.Chart{Kind: chart.Ranges, Title: "Latency after each deploy: p50, up to p90", Unit: " ms"}
	rollout := chart.Chart{Kind: chart.Ranges, Title: "How long each rollout took", Unit: " s"}
	for _, d := range deploys[:min(len(deploys), charted)] {
		label := safetext.Line(safetext.Clip(d.change(), 24))
		series, style := string(d.Verdict), styles[d.Verdict]
		if d.P50 != nil {
			latency.AddRange(label, series, style, chart.Range{Value: *d.P50, Low: d.P50, High: d.P90})
		}
		if d.RolloutMS != nil {
			took := *d.RolloutMS / 1000
			rollout.AddRange(label, series, style, chart.Range{Value: took, Low: new(0.0), High: &took})
		}
	}
	for _, c := range []chart.Chart{latency, rollout} {
		if len(c.Labels) > 1 {
			charts = append(charts, c)
		}
	}
	return charts
}
