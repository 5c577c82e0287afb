package terminal

import (
	"slices"

	"github.com/loadcheck/loadcheck/export/report"
)

const (
	columnGap = 2
	// The first column, a name, is abbreviated to this so that the figures fit.
	maxNameWidth = 32
	// An optional last column of words is clipped down to this before it is left out.
	minRemarkWidth = 16
)

// table writes a grid. Where it is too wide it leaves out optional columns,
// and if that is not enough writes each row as a wrapped line.
func (s *screen) table(t report.Table) {
	head := make([]report.Cell, len(t.Columns))
	for i, column := range t.Columns {
		head[i] = quiet(column.Name)
	}
	head[0].Tone = strong
	rows := append([][]report.Cell{head}, t.Rows...)
	widths, fits := s.fit(t.Columns, rows)
	if !fits {
		s.stack(t)
		return
	}
	var names []string
	for _, row := range t.Rows {
		names = append(names, row[0].Text)
	}
	for _, row := range rows {
		var line []report.Cell
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			if i == 0 {
				cell.Text = report.Abbreviate(cell.Text, names, widths[0])
			}
			cell.Text = clip(cell.Text, widths[i])
			slack := spaces(widths[i] - widthOf(cell.Text))
			if t.Columns[i].Words {
				line = append(line, cell, slack, spaces(columnGap))
			} else {
				line = append(line, slack, cell, spaces(columnGap))
			}
		}
		s.line(line...)
	}
}

// fit returns each column's width, zero for one that is left out.
func (s *screen) fit(columns []report.Column, rows [][]report.Cell) (widths []int, fits bool) {
	widths = make([]int, len(columns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], widthOf(cell.Text))
		}
	}
	widths[0] = min(max(widths[0], gutter-columnGap), maxNameWidth)
	total := -columnGap
	for _, width := range widths {
		total += width + columnGap
	}
	if last := len(columns) - 1; total > s.width && columns[last].Optional && columns[last].Words {
		narrower := max(widths[last]-(total-s.width), min(widths[last], minRemarkWidth))
		total -= widths[last] - narrower
		widths[last] = narrower
	}
	for i, column := range slices.Backward(columns) {
		if total > s.width && column.Optional {
			total -= widths[i] + columnGap
			widths[i] = 0
		}
	}
	return widths, total <= s.width
}

// stack writes each row as a line that wraps, with the name of each column.
func (s *screen) stack(t report.Table) {
	s.line(toned(clip(t.Columns[0].Name, s.width), strong))
	for _, row := range t.Rows {
		var parts []report.Cell
		for i, cell := range row[1:] {
			if cell.Text != "" {
				parts = append(parts, toned(t.Columns[i+1].Name+" "+cell.Text, cell.Tone))
			}
		}
		label := row[0]
		if widthOf(label.Text) >= gutter {
			s.say(plain(""), label)
			label.Text = ""
		}
		s.flow(toned(pad(label.Text, gutter), label.Tone), dot, parts...)
	}
}
