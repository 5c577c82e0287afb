package report

import (
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Block is a part of a Section: one of the types in this file. They are shapes,
// and know nothing of what they are filled with.
type Block interface{ empty() bool }

// Facts are labelled lines.
type Facts []Fact

// Fact is a labelled line, such as "Requests: 1,200 scheduled, 1,200 ok". One
// without a label continues the one before.
type Fact struct {
	Label string
	Parts []Cell
}

// String joins the parts.
func (f Fact) String() string {
	texts := make([]string, len(f.Parts))
	for i, part := range f.Parts {
		texts[i] = part.Text
	}
	return strings.Join(texts, " · ")
}

// List is a list of sentences. A single one is a paragraph.
type List struct{ Items []Cell }

// Table is a grid with a cell for each column in each row.
type Table struct {
	Columns []Column
	Rows    [][]Cell
}

// withoutEmptyColumns leaves out the columns in which no row has any text.
func (b Table) withoutEmptyColumns() Table {
	kept := Table{Rows: make([][]Cell, len(b.Rows))}
	for i, column := range b.Columns {
		if !slices.ContainsFunc(b.Rows, func(row []Cell) bool { return row[i].Text != "" }) {
			continue
		}
		kept.Columns = append(kept.Columns, column)
		for j, row := range b.Rows {
			kept.Rows[j] = append(kept.Rows[j], row[i])
		}
	}
	return kept
}

// Column heads a column of a Table.
type Column struct {
	Name     string
	Words    bool // it holds words, set to the left, rather than figures
	Optional bool // a narrow terminal may leave it out
}

// Story is what happened, in order of time.
type Story struct {
	Origin  string // what the moments' offsets count from
	Moments []Moment
}

// Moment is a line of a Story.
type Moment struct {
	Offset string // "+3.12 s"
	Clock  string // the wall-clock time, if it is known
	Cell
	Minor  bool   // a short report may leave it out
	Output []Cell // what commands printed just before; quiet lines matter less
}

// Problems are things that went wrong, the gravest first.
type Problems []Problem

// Problem is one way in which things went wrong.
type Problem struct {
	Title   Cell   // "2 transport stale_conn on reused connections"
	Detail  string // what was expected and what came
	Example string // when it first happened, and to what
	ID      string // the request of the example
	Output  []Cell // what commands printed about that request
	Advice  string
}

// Listing is preformatted text, such as a command's output.
type Listing struct {
	Title string
	Lines []string
	Open  bool // a page shows it unfolded
}

// IDs names requests or URLs, so that they can be looked up in a log.
type IDs struct {
	Title string
	IDs   []string
	Total int64 // how many there are, named or not
}

// String lists the ids, and counts those that are not named.
func (b IDs) String() string {
	text := strings.Join(b.IDs, ", ")
	if more := b.Total - int64(len(b.IDs)); more > 0 {
		text += " and " + human.Count(more) + " more"
	}
	return text
}

// Charts are pictures, which only a page draws.
type Charts []chart.Chart

// Gallery holds pictures that are drawn small, side by side.
type Gallery []chart.Chart

// Timeline is a run from left to right, for a terminal to draw in characters.
type Timeline struct {
	Stretch
	// BeginLabel and EndLabel stand at the two ends of the axis.
	BeginLabel, EndLabel string
	Deploy               *Stretch
	Rows                 []Row
}

// Stretch is a part of a Timeline.
type Stretch struct{ Begin, End time.Duration }

// Row is one figure along a Timeline.
type Row struct {
	Name, Note string
	Levels     []Level // where there is none, a dot is drawn
}

// Level is the height of a Row in one Stretch, from 0 to 1.
type Level struct {
	Stretch
	Height float64
	Tone   Tone
}

// Histograms are latencies on one scale, for a terminal to draw in characters.
type Histograms []Histogram

// Histogram is a row of Histograms.
type Histogram struct {
	Name    string
	Latency *histogram.Histogram // never empty
	Marked  []time.Duration      // latencies to point out
	Remark  string               // why they are pointed out
}

func (b Facts) empty() bool      { return len(b) == 0 }
func (b List) empty() bool       { return len(b.Items) == 0 }
func (b Table) empty() bool      { return len(b.Rows) == 0 }
func (b Story) empty() bool      { return len(b.Moments) == 0 }
func (b Problems) empty() bool   { return len(b) == 0 }
func (b Listing) empty() bool    { return len(b.Lines) == 0 }
func (b IDs) empty() bool        { return len(b.IDs) == 0 }
func (b Charts) empty() bool     { return len(b) == 0 }
func (b Gallery) empty() bool    { return len(b) == 0 }
func (b Timeline) empty() bool   { return len(b.Rows) == 0 }
func (b Histograms) empty() bool { return len(b) == 0 }
