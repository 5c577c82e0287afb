package runner

import (
	"io"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Outputs names where each format goes: a path, "-" for Stdout, or nowhere.
type Outputs struct {
	JSON, CSV, Timeline, Log, HTML, JUnit, Markdown, HLog string

	Stdout io.Writer
}

// format ties one output into an analysis.
type format struct {
	flag, path string
	attach     func(*analysis, io.Writer)
}

// secondsWriter is a format with a row for each second and class.
type secondsWriter interface {
	Start(history.Start) error
	Second(verdict.Second) error
}

func (o Outputs) formats() []format {
	atEnd := func(write func(io.Writer, *verdict.Summary) error) func(*analysis, io.Writer) {
		return func(a *analysis, w io.Writer) {
			a.finals = append(a.finals, func(s *verdict.Summary) error { return write(w, s) })
		}
	}
	return []format{
		{"log", o.Log, func(a *analysis, w io.Writer) { a.Tee = append(a.Tee, export.NewLog(w)) }},
		{"csv", o.CSV, func(a *analysis, w io.Writer) { a.Tee = append(a.Tee, export.NewCSV(w)) }},
		{"timeline", o.Timeline, func(a *analysis, w io.Writer) { a.seconds = append(a.seconds, export.NewTimeline(w)) }},
		{"hlog", o.HLog, func(a *analysis, w io.Writer) { a.seconds = append(a.seconds, export.NewHLog(w)) }},
		{"json", o.JSON, atEnd(export.WriteJSON)},
		{"junit", o.JUnit, atEnd(export.WriteJUnit)},
		{"markdown", o.Markdown, atEnd(export.WriteMarkdown)},
		{"html", o.HTML, func(a *analysis, w io.Writer) {
			plot := &verdict.Plot{}
			a.Tee = append(a.Tee, plot)
			atEnd(func(w io.Writer, s *verdict.Summary) error { return export.WriteHTML(w, s, plot) })(a, w)
		}},
	}
}
