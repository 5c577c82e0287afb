// Package present chooses the words and tables in which a result is shown, so
// that the terminal, Markdown and HTML all say the same. Its text may hold
// whatever a server sent: whoever writes it out must escape it.
package present

import (
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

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

// Verdict writes the verdict of a whole report.
func Verdict(result verdict.Result) Cell {
	return Cell{strings.ToUpper(string(result)), toneOf(result)}
}

func toneOf(result verdict.Result) Tone {
	switch result {
	case verdict.Pass:
		return Good
	case verdict.Fail:
		return Bad
	default:
		return Warn
	}
}

// Cell is a piece of text with its tone.
type Cell struct {
	Text string
	Tone Tone
}

// Column heads a column of a Table.
type Column struct {
	Name     string
	Words    bool // it holds words, set to the left, rather than figures
	Optional bool // a narrow terminal may leave it out
}

// Table is a grid with a cell for each column in each row. One without rows is
// not shown.
type Table struct {
	Columns []Column
	Rows    [][]Cell
}

// Fact is a labelled line, such as "Requests: 1,200 scheduled, 1,200 ok".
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

// runnerCommand matches what GitHub Actions, Azure Pipelines and TeamCity obey
// in a job's output: "::" at the start of a line, and "##[" or "##vso["
// anywhere in it.
var runnerCommand = regexp.MustCompile(`^[\s\p{Z}]*::|##[A-Za-z]*\[`)

// Inert returns a line that a CI runner will only print.
func Inert(line string) string {
	return runnerCommand.ReplaceAllStringFunc(line, func(command string) string {
		return strings.NewReplacer("::", `:\:`, "##", `#\#`).Replace(command)
	})
}

// Tail returns the last lines of a command's output, without control characters.
func Tail(output string, limit int) []string {
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(0, len(lines)-limit):]
	for i, line := range lines {
		lines[i] = safetext.Line(strings.ReplaceAll(line, "\t", "    "))
	}
	return lines
}
