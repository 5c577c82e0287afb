// Package report turns a result into one list of sections. The packages
// terminal, page, markdown and junit only draw that list, so a new finding or
// figure is added here alone.
//
// A report's text may hold whatever a server sent. Whoever draws it must
// escape it.
package report

import (
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Report is a verdict, and the sections that explain it.
type Report struct {
	Title   string // the command that made it
	Subject string // what was judged
	When    string // by the wall clock, if that is known
	Verdict Cell
	// Headline says in plain words what happened, and Next what to do about it.
	Headline string
	Next     string
	Reasons  []string
	// Scope says how far the verdict reaches: what was proved, and what was not checked.
	Scope    Facts
	Warnings []string
	Notice   string // a warning that must stand right beside the verdict

	Tiles    []Tile
	Index    bool      // list the sections that have an Anchor
	Sections []Section // the most important first
	Footer   string
	// Revision, if set, makes a page reload once its server has another.
	Revision string

	// A test report has a case for each gate, and says when the run took place.
	Cases    []Case
	Started  time.Time // zero if it is not known
	Duration time.Duration
}

// Tile is a headline figure.
type Tile struct {
	Label string
	Value Cell
	Note  string
}

// Case is a gate as a test case.
type Case struct {
	Name   string
	Result result.Verdict
	Detail string
}

// Section is a titled part of a report.
type Section struct {
	Title  string
	Label  string // a word that stands for the title in a terminal's margin
	Note   string // how to read it; shown where there is room
	Anchor string // what a Cell's Link names
	// Figures says that the section holds measurements rather than findings. A
	// terminal is read from its end, so it draws such sections first.
	Figures bool
	Blocks  []Block
}

// Add appends sections. It leaves out empty blocks, and sections that have no others.
func (r *Report) Add(sections ...Section) {
	for _, section := range sections {
		section.Blocks = slices.DeleteFunc(slices.Clone(section.Blocks), Block.empty)
		if len(section.Blocks) > 0 {
			r.Sections = append(r.Sections, section)
		}
	}
}

// Tone is how a piece of text should strike the reader. The words must carry
// the meaning without it.
type Tone string

// The tones.
const (
	Plain Tone = ""
	Good  Tone = "good"
	Bad   Tone = "bad"
	Warn  Tone = "warn"
	Quiet Tone = "quiet"
)

// Cell is a piece of text with its tone.
type Cell struct {
	Text string
	Tone Tone
	Link string      // the Anchor of a section that tells more
	Href string      // or the path of a page that does, relative to this one
	Zoom *chart.Span // where on the report's time charts it happened
}

func plain(text string) Cell { return Cell{Text: text} }
func quiet(text string) Cell { return Cell{Text: text, Tone: Quiet} }

// Cells gives each text the same tone.
func Cells(tone Tone, texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Cell{Text: text, Tone: tone}
	}
	return cells
}

// Verdict writes the verdict of a whole report.
func Verdict(verdict result.Verdict) Cell {
	return Cell{Text: strings.ToUpper(string(verdict)), Tone: toneOf(verdict)}
}

func toneOf(verdict result.Verdict) Tone {
	switch verdict {
	case result.Pass:
		return Good
	case result.Fail:
		return Bad
	default:
		return Warn
	}
}
