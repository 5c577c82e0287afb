package terminal

import (
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// histograms draws latencies on one scale, and points at those that are marked.
func (s *screen) histograms(rows report.Histograms) {
	var names []string
	var ends []time.Duration
	for _, row := range rows {
		names = append(names, row.Name)
		ends = append(ends, row.Latency.AtRank(1), row.Latency.Max())
	}
	scale := newLogScale(slices.Min(ends), slices.Max(ends), min(chartWidth, s.width-gutter))
	s.chart(label("Histogram"), scale.axis(), plain(""))
	for _, row := range rows {
		bars := histogramStrip(row.Latency, scale)
		for _, latency := range row.Marked {
			bars[scale.column(latency)].Tone = report.Warn
		}
		name := report.Abbreviate(row.Name, names, gutter-1)
		s.chart(plain(pad(name, gutter)), bars, plain(""))
		if row.Remark != "" {
			s.pointAt(scale.column(row.Latency.Max()), row.Remark)
		}
	}
}

func histogramStrip(latency *histogram.Histogram, scale logScale) strip {
	counts := make([]int64, scale.width)
	for d, n := range latency.All() {
		counts[scale.column(d)] += n
	}
	most := slices.Max(counts)
	row := newStrip(scale.width, quiet("·"))
	for i, n := range counts {
		if n > 0 {
			// The root keeps a small second hump in sight beside a tall first one.
			row[i] = plain(bar(math.Sqrt(float64(n) / float64(most))))
		}
	}
	return row
}

// pointAt writes a text with an arrow at a column of the strip above.
func (s *screen) pointAt(column int, text string) {
	if before := gutter + column - widthOf(text) - 1; before >= 0 {
		s.line(spaces(before), toned(text+" ↑", report.Warn))
		return
	}
	if gutter+column+2+widthOf(text) > s.width {
		column = 0
	}
	s.say(toned(spaces(gutter+column).Text+"↑ ", report.Warn), toned(text, report.Warn))
}

// logScale maps latencies to columns, over whole powers of ten.
type logScale struct {
	low, high float64 // powers of ten of nanoseconds
	width     int
}

func newLogScale(shortest, longest time.Duration, width int) logScale {
	low := math.Floor(math.Log10(float64(max(shortest, 10*time.Microsecond))))
	return logScale{low, max(math.Ceil(math.Log10(float64(longest))), low+1), width}
}

func (l logScale) column(d time.Duration) int {
	share := (math.Log10(float64(max(d, 1))) - l.low) / (l.high - l.low)
	return min(max(int(share*float64(l.width)), 0), l.width-1)
}

func (l logScale) axis() strip {
	axis, free := newStrip(l.width, spaces(1)), 0
	steps := []float64{1}
	if float64(l.width)/(l.high-l.low) >= 30 {
		steps = append(steps, 2, 5)
	}
	for power := l.low; power <= l.high; power++ {
		for _, step := range steps {
			d := time.Duration(math.Round(step * math.Pow(10, power)))
			text := human.Duration(d)
			if column := min(l.column(d), l.width-widthOf(text)); column >= free {
				axis.write(column, text, report.Quiet)
				free = column + widthOf(text) + 1
			}
		}
	}
	return axis
}
