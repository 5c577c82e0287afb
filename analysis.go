package loadcheck

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/junit"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/outfile"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// origin says where a history comes from, which decides when earlier outputs
// are given up.
type origin int

const (
	// liveRun empties its outputs at once, so that a process that is killed
	// leaves no earlier run's verdict behind.
	liveRun origin = iota
	// savedRun leaves existing files as they are until the whole history has
	// proved readable.
	savedRun
)

// analysis is the Sink that takes a history to its summary and its outputs.
type analysis struct {
	history.Tee
	origin   origin
	analyzer *verdict.Analyzer
	files    outfile.Set
	seconds  []secondsWriter
	atEnd    []func(*result.Summary) error
	started  bool // the history's start was accepted
}

// newAnalysis opens the outputs, none of which may be one of the inputs.
func newAnalysis(outputs Outputs, inputs []string, from origin) (*analysis, error) {
	stdout := cmp.Or(outputs.Stdout, io.Writer(os.Stdout))
	a := &analysis{origin: from, files: outfile.Set{Stdout: stdout, Inputs: inputs}}
	options := verdict.Options{OpenLog: func(name string) (io.ReadCloser, error) { return os.Open(name) }}
	if outputs.Timeline != "" || outputs.HLog != "" {
		options.OnSecond = a.onSecond // it costs a histogram for each class
	}
	a.analyzer = verdict.New(options)
	a.Tee = history.Tee{a.analyzer}
	for _, format := range formats(outputs) {
		if format.path == "" {
			continue
		}
		file, err := a.files.Open(format.flag, format.path)
		if err != nil {
			return nil, a.close(false, err)
		}
		format.attach(a, file)
	}
	if outputs.Summary != nil {
		fromSummary(func(w io.Writer, s *result.Summary) error {
			return terminal.Summary(w, s, outputs.Verbose)
		})(a, outputs.Summary)
	}
	if err := a.files.Begin(from == savedRun); err != nil {
		return nil, a.close(false, err)
	}
	return a, nil
}

// Start implements history.Sink.
func (a *analysis) Start(start history.Start) error {
	var err error
	for _, w := range a.seconds {
		err = errors.Join(err, w.Start(start))
	}
	err = errors.Join(err, a.Tee.Start(start))
	a.started = err == nil
	return err
}

// onSecond leaves a failed write for close to report, since the analysis can
// go on without that output.
func (a *analysis) onSecond(second result.Second) error {
	for _, w := range a.seconds {
		if err := outfile.Unreported(w.Second(second)); err != nil {
			return err
		}
	}
	return nil
}

// conclude makes the summary and finishes the outputs. Its argument is the error
// with which the history ended, if any.
func (a *analysis) conclude(err error) (*result.Summary, error) {
	unreadable := a.origin == savedRun && err != nil
	if !a.started || unreadable {
		return nil, a.close(false, err)
	}
	err = outfile.Unreported(err)
	summary, summaryErr := a.analyzer.Summary()
	if summaryErr != nil {
		// A live run's log is worth keeping even without a summary.
		return nil, a.close(a.origin == liveRun, errors.Join(err, summaryErr))
	}
	for _, write := range a.atEnd {
		err = errors.Join(err, outfile.Unreported(write(summary)))
	}
	return summary, a.close(true, err)
}

// close releases everything, and returns err with any failures of the outputs.
func (a *analysis) close(keepOutputs bool, err error) error {
	return errors.Join(outfile.Unreported(err), a.analyzer.Close(), a.files.Close(keepOutputs))
}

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
		{"csv", o.CSV, attachCSV},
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

// attachCSV attaches the CSV, whose last cell depends on the verdict.
func attachCSV(a *analysis, w io.Writer) {
	csv := export.NewCSV(w)
	a.Tee, a.atEnd = append(a.Tee, csv), append(a.atEnd, csv.Conclude)
}

// attachHTML attaches the page, whose charts need the history as well as the summary.
func attachHTML(a *analysis, w io.Writer) {
	plot := &report.Plot{}
	a.Tee = append(a.Tee, plot)
	a.atEnd = append(a.atEnd, func(s *result.Summary) error { return page.Write(w, report.Run(s, plot)) })
}
