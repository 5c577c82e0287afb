package terminal

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
)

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
