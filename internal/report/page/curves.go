package page

import (
	"math"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	// Further classes get a chart only if they look retried. All are in the table.
	maxClassCharts = 12
	curveSteps     = 120
)

// curve samples latency by percentile. Its x is the count of nines, which
// gives the tail as much room as the bulk; the last point is the maximum.
func curve(h *histogram.Histogram) [][]float64 {
	if h == nil || h.Count() == 0 {
		return nil
	}
	points := make([][]float64, curveSteps+1)
	for step := range points {
		nines := math.Log10(float64(2*h.Count())) * float64(step) / curveSteps
		points[step] = []float64{math.Round(nines*1e4) / 1e4, chartMillis(h.Quantile(1 - math.Pow(10, -nines)))}
	}
	return points
}

func classCharts(s *verdict.Summary) []Chart {
	var charts []Chart
	for _, name := range present.Classes(s) {
		class := s.Classes[name]
		suspected := class.Suspected != nil && *class.Suspected > 0
		if class.Latency.Max == nil || len(charts) >= maxClassCharts && !suspected {
			continue
		}
		chart := Chart{
			Kind: Percentiles, Title: name + ", by percentile",
			Series: []Series{{Name: shortName(name), Style: Primary, Points: curve(class.Latency.Histogram)}},
		}
		if suspected {
			chart.Title += ": " + human.Count(*class.Suspected) + " suspected of a retry"
			usual := present.Usual(s, name)
			chart.Rules = []Rule{{At: chartMillis(2 * usual), Label: "twice the usual " + usual.String()}}
		}
		charts = append(charts, chart)
	}
	return charts
}

func connectionCharts(s *verdict.Summary) []Chart {
	reuse, fresh := s.ConnModes[history.Reuse], s.ConnModes[history.Fresh]
	if reuse == nil || fresh == nil {
		return nil
	}
	return []Chart{{Kind: Percentiles, Title: "Latency by percentile", Series: []Series{
		{Name: "reuse", Style: Primary, Points: curve(reuse.Latency.Histogram)},
		{Name: "fresh", Style: Secondary, Points: curve(fresh.Latency.Histogram)},
	}}}
}
