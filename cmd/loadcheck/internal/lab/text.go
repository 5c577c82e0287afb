package lab

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WriteJSON writes the report, with every run's summary.
func WriteJSON(w io.Writer, r *Report) error { return safetext.WriteJSON(w, r) }

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var text report.Report
	verdicts := map[result.Verdict]int{}
	for _, res := range r.Results {
		verdicts[res.Verdict]++
		text.Add(res.textSection(r.Quick))
	}
	var notes []string
	if r.Repeat > 1 {
		notes = append(notes,
			fmt.Sprintf(`A case shows the median and range of %d runs. "all runs" adds up counts.`, r.Repeat))
	}
	tally := fmt.Sprintf("%s: %d as expected, %d not as expected, %d with no conclusion",
		human.Plural(len(r.Results)+len(r.Skipped), "experiment"),
		verdicts[result.Pass], verdicts[result.Fail], verdicts[result.Inconclusive])
	if len(r.Skipped) > 0 {
		tally += fmt.Sprintf(", %d skipped", len(r.Skipped))
	}
	notes = append(append(notes, r.notes()...), tally)
	text.Add(report.Section{Blocks: []report.Block{report.List{Items: report.Cells(report.Plain, notes...)}}})
	return terminal.Sections(w, text.Sections)
}

// notes returns a sentence for each missing program, with the experiments that
// were skipped for it, and then the warnings.
func (r *Report) notes() []string {
	skippedFor := map[string][]string{}
	for _, skipped := range r.Skipped {
		for _, problem := range skipped.Missing {
			skippedFor[problem] = append(skippedFor[problem], skipped.Name)
		}
	}
	var notes []string
	for _, problem := range slices.Sorted(maps.Keys(skippedFor)) {
		notes = append(notes, fmt.Sprintf("Skipped %s, because %s.", human.List(skippedFor[problem]), problem))
	}
	for _, warning := range r.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	return notes
}

// ranOn names the experiment's programs with their versions.
func (r *Result) ranOn() string {
	var names []string
	for _, program := range r.Programs {
		names = append(names, strings.TrimSpace(program.Name+" "+program.Version))
	}
	return cmp.Or(strings.Join(names, ", "), "its own command")
}

func (r *Result) textSection(quick bool) report.Section {
	var published report.List
	if note := r.PublishedNote; note != "" && len(r.Rows) > 0 {
		if quick {
			note += " Ours were shortened by --quick."
		}
		published.Items = report.Cells(report.Plain, "Published: "+note)
	}
	return report.Section{
		Title:  fmt.Sprintf("%s: %s (%s)", r.Name, r.Title, r.ranOn()),
		Blocks: []report.Block{r.table("verdict", Row.verdicts), published, r.errorList(), r.conclusionList()},
	}
}

// WriteList writes each experiment's name and title.
func WriteList(w io.Writer, experiments []*Experiment) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, e := range experiments {
		fmt.Fprintf(columns, "%s\t%s\n", safetext.Line(e.Name), safetext.Line(e.Title))
	}
	return columns.Flush()
}

// table has each case's median and range, the total where there is more than one run, and the published figures.
// Its last column judges each case.
func (r *Result) table(lastColumn string, judge func(Row) report.Cell) report.Table {
	if len(r.Rows) == 0 {
		return report.Table{}
	}
	table := report.Table{Columns: []report.Column{{Name: "case", Words: true}}}
	for _, f := range r.Columns {
		table.Columns = append(table.Columns, report.Column{Name: f.heading()})
	}
	table.Columns = append(table.Columns, report.Column{Name: lastColumn, Words: true})
	add := func(label string, last report.Cell, text func(Figure) string) {
		cells := []report.Cell{{Text: label}}
		for _, f := range r.Columns {
			cells = append(cells, report.Cell{Text: text(f)})
		}
		table.Rows = append(table.Rows, append(cells, last))
	}
	addCases := func(rollbacks bool) {
		for _, row := range r.Rows {
			if row.isRollback() == rollbacks {
				add(row.Case, judge(row), func(f Figure) string { return row.show(f, (*Cell).spread) })
			}
		}
	}
	addCases(false)
	if r.Total.Runs > 1 {
		add(fmt.Sprintf("all %d runs", r.Total.Runs), report.Cell{}, func(f Figure) string {
			return r.Total.show(f, func(c *Cell, f Figure) string { return f.format(c.Overall) })
		})
	}
	if len(r.Published) > 0 {
		add("published", report.Cell{}, func(f Figure) string {
			if value, ok := r.Published[f]; ok {
				return f.format(value)
			}
			return ""
		})
	}
	addCases(true) // below the total, which leaves them out
	return table
}

func (f Figure) heading() string {
	if class, _ := f.split(); class != "" {
		f = Figure(class + " " + string(f[len(class)+1:]))
	}
	return strings.ReplaceAll(string(f), "_", " ")
}

func (row Row) show(f Figure, text func(*Cell, Figure) string) string {
	switch cell := row.Cells[f]; {
	case cell == nil:
		return "unknown"
	case cell.Runs < row.Runs:
		return fmt.Sprintf("%s in %d of %d", text(cell, f), cell.Runs, row.Runs)
	default:
		return text(cell, f)
	}
}

// spread writes the median and, if the runs differ, their range.
func (c *Cell) spread(f Figure) string {
	median := f.format(c.Median)
	low, high := f.format(c.Min), f.format(c.Max)
	if low == high {
		return median
	}
	if _, unit, ok := strings.Cut(median, " "); ok {
		low = strings.TrimSuffix(low, " "+unit)
		high = strings.TrimSuffix(high, " "+unit)
	}
	return fmt.Sprintf("%s (%s–%s)", median, low, high)
}

func (row Row) verdicts() report.Cell {
	var parts []string
	for _, result := range []result.Verdict{result.Fail, result.Inconclusive, result.Pass} {
		n := row.Verdicts[result]
		if n == row.Runs {
			return report.Cell{Text: string(result)}
		}
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", result))
		}
	}
	return report.Cell{Text: strings.Join(parts, ", ")}
}

func (r *Result) errorList() (list report.List) {
	for _, trial := range r.Trials {
		if trial.Error != "" {
			text := fmt.Sprintf("%s, run %d proved nothing: %s", trial.Label(), trial.Repeat, trial.Error)
			list.Items = append(list.Items, report.Cell{Text: text, Tone: report.Warn})
		}
	}
	return list
}

func (r *Result) conclusionList() report.List {
	tone := report.Plain
	if r.Verdict != result.Pass {
		tone = report.Verdict(r.Verdict).Tone
	}
	return report.List{Items: report.Cells(tone, r.conclusion())}
}

// conclusion says in a sentence or two whether the finding held.
func (r *Result) conclusion() string {
	var missed []string
	for _, c := range r.Checks {
		if !c.Held {
			missed = append(missed, c.describeFailure())
		}
	}
	switch {
	case r.Verdict == result.Inconclusive:
		return "No conclusion: a run is missing, or did not carry out its deploy under load."
	case len(missed) > 0:
		return "NOT as expected: " + strings.Join(missed, "; ") + ". The expected finding was: " + r.Finding
	case len(r.Checks) == 0:
		return "The experiment has no conditions to check. " + r.Finding
	default:
		return "As expected: " + r.Finding
	}
}

func (c Check) describeFailure() string {
	text := c.Expr + ", but it is unknown"
	if c.Value != nil {
		text = fmt.Sprintf("%s, but it is %g", c.Expr, *c.Value)
	}
	if c.Case != "" {
		return c.Case + " should have " + text
	}
	return "all runs together should have " + text
}
