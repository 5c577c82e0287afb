package runner

import (
	"errors"
	"io"
	"os"

	"github.com/loadcheck/loadcheck/internal/runner/outfile"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// analysis is the Sink that takes a history, live or saved, to its summary and
// its outputs.
type analysis struct {
	history.Tee
	analyzer *verdict.Analyzer
	files    outfile.Set
	seconds  []secondsWriter
	finals   []func(*verdict.Summary) error
	// staged keeps existing files as they are until the whole history has proved
	// readable.
	staged  bool
	started bool
}

// newAnalysis opens the outputs, none of which may be one of the inputs.
func newAnalysis(outputs Outputs, inputs []string, staged bool) (*analysis, error) {
	a := &analysis{files: outfile.Set{Stdout: outputs.Stdout, Inputs: inputs}, staged: staged}
	options := verdict.Options{OpenLog: func(name string) (io.ReadCloser, error) { return os.Open(name) }}
	if outputs.Timeline != "" || outputs.HLog != "" {
		options.OnSecond = a.onSecond // it costs a histogram for each class
	}
	a.analyzer = verdict.New(options)
	a.Tee = history.Tee{a.analyzer}
	for _, format := range outputs.formats() {
		if format.path == "" {
			continue
		}
		file, err := a.files.Open(format.flag, format.path)
		if err != nil {
			return nil, a.close(false, err)
		}
		format.attach(a, file)
	}
	return a, nil
}

// Start implements history.Sink.
func (a *analysis) Start(start history.Start) error {
	err := a.files.Begin(a.staged)
	for _, w := range a.seconds {
		err = errors.Join(err, w.Start(start))
	}
	err = errors.Join(err, a.Tee.Start(start))
	a.started = err == nil
	return err
}

// onSecond leaves a failed write for close to report, since the analysis is
// still good.
func (a *analysis) onSecond(second verdict.Second) error {
	for _, w := range a.seconds {
		if err := outfile.Unreported(w.Second(second)); err != nil {
			return err
		}
	}
	return nil
}

// conclude follows a history that ended with err.
func (a *analysis) conclude(err error) (*verdict.Summary, error) {
	if !a.started || a.staged && err != nil {
		return nil, a.close(false, err)
	}
	summary, summaryErr := a.analyzer.Summary()
	if summaryErr != nil {
		return nil, a.close(!a.staged, errors.Join(outfile.Unreported(err), summaryErr))
	}
	for _, write := range a.finals {
		err = errors.Join(outfile.Unreported(err), outfile.Unreported(write(summary)))
	}
	return summary, a.close(true, err)
}

func (a *analysis) close(keep bool, err error) error {
	return errors.Join(outfile.Unreported(err), a.analyzer.Close(), a.files.Close(keep))
}
