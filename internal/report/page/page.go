// Package page writes a report as one HTML file that needs no network. All
// that is passed in stays text.
package page

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed charts.js
	charts string
	//go:embed third_party/chart.js/chart.umd.min.js
	library string
)

// Page is a report: a verdict, and the sections that explain it.
type Page struct {
	Verdict  present.Cell
	Subject  string
	Reasons  []string
	Warnings []string
	Tiles    []Tile
	Sections []Section
	Footer   string
}

// Tile is a headline figure.
type Tile struct {
	Label string
	Value present.Cell
	Note  string
}

// Section is a titled part of a page. It shows those of its fields that are set.
type Section struct {
	Title, Note string
	Lead        present.Cell
	Charts      []Chart
	Story       []present.Moment
	Failures    []present.Failure
	Facts       []present.Fact
	Tables      []present.Table
	List        []string
	Folds       []Fold
	Gallery     []Chart // smaller, after all else
}

// Fold is preformatted text behind a title.
type Fold struct {
	Title string
	Lines []string
	Open  bool
}

// Add appends a section, if it has anything to show.
func (p *Page) Add(shown bool, section Section) {
	if shown {
		p.Sections = append(p.Sections, section)
	}
}

// Write writes the page. Its Content-Security-Policy allows the embedded
// script and style and nothing else.
func (p *Page) Write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{"text": safetext.Line}).Parse(layout)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	err = t.Execute(out, struct {
		*Page
		Policy          string
		Style           template.CSS
		Library, Script template.JS
	}{
		p,
		fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s %s", hash(style), hash(library), hash(charts)),
		template.CSS(style), template.JS(library), template.JS(charts),
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
