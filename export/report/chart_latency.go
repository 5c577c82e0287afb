package report

import (
	"math"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const curveSteps = 120

// curve samples latency by percentile. Its x is the count of nines, which
// gives the tail as much room as the bulk. The last point is the maximum.
func curve(h *histogram.Histogram) [][]float64 {
	if h == nil || h.Count() == 0 {
		return nil
	}
	points := make([][]float64, curveSteps+1)
	for step := range points {
		nines := math.Log10(float64(2*h.Count())) * float64(step) / curveSteps
		latency := h.Quantile(1 - math.Pow(10, -nines))
		points[step] = []float64{math.Round(nines*1e4) / 1e4, chartMillis(latency)}
	}
	return points
}

// chartLimitNote says so if there are more classes than get a chart.
func chartLimitNote(classes int) string {
	note := " Only the first " + human.Count(maxClassCharts) + " classes are sure to have a chart."
	return ifTrue(note, classes > maxClassCharts)
}

func classCharts(s *result.Summary) Charts {
	var charts Charts
	for _, name := range drawnClasses(s, maxClassCharts) {
		class := s.Classes[name]
		series := chart.Series{Name: shortClass(s, name), Style: chart.Primary, Points: curve(class.Latency.Histogram)}
		c := chart.Chart{Kind: chart.Percentiles, Title: name + ", by percentile", Series: []chart.Series{series}}
		if looksRetried(class) {
			usual := usualLatency(s, name)
			c.Title += ": " + human.Count(*class.Suspected) + " suspected of a retry"
			c.Rules = []chart.Rule{{At: chartMillis(2 * usual), Label: "twice the usual " + usual.String()}}
		}
		charts = append(charts, c)
	}
	return charts
}

// usualLatency returns what a class's suspected retries are measured against.
func usualLatency(s *result.Summary, class string) result.Millis {
	for _, burst := range s.Retries.Bursts {
		if burst.Class == class {
			return burst.Usual
		}
	}
	return *s.Classes[class].Latency.P50
}

func connectionCharts(s *result.Summary) Charts {
	reuse, fresh := s.ConnModes[history.Reuse], s.ConnModes[history.Fresh]
	if reuse == nil || fresh == nil {
		return nil
	}
	return Charts{{Kind: chart.Percentiles, Title: "Latency by percentile", Series: []chart.Series{
		{Name: "reuse", Style: chart.Primary, Points: curve(reuse.Latency.Histogram)},
		{Name: "fresh", Style: chart.Secondary, Points: curve(fresh.Latency.Histogram)},
	}}}
}
