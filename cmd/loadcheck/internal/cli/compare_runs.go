package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
)

// savedRuns is one side of a comparison.
type savedRuns struct {
	name     string
	runs     [][]string // each is one file, or the logs of one run's shards
	warnings []string
}

// findRuns sorts a folder's files by their content, since they may have any
// name. A run's other outputs often lie beside its log, so CSV files count
// only where there is no log.
func findRuns(ctx context.Context, path string) (savedRuns, error) {
	saved := savedRuns{name: path}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		saved.runs = [][]string{{path}}
		return saved, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return saved, err
	}
	var starts []history.Start
	var csvFiles [][]string
	var others []string
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		info, err := os.Stat(file)
		if strings.HasPrefix(entry.Name(), ".") || err == nil && !info.Mode().IsRegular() {
			continue
		}
		start, err := readStart(ctx, file)
		same := slices.IndexFunc(starts, func(other history.Start) bool { return sameRun(start, other) })
		namedLog := strings.Contains(entry.Name(), ".jsonl")
		namedCSV := strings.Contains(strings.ToLower(entry.Name()), ".csv")
		isCSV := start.Time.IsZero() && !namedLog // only a log has a start time
		switch {
		case err != nil && namedLog:
			return saved, err
		case err != nil, isCSV && !namedCSV:
			others = append(others, entry.Name())
		case isCSV:
			csvFiles = append(csvFiles, []string{file})
			others = append(others, entry.Name())
		case same >= 0:
			saved.runs[same] = append(saved.runs[same], file)
		default:
			starts = append(starts, start)
			saved.runs = append(saved.runs, []string{file})
		}
	}
	return saved, saved.useCSVsIfNoLogs(csvFiles, others)
}

// useCSVsIfNoLogs also warns of the other files, which are not read.
func (s *savedRuns) useCSVsIfNoLogs(csvFiles [][]string, others []string) error {
	if len(s.runs) == 0 {
		s.runs = csvFiles
		others = slices.DeleteFunc(others, func(name string) bool {
			return slices.ContainsFunc(csvFiles, func(run []string) bool { return filepath.Base(run[0]) == name })
		})
	}
	if len(s.runs) == 0 {
		return fmt.Errorf("%s holds no saved run: save each with --log", s.name)
	}
	if more := len(others) - 3; more > 1 {
		others = append(others[:3], human.Count(more)+" more")
	}
	if len(others) > 0 {
		s.warnings = append(s.warnings, fmt.Sprintf("in %s, not read as runs: %s", s.name, human.List(others)))
	}
	return nil
}

// sameRun holds for a run's shards, and for a copy of a log, which must not
// count as a repeat that agrees perfectly.
func sameRun(a, b history.Start) bool {
	// Repeats may have been given one --run-id, but they do not overlap in time.
	return !a.Time.IsZero() && a.RunID == b.RunID && a.Time.Sub(b.Time).Abs() <= a.Load.Duration/2
}

// startOnly is a history.Sink that stops at the start.
type startOnly struct {
	history.Sink
	start history.Start
}

// Error makes it the error by which it stops the reading.
func (*startOnly) Error() string { return "the start has been read" }

// Start implements history.Sink.
func (s *startOnly) Start(start history.Start) error {
	s.start = start
	return s
}

func readStart(ctx context.Context, path string) (history.Start, error) {
	file, err := os.Open(path)
	if err != nil {
		return history.Start{}, err
	}
	defer file.Close()
	var sink startOnly
	if err := export.Read(ctx, &sink, export.Source{Name: path, Reader: file}); !errors.Is(err, &sink) {
		return history.Start{}, err
	}
	return sink.start, nil
}

func (s *savedRuns) judge(ctx context.Context) (compare.Side, error) {
	side := compare.Side{Name: s.name}
	for _, files := range s.runs {
		// Gates play no part, and backend logs may be long gone.
		summary, err := loadcheck.Report(ctx, files, func(c *history.Criteria) { *c = history.Criteria{} },
			loadcheck.Outputs{})
		if err != nil {
			return side, err
		}
		name := files[0]
		if len(files) > 1 {
			name += " with " + human.Plural(len(files)-1, "more file")
		}
		side.Runs = append(side.Runs, compare.Run{Name: name, Summary: summary})
	}
	return side, nil
}
