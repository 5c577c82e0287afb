// Package page draws a report as one HTML file that needs no network. All its
// text stays text, and everything but the charts reads without scripts.
package page

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed scripts third_party/*/*.min.js
	scripts embed.FS
)

// scriptNames are in the order in which they must run.
var scriptNames = []string{
	"third_party/chart.js/chart.umd.min.js",
	"third_party/chartjs-plugin-zoom/chartjs-plugin-zoom.min.js",
	"scripts/format.js", "scripts/lanes.js", "scripts/charts.js", "scripts/explore.js", "scripts/main.js",
}

// RevisionHeader is where the server of a page says what its Revision is now.
const RevisionHeader = "Loadcheck-Revision"

// view is what page.html is given.
type view struct {
	*report.Report
	Policy  string
	Style   template.CSS
	Scripts []template.JS
}

// Write writes the page. Its Content-Security-Policy allows the embedded
// scripts and style, and nothing else.
func Write(w io.Writer, r *report.Report) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"text":  safetext.Line,
		"code":  code,
		"prose": prose,
		"count": human.Count[int64],
		"shape": func(block report.Block) string { return reflect.TypeOf(block).Name() },
	}).Parse(layout)
	if err != nil {
		return err
	}
	v := view{Report: r.At(report.Page), Style: template.CSS(style)}
	var hashes []string
	names, connect := scriptNames, ""
	if r.Revision != "" {
		names, connect = append(slices.Clip(names), "scripts/live.js"), "connect-src 'self'; "
	}
	for _, name := range names {
		script, err := scripts.ReadFile(name)
		if err != nil {
			return err
		}
		v.Scripts = append(v.Scripts, template.JS(script))
		hashes = append(hashes, hash(string(script)))
	}
	v.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; " + connect +
		"style-src " + hash(style) + "; script-src " + strings.Join(hashes, " ")
	out := bufio.NewWriter(w)
	if err := t.Execute(out, v); err != nil {
		return err
	}
	return out.Flush()
}

// code keeps the tabs of a line, which a config that is copied from the page needs.
func code(line string) string {
	parts := strings.Split(line, "\t")
	for i, part := range parts {
		parts[i] = safetext.Line(part)
	}
	return strings.Join(parts, "\t")
}

var flagName = regexp.MustCompile(`\B--?[a-zA-Z][a-z0-9-]{0,30}`)

// prose keeps each flag's name on one line, where a browser would break it at any hyphen.
func prose(text string) template.HTML {
	escaped := template.HTMLEscapeString(safetext.Line(text))
	return template.HTML(flagName.ReplaceAllString(escaped, `<span class="flag">$0</span>`))
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
