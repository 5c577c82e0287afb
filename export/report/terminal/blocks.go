package terminal

import "github.com/loadcheck/loadcheck/export/report"

func label(text string) report.Cell { return toned(pad(text, gutter), strong) }

// section draws a section's blocks. Its label stands beside the first of them
// that leaves the margin free.
func (s *screen) section(section report.Section) {
	name := section.Label
	for _, block := range section.Blocks {
		switch b := block.(type) {
		case report.Facts:
			s.facts(b)
		case report.Table:
			s.apart(func() { s.table(b) })
		case report.Histograms:
			s.apart(func() { s.histograms(b) })
		case report.Timeline:
			s.apart(func() { s.timeline(b) })
		case report.IDs:
			s.say(label(""), quiet(b.Title+": "+b.String()))
		case report.Listing:
			s.say(label(""), plain(b.Title+":"))
			s.output(report.Cells(report.Quiet, b.Lines...))
		case report.List:
			s.list(name, b.Items)
			name = ""
		case report.Story:
			s.story(name, b)
			name = ""
		case report.Problems:
			s.problems(name, b)
			name = ""
		}
	}
}

// apart draws between blank lines.
func (s *screen) apart(draw func()) {
	s.gap()
	draw()
	s.gap()
}

func (s *screen) facts(facts report.Facts) {
	width := gutter
	for _, fact := range facts {
		width = max(width, widthOf(fact.Label)+1)
	}
	for _, fact := range facts {
		s.flow(toned(pad(fact.Label, width), strong), dot, fact.Parts...)
	}
}

func (s *screen) list(name string, items []report.Cell) {
	for _, item := range items {
		s.say(label(name), item)
		name = ""
	}
}

func (s *screen) story(name string, story report.Story) {
	s.say(label(name), quiet(story.Origin))
	width := gutter
	for _, moment := range story.Moments {
		width = max(width, widthOf(moment.Offset)+1)
	}
	for _, moment := range story.Moments {
		s.dated(stamp(moment.Offset, width), moment.Clock, moment.Cell)
		s.output(moment.Output)
	}
}

// dated writes a text after its times. In a narrow window it goes below them.
func (s *screen) dated(offset, clock string, text report.Cell) {
	times := offset
	if clock != "" {
		times += clock + "  "
	}
	if s.width-widthOf(times) < minWidth {
		s.say(plain(""), quiet(times))
		s.say(label(""), text)
		return
	}
	s.say(quiet(times), text)
}

// stamp sets a time to the right of a margin.
func stamp(when string, margin int) string { return spaces(margin-1-widthOf(when)).Text + when + " " }

// output quotes what a command printed.
func (s *screen) output(lines []report.Cell) {
	for _, line := range lines {
		s.say(quiet(spaces(gutter).Text+"│ "), line)
	}
}

func (s *screen) problems(name string, problems report.Problems) {
	for _, problem := range problems {
		s.flow(label(name), dot, problem.Title, plain(problem.Detail))
		name = ""
		example := []report.Cell{quiet(problem.Example)}
		if problem.ID != "" {
			example = append(example, quiet("id "+problem.ID))
		}
		s.flow(label(""), ", ", example...)
		s.output(problem.Output)
		if problem.Advice != "" {
			s.say(plain(spaces(gutter).Text+"→ "), plain(problem.Advice))
		}
	}
}
