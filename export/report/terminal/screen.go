// Package terminal shows runs to people at a terminal and in the logs of CI jobs.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const (
	defaultWidth = 80
	minWidth     = 30
	// Longer lines of prose are hard to read.
	maxWidth = 110
)

// screen builds output for one writer. All text goes through its line method,
// which keeps it from acting on a terminal or a CI runner.
type screen struct {
	width  int
	dense  bool // no blank lines
	live   bool // the cursor can be moved
	colour bool
	out    strings.Builder
}

func newScreen(w io.Writer) *screen {
	s := &screen{width: defaultWidth}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		s.width = columns
	}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		s.live = os.Getenv("TERM") != "dumb" && obeysEscapes(file)
		s.colour = s.live && os.Getenv("NO_COLOR") == ""
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			s.width = columns
		}
	}
	s.width = min(max(s.width, minWidth), maxWidth)
	return s
}

func (s *screen) flush(w io.Writer) error {
	if s.out.Len() == 0 {
		return nil
	}
	_, err := io.WriteString(w, s.out.String())
	return err
}

// Tones that only a terminal has.
const (
	strong report.Tone = "strong"
	badge  report.Tone = "badge " // followed by another tone
)

// sgr returns the parameters of the escape sequence that sets a tone.
func sgr(tone report.Tone) string {
	if rest, ok := strings.CutPrefix(string(tone), string(badge)); ok {
		return "1;7;" + sgr(report.Tone(rest))
	}
	switch tone {
	case report.Good:
		return "32"
	case report.Bad:
		return "31"
	case report.Warn:
		return "33"
	case report.Quiet:
		return "2"
	case strong:
		return "1"
	default:
		return ""
	}
}

func plain(text string) report.Cell { return report.Cell{Text: text} }
func quiet(text string) report.Cell { return toned(text, report.Quiet) }
func spaces(n int) report.Cell      { return plain(strings.Repeat(" ", max(n, 0))) }

func toned(text string, tone report.Tone) report.Cell { return report.Cell{Text: text, Tone: tone} }

func (s *screen) paint(cells ...report.Cell) string {
	var line strings.Builder
	for _, cell := range cells {
		text := safetext.Line(cell.Text)
		if code := sgr(cell.Tone); s.colour && code != "" && text != "" {
			text = "\x1b[" + code + "m" + text + "\x1b[0m"
		}
		line.WriteString(text)
	}
	return report.Inert(strings.TrimRight(line.String(), " "))
}

func (s *screen) line(cells ...report.Cell) { s.out.WriteString(s.paint(cells...) + "\n") }

// gap leaves one blank line between blocks.
func (s *screen) gap() {
	if text := s.out.String(); !s.dense && text != "" && !strings.HasSuffix(text, "\n\n") {
		s.line()
	}
}

func widthOf(text string) int { return uniseg.StringWidth(safetext.Line(text)) }

// cut splits text, made safe, after at most width columns.
func cut(text string, width int) (head, rest string) {
	text = safetext.Line(text)
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); {
		from, _ := clusters.Positions()
		if width -= clusters.Width(); width < 0 && from > 0 {
			return text[:from], text[from:]
		}
	}
	return text, ""
}

func clip(text string, width int) string {
	if widthOf(text) <= width {
		return text
	}
	head, _ := cut(text, width-1)
	return head + "…"
}

// pad fills a label up to a width, and leaves at least one space after it.
func pad(text string, width int) string {
	text = clip(text, width-1)
	return text + spaces(width-widthOf(text)).Text
}

// flow writes a label and then the parts, with separators between them,
// wrapping under the first part. A part is broken only if no line could hold it.
func (s *screen) flow(label report.Cell, separator string, parts ...report.Cell) {
	indent := widthOf(label.Text)
	room := max(s.width-indent, 1)
	line, used := []report.Cell{label}, 0
	for _, part := range parts {
		for i, piece := range wrap(part.Text, room) {
			if i > 0 || used > 0 && used+widthOf(separator+piece) > room {
				s.line(line...)
				line = []report.Cell{spaces(indent)}
				used = 0
			}
			if used > 0 {
				line = append(line, quiet(separator))
				used += widthOf(separator)
			}
			line = append(line, toned(piece, part.Tone))
			used += widthOf(piece)
		}
	}
	s.line(line...)
}

func wrap(text string, room int) (lines []string) {
	text = safetext.Line(text)
	for text != "" {
		head, rest := cut(text, room)
		if space := lastBreak(text[:min(len(head)+1, len(text))]); rest != "" && space > 0 {
			head, rest = text[:space], text[space:]
		}
		lines = append(lines, head)
		text = strings.TrimLeft(rest, " ")
	}
	return lines
}

// lastBreak finds the last space that does not follow a digit, so that a
// figure stays with its unit; failing that, the last space.
func lastBreak(text string) int {
	last := strings.LastIndexByte(text, ' ')
	if last > 0 && '0' <= text[last-1] && text[last-1] <= '9' {
		if earlier := strings.LastIndexByte(text[:last], ' '); earlier > 0 {
			return earlier
		}
	}
	return last
}

// say writes a label and a paragraph.
func (s *screen) say(label report.Cell, text report.Cell) { s.flow(label, " ", text) }
