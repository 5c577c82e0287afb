package terminal

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

const chartWidth = 60

// bar returns a bar for a share of the full height. Even nothing has a foot.
func bar(share float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	return string(bars[min(max(int(share*float64(len(bars))), 0), len(bars)-1)])
}

// strip is a row of a chart, a cell for each column.
type strip []report.Cell

func newStrip(width int, fill report.Cell) strip { return slices.Repeat(strip{fill}, width) }

// write puts text over the strip from a column, or as near it as fits.
func (r strip) write(column int, text string, tone report.Tone) {
	runes := []rune(text)
	column = max(min(column, len(r)-len(runes)), 0)
	for i, char := range runes[:min(len(runes), len(r))] {
		r[column+i] = toned(string(char), tone)
	}
}

// chart writes a strip between its name and a note, which goes on a line of
// its own if it must.
func (s *screen) chart(name report.Cell, row strip, note report.Cell) {
	line := []report.Cell{name}
	for _, cell := range row {
		if last := &line[len(line)-1]; last.Tone == cell.Tone {
			last.Text += cell.Text
		} else {
			line = append(line, cell)
		}
	}
	if note.Text == "" || gutter+len(row)+1+widthOf(note.Text) <= s.width {
		s.line(append(line, spaces(1), note)...)
		return
	}
	s.line(line...)
	s.say(label(""), note)
}

// timeline draws a run from left to right, under an axis that shows the deploy.
func (s *screen) timeline(t report.Timeline) {
	width := min(chartWidth, s.width-gutter)
	if narrower := s.width - 2*gutter; narrower >= minWidth {
		width = min(width, narrower) // leaves room for the note on the right
	}
	s.chart(label("Timeline"), timeAxis(t, width), plain(""))
	for _, row := range t.Rows {
		s.chart(plain(pad(row.Name, gutter)), rowStrip(t, row, width), quiet(row.Note))
	}
}

// position returns how many columns from the left an instant lies.
func position(t report.Timeline, at time.Duration, width int) float64 {
	return float64(at-t.Begin) / float64(max(t.End-t.Begin, 1)) * float64(width)
}

// rowStrip gives every level at least one column. Where several share a column,
// the highest is drawn, in the tone of any that has one.
func rowStrip(t report.Timeline, row report.Row, width int) strip {
	bars := newStrip(width, quiet("·"))
	heights := make([]float64, width)
	tones := make([]report.Tone, width)
	for _, level := range row.Levels {
		first := min(max(int(math.Round(position(t, level.Begin, width))), 0), width-1)
		end := min(int(math.Round(position(t, level.End, width))), width)
		for i := first; i < max(end, first+1); i++ {
			heights[i] = max(heights[i], level.Height)
			tones[i] = cmp.Or(level.Tone, tones[i])
			bars[i] = toned(bar(heights[i]), tones[i])
		}
	}
	return bars
}

// timeAxis has the deploy, and the times of both ends where it leaves them room.
func timeAxis(t report.Timeline, width int) strip {
	axis := newStrip(width, quiet("─"))
	left, right := t.BeginLabel+" ", " "+t.EndLabel
	first, last := width, 0
	if t.Deploy != nil {
		column := func(at time.Duration) int { return min(max(int(position(t, at, width)), 0), width-1) }
		first, last = axis.markDeploy(column(t.Deploy.Begin), column(max(t.Deploy.End, t.Deploy.Begin)))
	}
	if first >= widthOf(left) {
		axis.write(0, left, report.Quiet)
	}
	if last < width-widthOf(right) {
		axis.write(width, right, report.Quiet)
	}
	return axis
}

// markDeploy draws a double line with a name in it or beside it. It returns
// the first and the last column that it used.
func (r strip) markDeploy(first, last int) (int, int) {
	const name = " deploy "
	r.write(first, strings.Repeat("═", last-first+1), strong)
	switch {
	case last-first > len(name):
		r.write((first+last-len(name))/2+1, name, strong)
	case last+len(name) < len(r):
		r.write(last+1, name, strong)
		last += len(name)
	case first >= len(name):
		first -= len(name)
		r.write(first, name, strong)
	}
	return first, last
}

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
