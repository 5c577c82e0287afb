package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// The files of a deploy's folder.
const (
	logFile     = "run.jsonl"
	summaryFile = "summary.json"
	reportFile  = "report.html"
	entryFile   = "deploy.json"
)

// The store's own files.
const (
	lockFile      = "lock"
	incidentsFile = "incidents.json"
	unfinished    = ".new" // ends the name of a file that is being replaced
)

// idFormat numbers the deploys, since the clock may go back.
const idFormat = "deploy-%06d"

// store is the folder of one watcher. Its lists have the oldest first, and they stay right if the disk does not.
type store struct {
	dir  string
	root *os.Root
	lock *flock.Flock
	keep int

	deploys   []deploy
	incidents []incident
	numbered  int
}

// openStore takes the folder for itself, and judges what an earlier watcher left unfinished in it.
func openStore(ctx context.Context, dir string, keep int) (_ *store, err error) {
	s := &store{keep: keep}
	if s.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	s.lock = flock.New(filepath.Join(dir, lockFile))
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another watcher is using %s: give each its own", dir)
	}
	if s.root, err = os.OpenRoot(dir); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *store) close() error { return errors.Join(s.root.Close(), s.lock.Close()) }

func (s *store) load(ctx context.Context) error {
	entries, err := fs.ReadDir(s.root.FS(), ".")
	if err != nil {
		return err
	}
	var numbers []int
	for _, entry := range entries {
		var n int
		if _, err := fmt.Sscanf(entry.Name(), "deploy-%d", &n); err == nil && entry.IsDir() &&
			entry.Name() == fmt.Sprintf(idFormat, n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	for _, s.numbered = range numbers {
		d := deploy{Verdict: running}
		id := fmt.Sprintf(idFormat, s.numbered)
		s.read(filepath.Join(id, entryFile), &d)
		if d.ID = id; d.Verdict == running {
			s.recover(ctx, &d)
		}
		s.deploys = append(s.deploys, d)
	}
	s.read(incidentsFile, &s.incidents)
	_ = s.prune() // it is tried again after each verdict, which says if it fails
	return ctx.Err()
}

// recover judges a deploy by as much of its log as was written. If that cannot be saved, the next start does it again.
func (s *store) recover(ctx context.Context, d *deploy) {
	outputs := s.outputs(d.ID)
	log := []string{outputs.Log}
	outputs.Log = ""
	summary, err := loadcheck.Report(ctx, log, nil, outputs)
	if summary == nil {
		summary, _ = loadcheck.Report(ctx, log, nil, loadcheck.Outputs{})
	}
	d.setResult(summary, err)
	if summary == nil || !summary.Complete && d.Verdict == result.Inconclusive {
		d.Headline = "the watcher stopped, or could not save the run, before this deploy had been judged"
	}
	if info, statErr := s.root.Stat(d.ID); statErr == nil && d.StartTime.IsZero() {
		d.StartTime = info.ModTime().UTC().Truncate(time.Millisecond)
	}
	if err == nil {
		_ = s.write(filepath.Join(d.ID, entryFile), d)
	}
}

func (s *store) outputs(id string) loadcheck.Outputs {
	in := func(name string) string { return filepath.Join(s.dir, id, name) }
	return loadcheck.Outputs{Log: in(logFile), JSON: in(summaryFile), HTML: in(reportFile)}
}

// begin adds a deploy, and returns where its results go.
func (s *store) begin(r loadcheck.Rollout) (loadcheck.Outputs, error) {
	s.numbered++
	d := deploy{ID: fmt.Sprintf(idFormat, s.numbered), Verdict: running, Headline: "it has not settled yet"}
	d.setRollout(r)
	s.deploys = append(s.deploys, d)
	if err := s.root.Mkdir(d.ID, 0o777); err != nil {
		return loadcheck.Outputs{}, err
	}
	return s.outputs(d.ID), s.write(filepath.Join(d.ID, entryFile), d)
}

func (s *store) newest() *deploy { return &s.deploys[len(s.deploys)-1] }

// finish saves the verdict of the newest deploy.
func (s *store) finish() error {
	d := s.newest()
	return errors.Join(s.prune(), s.write(filepath.Join(d.ID, entryFile), d))
}

// prune removes the oldest deploys. It leaves a folder in which someone has put files of their own.
func (s *store) prune() (err error) {
	for ; len(s.deploys) > s.keep; s.deploys = s.deploys[1:] {
		id := s.deploys[0].ID
		for _, name := range []string{logFile, summaryFile, reportFile, entryFile + unfinished, entryFile} {
			if failed := s.root.Remove(filepath.Join(id, name)); !errors.Is(failed, fs.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
		_ = s.root.Remove(id)
	}
	return err
}

func (s *store) addIncident(i incident) error {
	s.incidents = append(s.incidents[max(0, len(s.incidents)+1-s.keep):], i)
	return s.write(incidentsFile, s.incidents)
}

// read leaves the value as it is if the file is missing or broken.
func (s *store) read(name string, value any) {
	if text, err := s.root.ReadFile(name); err == nil {
		_ = json.Unmarshal(text, value)
	}
}

// write replaces a file in one step, so that neither a kill nor a full disk leaves half of it.
func (s *store) write(name string, value any) error {
	file, err := s.root.Create(name + unfinished)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err != nil {
		_ = s.root.Remove(name + unfinished)
		return err
	}
	return s.root.Rename(name+unfinished, name)
}
