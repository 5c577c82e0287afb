package terminal

import (
	"io"
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	gutter = 10 // the width of the labels down the left
	dot    = " · "
	// Plain text is wrapped by whatever shows it.
	plainTextWidth = 1000
)

// Summary writes a run's result in a few lines, or if verbose, with every table.
func Summary(w io.Writer, summary *result.Summary, verbose bool) error {
	if verbose {
		return write(w, report.Run(summary, nil))
	}
	s := newScreen(w)
	s.brief(*report.Briefly(summary))
	return s.flush(w)
}

// Comparison writes what changed between two sets of runs.
func Comparison(w io.Writer, c *compare.Comparison) error { return write(w, report.Comparison(c)) }

// Sections writes the tables and lists of sections under their titles. A table keeps all its columns, however
// narrow the window.
func Sections(w io.Writer, sections []report.Section) error {
	s := newScreen(w)
	window := s.width
	for _, section := range sections {
		s.gap()
		indent := plain("")
		if section.Title != "" {
			s.say(indent, toned(section.Title, strong))
			indent = spaces(2)
		}
		for _, block := range section.Blocks {
			switch b := block.(type) {
			case report.Table:
				s.width = plainTextWidth
				s.apart(func() { s.table(b) })
				s.width = window
			case report.List:
				for _, item := range b.Items {
					s.say(indent, item)
				}
			}
		}
	}
	return s.flush(w)
}

// PlainText returns a report to be read from the top, without colour or pictures.
func PlainText(r *report.Report) string {
	s := &screen{width: plainTextWidth}
	s.verdict(r)
	s.facts(r.Scope)
	s.list("Warning", report.Cells(report.Warn, r.Warnings...))
	s.say(label("Target"), plain(r.Subject))
	for _, section := range r.At(report.Document).Sections {
		s.gap()
		s.section(section)
	}
	return strings.TrimSpace(s.out.String())
}

func write(w io.Writer, r *report.Report) error {
	s := newScreen(w)
	s.report(r)
	return s.flush(w)
}

func (s *screen) report(r *report.Report) {
	r = r.At(report.Screen)
	s.say(label("Target"), plain(r.Subject))
	for _, section := range r.Sections {
		if section.Figures {
			s.section(section)
		}
	}
	s.gap()
	for _, section := range r.Sections {
		if !section.Figures {
			s.section(section)
		}
	}
	s.list("Warning", report.Cells(report.Warn, r.Warnings...))
	s.facts(r.Scope)
	s.gap()
	s.verdict(r)
}

func (s *screen) badge(verdict report.Cell) report.Cell {
	if !s.colour {
		return plain(verdict.Text + ":")
	}
	return toned(" "+verdict.Text+" ", badge+verdict.Tone)
}

func (s *screen) verdict(r *report.Report) {
	lead := s.badge(r.Verdict)
	lines := report.Cells(strong, r.Reasons...)
	if r.Headline != "" {
		lines = append(report.Cells(strong, r.Headline), report.Cells(report.Plain, r.Reasons...)...)
	}
	if len(lines) == 0 {
		s.line(lead)
	}
	indent := widthOf(lead.Text) + 1
	for _, line := range lines {
		for _, piece := range wrap(line.Text, max(s.width-indent, 1)) {
			s.line(lead, spaces(indent-widthOf(lead.Text)), toned(piece, line.Tone))
			lead = plain("")
		}
	}
	if r.Next != "" {
		s.say(plain(spaces(indent).Text+"→ "), plain(r.Next))
	}
	if r.Notice != "" {
		s.say(plain(""), toned(r.Notice, report.Warn))
	}
}
