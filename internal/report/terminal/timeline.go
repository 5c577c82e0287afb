package terminal

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// timeline draws a run from left to right: an axis that shows the deploy, the
// slowest request at each time, and the share that failed.
func (s *screen) timeline(t report.Timeline) {
	width := min(chartWidth, s.width-gutter)
	if narrower := s.width - 2*gutter; narrower >= minWidth {
		width = min(width, narrower) // leaves room for the note on the right
	}
	columns := spread(t, width)
	var longest time.Duration
	for _, column := range columns {
		longest = max(longest, column.Slowest)
	}
	slowest := newStrip(width, spaces(1))
	failed := newStrip(width, quiet("·"))
	for i, column := range columns {
		if column.Started > 0 {
			slowest[i] = plain(bar(float64(column.Slowest) / float64(max(longest, 1))))
		}
		if column.Failed > 0 {
			// A lone failure must stand out from the dots around it.
			failed[i] = toned(bar(max(float64(column.Failed)/float64(column.Started), 0.25)), report.Bad)
		} else if column.Unsent > 0 {
			failed[i] = toned("?", report.Warn)
		}
	}
	s.chart(label("Timeline"), timeAxis(t, width), plain(""))
	s.chart(plain(pad("slowest", gutter)), slowest, quiet("≤ "+human.Duration(longest)))
	if slices.ContainsFunc(columns, func(column report.Bin) bool { return column.Failed+column.Unsent > 0 }) {
		s.chart(plain(pad("failed", gutter)), failed, plain(""))
	}
}

// position returns how many columns from the left an instant lies.
func position(t report.Timeline, at time.Duration, width int) float64 {
	return float64(at-t.Begin) / float64(max(t.End-t.Begin, 1)) * float64(width)
}

// spread shares the bins out among the columns, so that none is lost.
func spread(t report.Timeline, width int) []report.Bin {
	columns := make([]report.Bin, width)
	for _, bin := range t.Bins {
		first := min(int(math.Round(position(t, bin.Begin, width))), width-1)
		end := min(int(math.Round(position(t, bin.End, width))), width)
		for i := first; i < max(end, first+1); i++ {
			columns[i].Slowest = max(columns[i].Slowest, bin.Slowest)
			columns[i].Started += bin.Started
			columns[i].Failed += bin.Failed
			columns[i].Unsent += bin.Unsent
		}
	}
	return columns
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
