// Package lab runs deploy experiments: real proxies and servers, and a deploy
// under load through the runner that users run.
package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Options say how experiments are run.
type Options struct {
	Binary   string // the loadcheck whose serve command is the demo backend
	Quick    bool
	Repeat   int    // runs of each case
	Parallel int    // runs at a time
	Keep     string // a folder for each run's logs and configs; empty to keep nothing
	// Abort, once closed, ends an interrupted run's wait for requests in flight.
	Abort <-chan struct{}
	// Done, if set, is called with each trial as it ends, one at a time.
	Done func(*Trial)
}

// Lab is a set of experiments that is ready to run.
type Lab struct {
	opts        Options
	experiments []*Experiment
	skipped     []Skipped
	tools       map[*Experiment]programSet
	images      imageStore

	mu       sync.Mutex // guards warnings, and calls of opts.Done
	warnings []string
}

// New finds the programs that the experiments need. An experiment that lacks
// one is skipped, unless that leaves nothing of what an argument asked for.
func New(ctx context.Context, experiments []*Experiment, opts Options) (*Lab, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("the lab stops and reloads processes with Unix signals: run it on Linux, macOS or WSL")
	}
	l := &Lab{opts: opts, tools: map[*Experiment]programSet{}, images: imageStore{names: map[string]string{}}}
	if err := l.chooseRunnable(ctx, experiments); err != nil {
		return nil, err
	}
	if opts.Keep == "" {
		return l, nil
	}
	// A kept run names its servers' logs, and may be judged again from anywhere.
	var err error
	if l.opts.Keep, err = filepath.Abs(opts.Keep); err == nil {
		err = os.MkdirAll(l.opts.Keep, 0o777)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the runs: %w", err)
	}
	return l, nil
}

func (l *Lab) chooseRunnable(ctx context.Context, experiments []*Experiment) error {
	programs := newFinder(ctx)
	missing := map[*Experiment][]string{}
	satisfied := map[string]bool{} // the arguments that have an experiment to run
	for _, e := range experiments {
		tools, problems := programs.findAll(ctx, e)
		if len(problems) > 0 {
			missing[e] = problems
			l.skipped = append(l.skipped, Skipped{Name: e.Name, Missing: problems})
			continue
		}
		tools[ownProgram] = Program{command: []string{l.opts.Binary}}
		l.tools[e] = tools
		l.experiments = append(l.experiments, e)
		for _, arg := range e.chosenBy {
			satisfied[arg] = true
		}
	}
	var fatal []string
	for e, problems := range missing {
		if slices.ContainsFunc(e.chosenBy, func(arg string) bool { return !satisfied[arg] }) {
			fatal = append(fatal, problems...)
		}
	}
	if len(fatal) > 0 {
		slices.Sort(fatal)
		return errors.New(strings.Join(slices.Compact(fatal), "\n"))
	}
	return nil
}

// plannedRuns lists the runs in rounds, so that a busy spell on the machine does
// not fall on all the repeats of one case.
func (l *Lab) plannedRuns() []plannedRun {
	var runs []plannedRun
	for repeat := 1; repeat <= l.opts.Repeat; repeat++ {
		for _, e := range l.experiments {
			for _, c := range e.Cases {
				runs = append(runs, plannedRun{lab: l, experiment: e, variant: c, repeat: repeat})
			}
		}
	}
	return runs
}

// Runs returns how many runs there are to do, not counting rollbacks.
func (l *Lab) Runs() int { return len(l.plannedRuns()) }

// Run runs the experiments. If ctx ends first, the report holds the runs that
// had finished. No process, container or image outlives the call.
func (l *Lab) Run(ctx context.Context) *Report {
	runs := l.plannedRuns()
	trials := make([][]*Trial, len(runs))
	running := make(chan struct{}, l.opts.Parallel)
	var workers sync.WaitGroup
	for i, run := range runs {
		running <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		workers.Go(func() {
			defer func() { <-running }()
			trials[i] = run.run(ctx)
			l.announce(trials[i])
		})
	}
	workers.Wait()
	l.warn(l.images.close())
	return l.report(slices.Concat(trials...))
}

func (l *Lab) announce(trials []*Trial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range trials {
		if l.opts.Done != nil {
			l.opts.Done(t)
		}
	}
}

// warn notes an error in cleaning up, which spoils no result.
func (l *Lab) warn(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.warnings = append(l.warnings, err.Error())
	}
}

func (l *Lab) report(trials []*Trial) *Report {
	report := &Report{
		Schema: 1, Tool: buildinfo.Version(), Quick: l.opts.Quick, Repeat: l.opts.Repeat,
		Verdict: result.Pass, Skipped: l.skipped, Warnings: l.warnings,
	}
	for _, e := range l.experiments {
		res := l.result(e, trials)
		if res.Verdict == result.Fail || report.Verdict == result.Pass {
			report.Verdict = res.Verdict
		}
		report.Results = append(report.Results, res)
	}
	return report
}

func (l *Lab) result(e *Experiment, trials []*Trial) *Result {
	tools := l.tools[e]
	res := &Result{
		Name: e.Name, Title: e.Title, Proxy: e.Proxy, ProxyVersion: tools[e.Proxy].Version,
		Finding: e.Finding, Columns: e.Columns, Checks: []Check{}, Rows: []Row{}, Trials: []*Trial{},
	}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		if name != ownProgram {
			res.Programs = append(res.Programs, tools[name])
		}
	}
	for _, t := range trials {
		if t.Experiment == e.Name {
			res.Trials = append(res.Trials, t)
		}
	}
	if e.Published != nil {
		res.Published = e.Published.Figures
		res.PublishedNote = e.Published.Note
	}
	res.tally(e, l.opts.Repeat)
	return res
}
