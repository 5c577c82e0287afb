package lab

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// WriteJSON writes the report, with every run's summary.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var out strings.Builder
	verdicts := map[verdict.Result]int{}
	for _, result := range r.Results {
		verdicts[result.Verdict]++
		result.writeText(&out, r.Quick)
	}
	if r.Repeat > 1 {
		fmt.Fprintf(&out, "A case shows the median and range of %d runs. \"all runs\" adds up counts.\n", r.Repeat)
	}
	fmt.Fprintf(&out, "%s: %d as expected, %d not as expected, %d with no conclusion\n", human.Plural(len(r.Results), "experiment"),
		verdicts[verdict.Pass], verdicts[verdict.Fail], verdicts[verdict.Inconclusive])
	_, err := io.WriteString(w, out.String())
	return err
}

func (r *Result) writeText(out *strings.Builder, quick bool) {
	paragraph(out, "", fmt.Sprintf("%s: %s (%s %s)", r.Name, r.Title, r.Proxy, r.ProxyVersion))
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
