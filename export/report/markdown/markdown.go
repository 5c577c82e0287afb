// Package markdown draws a report as GitHub- and GitLab-flavoured Markdown. All
// its text stays text: none becomes markup, a link, a mention or a table's border.
package markdown

import (
	"io"
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// Write writes a report.
func Write(w io.Writer, r *report.Report) error {
	var d document
	d.verdict(r)
	for _, section := range r.At(report.Document).Sections {
		d.add("### " + escape(section.Title))
		for _, block := range section.Blocks {
			d.block(block)
		}
	}
	_, err := io.WriteString(w, d.out.String())
	return err
}

type document struct{ out strings.Builder }

// add writes lines of Markdown, after a blank one.
func (d *document) add(lines ...string) {
	if len(lines) == 0 {
		return
	}
	if d.out.Len() > 0 {
		d.out.WriteByte('\n')
	}
	for _, line := range lines {
		d.out.WriteString(report.Inert(line) + "\n")
	}
}

func (d *document) verdict(r *report.Report) {
	signs := map[report.Tone]string{report.Good: "✅ ", report.Bad: "❌ ", report.Warn: "⚠️ "}
	d.add("## " + signs[r.Verdict.Tone] + escape(r.Title+": "+r.Verdict.Text))
	if r.Headline != "" {
		d.add(bold(r.Headline))
	}
	var items []string
	for _, reason := range r.Reasons {
		items = append(items, item("", reason))
	}
	if r.Next != "" {
		items = append(items, item("Next:", r.Next))
	}
	items = append(items, factItems(r.Scope)...)
	if r.Notice != "" {
		items = append(items, item(r.Notice, ""))
	}
	for _, warning := range r.Warnings {
		items = append(items, item("Warning:", warning))
	}
	d.add(append(items, item("Target:", r.Subject))...)
}

func (d *document) block(block report.Block) {
	switch b := block.(type) {
	case report.Facts:
		d.add(factItems(b)...)
	case report.List:
		var items []string
		for _, cell := range b.Items {
			items = append(items, item("", cell.Text))
		}
		d.add(items...)
	case report.Table:
		d.table(b)
	case report.Story:
		d.story(b)
	case report.Problems:
		d.problems(b)
	case report.IDs:
		d.add(item(b.Title+":", b.String()))
	case report.Listing:
		d.add(escape(b.Title + ":"))
		d.add(code("", b.Lines)...)
	}
}

func bold(text string) string {
	if text = escape(text); text == "" {
		return ""
	}
	return "**" + text + "**"
}

// item is an entry of a list, which begins with a lead in bold.
func item(lead, text string) string { return "- " + strings.TrimSpace(bold(lead)+" "+escape(text)) }

func factItems(facts report.Facts) []string {
	var items []string
	lead := ""
	for _, fact := range facts {
		if fact.Label != "" {
			lead = fact.Label + ":"
		}
		items = append(items, item(lead, fact.String()))
	}
	return items
}

// code returns lines of a program's output as an indented block.
func code(indent string, lines []string) []string {
	var block []string
	for _, line := range lines {
		block = append(block, indent+"    "+safetext.Line(line))
	}
	return block
}

// outputBelow returns a block of output that belongs to the list's last entry.
func outputBelow(output []report.Cell) []string {
	if len(output) == 0 {
		return nil
	}
	var lines []string
	for _, line := range output {
		lines = append(lines, line.Text)
	}
	return append([]string{""}, code("  ", lines)...)
}

func (d *document) story(story report.Story) {
	d.add(escape("All " + story.Origin + "."))
	var lines []string
	for _, moment := range story.Moments {
		text := moment.Text
		if moment.Clock != "" {
			text = moment.Clock + " " + text
		}
		lines = append(lines, item(moment.Offset, text))
		lines = append(lines, outputBelow(moment.Output)...)
	}
	d.add(lines...)
}

func (d *document) problems(problems report.Problems) {
	var lines []string
	for _, problem := range problems {
		lines = append(lines, item(problem.Title.Text, ""))
		lines = append(lines, outputBelow(problem.Output)...)
		example := problem.Example
		if problem.ID != "" {
			example += ", id " + problem.ID
		}
		for _, text := range []string{example, problem.Detail, problem.Advice} {
			if text != "" {
				lines = append(lines, "  "+item("", text))
			}
		}
	}
	d.add(lines...)
}

func (d *document) table(t report.Table) {
	head, rule := "|", "|"
	for _, column := range t.Columns {
		head += " " + escape(column.Name) + " |"
		if column.Words {
			rule += " --- |"
		} else {
			rule += " ---: |"
		}
	}
	lines := []string{head, rule}
	for _, cells := range t.Rows {
		lines = append(lines, row(cells))
	}
	d.add(lines...)
}

func row(cells []report.Cell) string {
	line := "|"
	for _, cell := range cells {
		if cell.Tone == report.Bad || cell.Tone == report.Warn {
			line += " " + bold(cell.Text) + " |"
		} else {
			line += " " + escape(cell.Text) + " |"
		}
	}
	return line
}
