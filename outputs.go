package loadcheck

import (
	"io"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/junit"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// format is one kind of output.
type format struct {
	flag, path string
	// attach makes an analysis write the format to w.
	attach func(a *analysis, w io.Writer)
}

// secondsWriter is a format with a row for each second and class.
type secondsWriter interface {
	Start(history.Start) error
	Second(result.Second) error
}

func formats(o Outputs) []format {
	return []format{
		{"log", o.Log, fromHistory(export.NewLog)},
		{"csv", o.CSV, fromHistory(export.NewCSV)},
		{"timeline", o.Timeline, fromSeconds(export.NewTimeline)},
		{"hlog", o.HLog, fromSeconds(export.NewHLog)},
		{"json", o.JSON, fromSummary(export.WriteJSON)},
		{"junit", o.JUnit, fromReport(junit.Write)},
		{"markdown", o.Markdown, fromReport(markdown.Write)},
		{"html", o.HTML, attachHTML},
	}
}

// fromHistory attaches a format that is written as the history arrives.
func fromHistory[S history.Sink](newSink func(io.Writer) S) func(*analysis, io.Writer) {
	return func(a *analysis, w io.Writer) { a.Tee = append(a.Tee, newSink(w)) }
}

// fromSeconds attaches a format that is written second by second.
func fromSeconds[W secondsWriter](newWriter func(io.Writer) W) func(*analysis, io.Writer) {
	return func(a *analysis, w io.Writer) { a.seconds = append(a.seconds, newWriter(w)) }
}

// fromSummary attaches a format that is written at the end.
func fromSummary(write func(io.Writer, *result.Summary) error) func(*analysis, io.Writer) {
	return func(a *analysis, w io.Writer) {
		a.atEnd = append(a.atEnd, func(s *result.Summary) error { return write(w, s) })
	}
}

// fromReport attaches a format that draws the report.
func fromReport(write func(io.Writer, *report.Report) error) func(*analysis, io.Writer) {
	return fromSummary(func(w io.Writer, s *result.Summary) error { return write(w, report.Run(s, nil)) })
}

// attachHTML attaches the page, whose charts need the history as well as the summary.
func attachHTML(a *analysis, w io.Writer) {
	plot := &report.Plot{}
	a.Tee = append(a.Tee, plot)
	a.atEnd = append(a.atEnd, func(s *result.Summary) error { return page.Write(w, report.Run(s, plot)) })
}
