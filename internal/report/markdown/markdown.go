// Package markdown writes GitHub- and GitLab-flavoured Markdown in which all
// that is passed in stays text: no markup, link, mention or table border.
package markdown

import (
	"io"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// Document is a Markdown text being built. The zero value is empty and ready.
type Document struct{ out strings.Builder }

// WriteTo implements io.WriterTo.
func (d *Document) WriteTo(w io.Writer) (int64, error) {
	n, err := io.WriteString(w, d.out.String())
	return int64(n), err
}

func (d *Document) block(lines ...string) {
	if len(lines) == 0 {
		return
	}
	if d.out.Len() > 0 {
		d.out.WriteByte('\n')
	}
	for _, line := range lines {
		d.out.WriteString(present.Inert(line) + "\n")
	}
}

// Title writes the top heading, which holds the verdict.
func (d *Document) Title(subject string, verdict present.Cell) {
	sign := map[present.Tone]string{present.Good: "✅ ", present.Bad: "❌ ", present.Warn: "⚠️ "}[verdict.Tone]
	d.block("## " + sign + escape(subject+": "+verdict.Text))
}

// Heading starts a section.
func (d *Document) Heading(text string) { d.block("### " + escape(text)) }

// Paragraph writes a paragraph, if there is any text.
func (d *Document) Paragraph(text string) {
	if text != "" {
		d.block(escape(text))
	}
}

// Item is an entry of a list, with the entries below it.
type Item struct {
	Lead  string // in bold
	Text  string
	Below []string
}

// Items makes an Item of each text.
func Items(lead string, texts []string) []Item {
	items := make([]Item, len(texts))
	for i, text := range texts {
		items[i] = Item{Lead: lead, Text: text}
	}
	return items
}

// Facts makes an Item of each fact.
func Facts(facts []present.Fact) []Item {
	items := make([]Item, len(facts))
	for i, fact := range facts {
		items[i] = Item{Lead: fact.Label + ":", Text: fact.String()}
	}
	return items
}

// List writes a bulleted list.
func (d *Document) List(items ...Item) {
	var lines []string
	for _, item := range items {
		lines = append(lines, "- "+strings.TrimSpace(bold(escape(item.Lead))+" "+escape(item.Text)))
		for _, below := range item.Below {
			if below != "" {
				lines = append(lines, "  - "+escape(below))
			}
		}
	}
	d.block(lines...)
}

// Table writes a table, if it has rows.
func (d *Document) Table(t present.Table) {
	if len(t.Rows) == 0 {
		return
	}
	head, rule := make([]present.Cell, len(t.Columns)), "|"
	for i, column := range t.Columns {
		head[i].Text = column.Name
		if column.Words {
			rule += " --- |"
		} else {
			rule += " ---: |"
		}
	}
	lines := []string{row(head), rule}
	for _, cells := range t.Rows {
		lines = append(lines, row(cells))
	}
	d.block(lines...)
}

func row(cells []present.Cell) string {
	line := "|"
	for _, cell := range cells {
		text := escape(cell.Text)
		if cell.Tone == present.Bad || cell.Tone == present.Warn {
			text = bold(text)
		}
		line += " " + text + " |"
	}
	return line
}

// Code writes lines of a program's output.
func (d *Document) Code(lines []string) {
	var indented []string
	for _, line := range lines {
		indented = append(indented, "    "+safetext.Line(line))
	}
	d.block(indented...)
}

func bold(text string) string {
	if text == "" {
		return ""
	}
	return "**" + text + "**"
}

var (
	word = regexp.MustCompile(`[^\p{Z}|]+`)
	// harmless matches a word that means nothing to Markdown or to a forge.
	harmless = regexp.MustCompile(`^(?:[+-]\d)?(?:[\pL\pN.,;'"()?→×…·–±≤≥]|\d%|\b[-/+]\b)*$|^/$`)
	// Some such words still become links, or lists or commands at a line's start.
	linked  = regexp.MustCompile(`(?i)www\.|gh-\d`)
	opening = regexp.MustCompile(`^(\d+)([.)](?: |$))|^(/)`)
	ticks   = regexp.MustCompile("`+")
)

// escape puts each word that could act as anything but text in a code span.
// Backslashes would not do: forges find mentions and links after rendering.
func escape(text string) string {
	text = strings.TrimSpace(safetext.Line(text))
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		core := strings.TrimRight(w, ".,;:)")
		if harmless.MatchString(core) && !linked.MatchString(w) {
			return w
		}
		return codeSpan(core) + w[len(core):]
	})
	text = opening.ReplaceAllString(text, `$1\$2$3`)
	// A pipe ends a table's cell even inside a code span, so it is in none.
	return strings.ReplaceAll(text, "|", "&#124;")
}

func codeSpan(text string) string {
	fence := "`"
	for _, run := range ticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
