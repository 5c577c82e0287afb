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
		"count": human.Count[int64],
		"shape": func(block report.Block) string { return reflect.TypeOf(block).Name() },
	}).Parse(layout)
	if err != nil {
		return err
	}
	v := view{Report: r.At(report.Page), Style: template.CSS(style)}
	var hashes []string
	for _, name := range scriptNames {
		script, err := scripts.ReadFile(name)
		if err != nil {
			return err
		}
		v.Scripts = append(v.Scripts, template.JS(script))
		hashes = append(hashes, hash(string(script)))
	}
	v.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; " +
		"style-src " + hash(style) + "; script-src " + strings.Join(hashes, " ")
	out := bufio.NewWriter(w)
	if err := t.Execute(out, v); err != nil {
		return err
	}
	return out.Flush()
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
