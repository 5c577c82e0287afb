package terminal

import (
	"slices"

	"github.com/loadcheck/loadcheck/export/report"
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
