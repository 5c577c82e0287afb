package terminal

import (
	"slices"

	"github.com/loadcheck/loadcheck/internal/report/present"
)

const (
	columnGap = 2
	// The first column, a name, is clipped to this so that the figures fit.
	maxNameWidth = 32
)

// table writes a grid. Where it is too wide it leaves out optional columns,
// and if that is not enough writes each row as a wrapped line.
func (s *screen) table(t present.Table) {
	if len(t.Rows) == 0 {
		return
	}
	head := make([]present.Cell, len(t.Columns))
	for i, column := range t.Columns {
		head[i] = quiet(column.Name)
	}
	head[0].Tone = strong
	rows := append([][]present.Cell{head}, t.Rows...)
	widths, fits := s.fit(t.Columns, rows)
	if !fits {
		s.stack(t)
		return
	}
	for _, row := range rows {
		var line []present.Cell
		for i, cell := range row {
			if widths[i] == 0 {
				continue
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
func (s *screen) fit(columns []present.Column, rows [][]present.Cell) (widths []int, fits bool) {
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
	for i, column := range slices.Backward(columns) {
		if total > s.width && column.Optional {
			total -= widths[i] + columnGap
			widths[i] = 0
		}
	}
	return widths, total <= s.width
}

func (s *screen) stack(t present.Table) {
	s.line(toned(clip(t.Columns[0].Name, s.width), strong))
	for _, row := range t.Rows {
		var parts []present.Cell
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
