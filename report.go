package loadcheck

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Report judges a saved run again: one log, one CSV, or the logs of its shards.
// The name "-" is standard input. If adjust is not nil it may change the saved
// criteria. Errors are as Run's.
func Report(
	ctx context.Context, files []string, adjust func(*history.Criteria), outputs Outputs,
) (*result.Summary, error) {
	if adjust == nil {
		adjust = func(*history.Criteria) {}
	}
	var given history.Criteria
	adjust(&given)
	var sources []export.Source
	for _, name := range files {
		if name == "-" {
			sources = append(sources, export.Source{Name: "standard input", Reader: os.Stdin})
			continue
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		sources = append(sources, export.Source{Name: name, Reader: file})
	}
	// A backend log that is named now must exist. One that only the saved run
	// names may be long gone, which is just a warning.
	for _, name := range given.BackendLogs {
		if _, err := os.Stat(name); err != nil {
			return nil, fmt.Errorf("--backend-log: %w", err)
		}
	}
	a, err := newAnalysis(outputs, slices.Concat(files, given.BackendLogs), savedRun)
	if err != nil {
		return nil, err
	}
	return a.conclude(export.Read(ctx, &rejudged{Sink: a, adjust: adjust}, sources...))
}

// rejudged passes on a history with changed criteria.
type rejudged struct {
	history.Sink
	adjust func(*history.Criteria)
	// otherGoal says that the run waited for something other than what is asked
	// now. If it gave up waiting, that is then no failure.
	otherGoal bool
}

// Start implements history.Sink.
func (r *rejudged) Start(start history.Start) error {
	saved := start.Criteria
	r.adjust(&start.Criteria)
	asked := start.Criteria
	r.otherGoal = saved.StableFor != asked.StableFor ||
		saved.ExpectVersion != asked.ExpectVersion ||
		saved.ExpectChange != asked.ExpectChange
	return r.Sink.Start(start)
}

// Mark implements history.Sink.
func (r *rejudged) Mark(mark history.Mark) error {
	if mark.Kind == history.GaveUp && r.otherGoal {
		mark.Kind = history.Note
		mark.Text = "the run gave up waiting for what it was then asked"
	}
	return r.Sink.Mark(mark)
}
