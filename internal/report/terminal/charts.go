package terminal

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	chartWidth    = 60
	maxHistograms = 6
)

// bar returns a bar for a share of the full height. Even nothing has a foot.
func bar(share float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	return string(bars[min(max(int(share*float64(len(bars))), 0), len(bars)-1)])
}

// strip is a row of a chart, a cell for each column.
type strip []present.Cell

func newStrip(width int, fill present.Cell) strip { return slices.Repeat(strip{fill}, width) }

// write puts text over the strip from a column, or as near it as fits.
func (r strip) write(column int, text string, tone present.Tone) {
	runes := []rune(text)
	column = max(min(column, len(r)-len(runes)), 0)
	for i, char := range runes[:min(len(runes), len(r))] {
		r[column+i] = toned(string(char), tone)
	}
}

// chart writes a strip between its name and a note, which goes on a line of
// its own if it must.
func (s *screen) chart(name present.Cell, row strip, note present.Cell) {
	line := []present.Cell{name}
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

// timeline draws the run from left to right: its slowest request at each time,
// its failures, and an axis that shows the deploy.
func (s *screen) timeline(run *verdict.Summary) {
	if len(run.Overview) < 2 {
		return
	}
	width := min(chartWidth, s.width-gutter)
	if narrower := s.width - 2*gutter; narrower >= minWidth {
		width = min(width, narrower)
	}
	columns := spread(run, width)
	longest := slices.MaxFunc(columns, func(a, b verdict.Bin) int { return cmp.Compare(a.Max, b.Max) }).Max
	slowest, failed := newStrip(width, spaces(1)), newStrip(width, quiet("·"))
	for i, column := range columns {
		if column.Counts.Started() > 0 {
			slowest[i] = plain(bar(float64(column.Max) / float64(max(longest, 1))))
		}
		if errors := column.Counts.Errors(); errors > 0 {
			// A lone failure must stand out from the dots around it.
			failed[i] = toned(bar(max(float64(errors)/float64(column.Counts.Started()), 0.25)), present.Bad)
		} else if column.Counts.Unsent > 0 {
			failed[i] = toned("?", present.Warn)
		}
	}
	s.chart(label("Timeline"), timeAxis(run, width), plain(""))
	s.chart(plain(pad("slowest", gutter)), slowest, quiet("≤ "+human.Duration(longest)))
	if run.Counts.OK < run.Counts.Scheduled {
		s.chart(plain(pad("failed", gutter)), failed, plain(""))
	}
}

// spread shares the bins out among the columns, so that none is lost.
func spread(run *verdict.Summary, width int) []verdict.Bin {
	begin, end := present.Extent(run)
	column := func(at time.Duration) int {
		return min(int(math.Round(float64(at-begin)/float64(end-begin)*float64(width))), width)
	}
	columns := make([]verdict.Bin, width)
	for _, bin := range run.Overview {
		first := min(column(bin.Start), width-1)
		for i := first; i < max(column(bin.Start+bin.Width), first+1); i++ {
			columns[i].Max = max(columns[i].Max, bin.Max)
			columns[i].Counts.OK += bin.Counts.OK
			columns[i].Counts.HTTP += bin.Counts.Errors()
			columns[i].Counts.Unsent += bin.Counts.Unsent
		}
	}
	return columns
}

func timeAxis(run *verdict.Summary, width int) strip {
	begin, end := present.Extent(run)
	column := func(at verdict.Millis) int {
		return min(max(int(float64(time.Duration(at)-begin)/float64(max(end-begin, 1))*float64(width)), 0), width-1)
	}
	axis := newStrip(width, quiet("─"))
	left, right := human.Duration(begin)+" ", " "+human.Duration(end)
	deploy := run.Deploy
	from, to := len(left), 0
	if deploy != nil {
		from, to = column(deploy.Start), width-1
		if deploy.End != nil {
			to = max(column(*deploy.End), from)
		}
		const name = " deploy "
		axis.write(from, string(slices.Repeat([]rune("═"), to-from+1)), strong)
		switch {
		case to-from > len(name):
			axis.write((from+to-len(name))/2+1, name, strong)
		case to+len(name) < width:
			axis.write(to+1, name, strong)
			to += len(name)
		case from >= len(name):
			from -= len(name)
			axis.write(from, name, strong)
		}
	}
	if from >= len(left) {
		axis.write(0, left, present.Quiet)
	}
	if to < width-len(right) {
		axis.write(width, right, present.Quiet)
	}
	return axis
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
				axis.write(column, text, present.Quiet)
				free = column + widthOf(text) + 1
			}
		}
	}
	return axis
}

// histograms draws each class's latencies on one scale, and points at those
// that look retried.
func (s *screen) histograms(run *verdict.Summary) {
	all := run.Latency.Histogram
	if all == nil || all.Count() < 2 {
		return
	}
	scale := newLogScale(all.AtRank(1), all.Max(), min(chartWidth, s.width-gutter))
	s.chart(label("Histogram"), scale.axis(), plain(""))
	drawn := 0
	for _, name := range present.Classes(run) {
		class := run.Classes[name]
		suspected := class.Suspected != nil && *class.Suspected > 0
		if class.Latency.Max == nil || drawn >= maxHistograms && !suspected {
			continue
		}
		drawn++
		row := histogramStrip(class.Latency, scale)
		if !suspected {
			s.chart(plain(pad(name, gutter)), row, plain(""))
			continue
		}
		for _, suspect := range run.Retries.Suspects {
			if suspect.Class == name {
				row[scale.column(time.Duration(suspect.Latency))].Tone = present.Warn
			}
		}
		s.chart(plain(pad(name, gutter)), row, plain(""))
		s.pointAt(scale.column(time.Duration(*class.Latency.Max)), doubling(run, name))
	}
}

func histogramStrip(latency verdict.Percentiles, scale logScale) strip {
	counts := make([]int64, scale.width)
	for d, n := range latency.Histogram.All() {
		counts[scale.column(d)] += n
	}
	row, most := newStrip(scale.width, quiet("·")), slices.Max(counts)
	for i, n := range counts {
		if n > 0 {
			// The root keeps a small second hump in sight beside a tall first one.
			row[i] = plain(bar(math.Sqrt(float64(n) / float64(most))))
		}
	}
	return row
}

func doubling(run *verdict.Summary, class string) string {
	var ratio float64
	for _, burst := range run.Retries.Bursts {
		if burst.Class == class && burst.Usual > 0 {
			ratio = max(ratio, float64(burst.Longest)/float64(burst.Usual))
		}
	}
	text := human.Count(*run.Classes[class].Suspected) + " suspected of a retry"
	if ratio > 0 {
		text += ", at up to " + human.Number(math.Round(ratio*10)/10) + "× the usual"
	}
	return text
}

func (s *screen) pointAt(column int, text string) {
	if before := gutter + column - widthOf(text) - 1; before >= 0 {
		s.line(spaces(before), toned(text+" ↑", present.Warn))
		return
	}
	if gutter+column+2+widthOf(text) > s.width {
		column = 0
	}
	s.say(toned(spaces(gutter+column).Text+"↑ ", present.Warn), toned(text, present.Warn))
}
