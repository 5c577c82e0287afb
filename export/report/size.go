package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// Size is how much room a report has.
type Size int

// The sizes, from the smallest.
const (
	Screen   Size = iota // a terminal, with -v
	Document             // Markdown and JUnit: no more than a pull request's comment holds
	Page
)

// sized is a block that only reports of some sizes show.
type sized struct {
	Block
	smallest, largest Size
}

func from(smallest Size, block Block) Block { return sized{block, smallest, Page} }
func upTo(largest Size, block Block) Block  { return sized{block, Screen, largest} }

// limits say how long the lists of a report may be.
type limits struct {
	moments  int // in a Story, unless none of the rest is minor
	output   int // lines beside a Moment or a Problem
	width    int // of a line beside a Moment, in bytes
	problems int // that are explained; the rest are only named
	rows     int // of a Table
	lines    int // of a Listing
	ids      int
}

func (s Size) limits() limits {
	const all = math.MaxInt
	switch s {
	case Screen:
		return limits{moments: all, output: 5, width: 300, problems: all, rows: all, lines: 20, ids: 5}
	case Document:
		return limits{moments: 30, output: 5, width: 300, problems: 20, rows: 100, lines: 20, ids: 5}
	default:
		return limits{moments: all, output: all, width: all, problems: all, rows: all, lines: all, ids: all}
	}
}

// At returns the report as it is shown at a size. Every list that it cuts short says so.
func (r *Report) At(size Size) *Report {
	shown := *r
	shown.Sections = nil
	for _, section := range r.Sections {
		var blocks []Block
		for _, block := range section.Blocks {
			blocks = append(blocks, size.fit(block)...)
		}
		section.Blocks = blocks
		shown.Add(section)
	}
	return &shown
}

// fit returns what stands for a block at this size.
func (s Size) fit(block Block) []Block {
	limit := s.limits()
	switch b := block.(type) {
	case sized:
		if s < b.smallest || s > b.largest {
			return nil
		}
		return s.fit(b.Block)
	case Story:
		return limit.fitStory(b)
	case Problems:
		return limit.fitProblems(b)
	case Table:
		return b.atMost(limit.rows)
	case Listing:
		if len(b.Lines) > limit.lines {
			b.Title += fmt.Sprintf(" (the last %d of %s)", limit.lines, human.Plural(len(b.Lines), "line"))
			b.Lines = b.Lines[len(b.Lines)-limit.lines:]
			return []Block{b}
		}
	case IDs:
		b.IDs = b.IDs[:min(len(b.IDs), limit.ids)]
		return []Block{b}
	}
	return []Block{block}
}

func (b Table) atMost(rows int) []Block {
	over := len(b.Rows) - rows
	if over <= 0 {
		return []Block{b}
	}
	b.Rows = b.Rows[:rows]
	return []Block{b, leftOut(over, "more row")}
}

func leftOut(n int, noun string) Block {
	return List{Items: Cells(Quiet, "and "+human.Plural(n, noun)+" (-v and --html show all)")}
}

// fitOutput keeps the last lines, but never gives up the last that is not quiet.
func (l limits) fitOutput(lines []Cell, width int) []Cell {
	var kept []Cell
	loud := func(line Cell) bool { return line.Tone != Quiet }
	owed := slices.ContainsFunc(lines, loud)
	for _, line := range slices.Backward(lines) {
		owed = owed && !loud(line)
		if room := l.output - len(kept); room > 1 || room == 1 && !owed {
			line.Text = safetext.Clip(line.Text, width)
			kept = append(kept, line)
		}
	}
	slices.Reverse(kept)
	return kept
}

// fitStory leaves out minor moments, the last first, and never any other.
func (l limits) fitStory(story Story) []Block {
	over := len(story.Moments) - l.moments
	dropped := 0
	var kept []Moment
	for _, moment := range slices.Backward(story.Moments) {
		if moment.Minor && dropped < over {
			dropped++
			continue
		}
		moment.Output = l.fitOutput(moment.Output, l.width)
		kept = append(kept, moment)
	}
	slices.Reverse(kept)
	dropRepeatedOutput(kept)
	story.Moments = kept
	if dropped > 0 {
		return []Block{story, leftOut(dropped, "more note")}
	}
	return []Block{story}
}

// dropRepeatedOutput quotes each line only beside the first moment that follows it.
func dropRepeatedOutput(moments []Moment) {
	quoted := map[Cell]bool{}
	for i, moment := range moments {
		moments[i].Output = nil
		for _, line := range moment.Output {
			if !quoted[line] {
				moments[i].Output = append(moments[i].Output, line)
			}
			quoted[line] = true
		}
	}
}

func (l limits) fitProblems(problems Problems) []Block {
	var explained Problems
	var named Fact
	for i, problem := range problems {
		if i >= l.problems {
			named.Parts = append(named.Parts, problem.Title)
			continue
		}
		problem.Output = l.fitOutput(problem.Output, math.MaxInt) // an id may stand anywhere in a line
		explained = append(explained, problem)
	}
	if len(named.Parts) > 0 {
		return []Block{explained, Facts{named}}
	}
	return []Block{explained}
}
