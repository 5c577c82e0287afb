package terminal

import (
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// briefLines is how long the short summary may be before it does without its story and its target.
const briefLines = 20

// brief draws the short summary.
func (s *screen) brief(b report.Brief) {
	s.dense = true
	s.drawBrief(&b)
	for _, giveUp := range []func(){func() { b.Story = nil }, func() { b.Subject = "" }} {
		if len(b.Points) == 1 && strings.Count(s.out.String(), "\n") > briefLines {
			giveUp()
			s.out.Reset()
			s.drawBrief(&b)
		}
	}
}

// drawBrief puts the verdict last, where the eye is when a command ends.
func (s *screen) drawBrief(b *report.Brief) {
	if b.Subject != "" {
		s.line(label("Target"), plain(clip(b.Subject, s.width-gutter)))
	}
	s.section(report.Section{Blocks: b.Figures})
	s.oneLine("Story", b.Story)
	s.oneLine("Unchecked", b.Unchecked)
	s.list("Warning", report.Cells(report.Warn, b.Warnings...))
	s.line()

	lead := s.badge(b.Verdict)
	margin := spaces(min(widthOf(lead.Text)+1, len("FAIL: ")))
	for i, point := range b.Points {
		if i == 0 {
			s.hang(lead, margin, toned(point.Text, strong))
		} else {
			s.hang(toned("Also:", b.Verdict.Tone), margin, toned(point.Text, strong))
		}
		for _, line := range point.Evidence {
			s.line(margin, toned(clip(line.Text, s.width-widthOf(margin.Text)), line.Tone))
		}
		for _, line := range point.Output {
			s.line(margin, quiet("│ "), toned(clipMiddle(line.Text, s.width-widthOf(margin.Text)-2), line.Tone))
		}
		if point.Next != "" {
			s.say(plain(margin.Text[2:]+"→ "), plain(point.Next))
		}
		for _, line := range point.Fix { // never wrapped, so that it can be copied
			s.line(margin, plain(line))
		}
	}
	if b.Notice != "" {
		s.say(margin, toned(b.Notice, report.Warn))
	}
}

// hang writes a paragraph that begins after a lead, and goes on at a margin.
func (s *screen) hang(lead, margin, text report.Cell) {
	first := wrap(text.Text, max(s.width-widthOf(lead.Text)-1, 1))
	if len(first) == 0 {
		s.line(lead)
		return
	}
	s.line(lead, spaces(1), toned(first[0], text.Tone))
	if rest := strings.TrimSpace(safetext.Line(text.Text)[len(first[0]):]); rest != "" {
		s.say(margin, toned(rest, text.Tone))
	}
}

// oneLine writes as many of the parts as fit a line, and counts the rest.
func (s *screen) oneLine(name string, parts []report.Cell) {
	line, room := []report.Cell{label(name)}, s.width-gutter
	for i, part := range parts {
		var more string
		if rest := len(parts) - i - 1; rest > 0 {
			more = dot + human.Count(rest) + " more in -v"
		}
		switch {
		case i == 0:
			part.Text = clip(part.Text, room-widthOf(more))
		case widthOf(dot+part.Text+more) > room:
			s.line(append(line, quiet(dot+human.Count(len(parts)-i)+" more in -v"))...)
			return
		default:
			line, room = append(line, quiet(dot)), room-widthOf(dot)
		}
		line, room = append(line, part), room-widthOf(part.Text)
	}
	if len(parts) > 0 {
		s.line(line...)
	}
}

// clipMiddle shortens a line of a log, whose end says more than the date and the level at its start.
func clipMiddle(text string, width int) string {
	over := widthOf(text) - width
	if over <= 0 {
		return text
	}
	head, rest := cut(text, width/4)
	_, tail := cut(rest, over+1)
	return clip(head+"…"+tail, width)
}
