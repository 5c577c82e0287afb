// Package lab runs deploy experiments: a real proxy and demo backends as child
// processes, and a deploy under load through the runner that users run.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Options say how experiments are run.
type Options struct {
	Binary   string // the loadcheck whose serve command is the backend
	Quick    bool
	Repeat   int    // runs of each case
	Parallel int    // runs at a time
	Keep     string // a folder for each run's logs and configs; empty to keep nothing
	// Abort, once closed, ends an interrupted run's wait for requests in flight.
	Abort <-chan struct{}
	// Done, if set, is told of each trial as it ends, one at a time.
	Done func(*Trial)
}

// Lab is a set of experiments that is ready to run.
type Lab struct {
	opts        Options
	experiments []*Experiment
	versions    map[string]string // by proxy
}

// New checks that the experiments can be run here.
func New(ctx context.Context, experiments []*Experiment, opts Options) (*Lab, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("the lab stops and reloads processes with Unix signals: run it on Linux, macOS or WSL")
	}
	l := &Lab{opts: opts, experiments: experiments, versions: map[string]string{}}
	var missing error
	for _, e := range experiments {
		if _, seen := l.versions[e.Proxy]; !seen {
			version, err := e.proxy.version(ctx)
			l.versions[e.Proxy], missing = version, errors.Join(missing, err)
		}
	}
	if missing != nil || opts.Keep == "" {
		return l, missing
	}
	// A kept run names its backend log, and may be judged again from anywhere.
	var err error
	if l.opts.Keep, err = filepath.Abs(opts.Keep); err == nil {
		err = os.MkdirAll(l.opts.Keep, 0o777)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the runs: %w", err)
	}
	return l, nil
}

// jobs lists the runs in rounds, so that a busy spell on the machine does not
// fall on all the repeats of one case.
func (l *Lab) jobs() []job {
	var jobs []job
	for repeat := 1; repeat <= l.opts.Repeat; repeat++ {
		for _, e := range l.experiments {
			for _, c := range e.Cases {
				jobs = append(jobs, job{opts: l.opts, experiment: e, variant: c, repeat: repeat})
			}
		}
	}
	return jobs
}

// Runs returns how many runs there are to do, not counting rollbacks.
func (l *Lab) Runs() int { return len(l.jobs()) }

// Run runs the experiments. If ctx ends first, the report holds the runs that
// had finished. No child process outlives the call.
func (l *Lab) Run(ctx context.Context) *Report {
	jobs := l.jobs()
	trials := make([][]*Trial, len(jobs))
	slots := make(chan struct{}, l.opts.Parallel)
	var workers sync.WaitGroup
	var telling sync.Mutex
	for i, j := range jobs {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		workers.Go(func() {
			defer func() { <-slots }()
			trials[i] = j.run(ctx)
			telling.Lock()
			defer telling.Unlock()
			for _, t := range trials[i] {
				if l.opts.Done != nil {
					l.opts.Done(t)
				}
			}
		})
	}
	workers.Wait()
	return l.report(slices.Concat(trials...))
}

func (l *Lab) report(trials []*Trial) *Report {
	report := &Report{Schema: 1, Tool: buildinfo.Version(), Quick: l.opts.Quick, Repeat: l.opts.Repeat, Verdict: verdict.Pass}
	for _, e := range l.experiments {
		result := &Result{
			Name: e.Name, Title: e.Title, Proxy: e.Proxy, ProxyVersion: l.versions[e.Proxy],
			Finding: e.Finding, Columns: e.Columns, Checks: []Check{}, Rows: []Row{},
			Trials: slices.DeleteFunc(append([]*Trial{}, trials...), func(t *Trial) bool { return t.Experiment != e.Name }),
		}
		if e.Published != nil {
			result.Published, result.PublishedNote = e.Published.Figures, e.Published.Note
		}
		result.tally(e, l.opts.Repeat)
		if result.Verdict == verdict.Fail || report.Verdict == verdict.Pass {
			report.Verdict = result.Verdict
		}
		report.Results = append(report.Results, result)
	}
	return report
}
