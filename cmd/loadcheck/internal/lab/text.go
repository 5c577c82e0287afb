package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WriteJSON writes the report, with every run's summary.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(safetext.JSON(w))
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var out strings.Builder
	verdicts := map[result.Verdict]int{}
	for _, result := range r.Results {
		verdicts[result.Verdict]++
		result.writeText(&out, r.Quick)
	}
	if r.Repeat > 1 {
		fmt.Fprintf(&out, "A case shows the median and range of %d runs. \"all runs\" adds up counts.\n", r.Repeat)
	}
	for _, note := range r.Notes() {
		paragraph(&out, "", note)
	}
	fmt.Fprintf(&out, "%s: %d as expected, %d not as expected, %d with no conclusion",
		human.Plural(len(r.Results)+len(r.Skipped), "experiment"),
		verdicts[result.Pass], verdicts[result.Fail], verdicts[result.Inconclusive])
	if len(r.Skipped) > 0 {
		fmt.Fprintf(&out, ", %d skipped", len(r.Skipped))
	}
	out.WriteString("\n")
	_, err := io.WriteString(w, out.String())
	return err
}

// Notes returns a sentence for each missing program, with the experiments that
// were skipped for it, and then the warnings.
func (r *Report) Notes() []string {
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

// RanOn names the experiment's programs with their versions.
func (r *Result) RanOn() string {
	var names []string
	for _, program := range r.Programs {
		names = append(names, strings.TrimSpace(program.Name+" "+program.Version))
	}
	return cmp.Or(strings.Join(names, ", "), "its own command")
}

func (r *Result) writeText(out *strings.Builder, quick bool) {
	paragraph(out, "", fmt.Sprintf("%s: %s (%s)", r.Name, r.Title, r.RanOn()))
	if len(r.Rows) > 0 {
		out.WriteString("\n")
		writeColumns(out, "  ", r.Table())
		out.WriteString("\n")
		if note := r.PublishedNote; note != "" {
			if quick {
				note += " Ours were shortened by --quick."
			}
			paragraph(out, "  ", "Published: "+note)
		}
	}
	for _, t := range r.Trials {
		if t.Error != "" {
			paragraph(out, "  ", fmt.Sprintf("Error in %s, run %d: %s", t.Label(), t.Repeat, t.Error))
		}
	}
	paragraph(out, "  ", r.Conclusion())
	out.WriteString("\n")
}

// WriteList writes each experiment's name and title.
func WriteList(w io.Writer, experiments []*Experiment) error {
	var table [][]string
	for _, e := range experiments {
		table = append(table, []string{e.Name, e.Title})
	}
	var out strings.Builder
	writeColumns(&out, "", table)
	_, err := io.WriteString(w, out.String())
	return err
}

func writeColumns(out *strings.Builder, indent string, table [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, line := range table {
		for _, cell := range line {
			fmt.Fprint(columns, safetext.Line(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, indent+strings.TrimRight(line, " \n"))
	}
}

func paragraph(out *strings.Builder, indent, text string) {
	const width = 80
	line := ""
	for _, word := range strings.Fields(text) {
		if line != "" && len(indent+line+word) >= width {
			fmt.Fprintln(out, indent+line[1:])
			line = ""
		}
		line += " " + safetext.Line(word)
	}
	fmt.Fprintln(out, indent+strings.TrimSpace(line))
}
