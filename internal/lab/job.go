package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/lab/backend"
	"github.com/loadcheck/loadcheck/internal/runner"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// job is one repeat of one case.
type job struct {
	opts       Options
	experiment *Experiment
	variant    variant
	repeat     int
}

// run returns the job's trial and, if its failure set one off, the rollback's.
// It leaves out a trial that was interrupted.
func (j job) run(ctx context.Context) (trials []*Trial) {
	note := func(t *Trial, err error) {
		if err != nil {
			t.Error = err.Error()
		}
		if err == nil || ctx.Err() == nil {
			trials = append(trials, t)
		}
	}
	first := &Trial{Experiment: j.experiment.Name, Case: j.variant.Name, Repeat: j.repeat}
	second := *first
	kept := ""
	if j.opts.Keep != "" {
		// A case's folder then holds its repeats' logs, as compare wants them.
		kept = filepath.Join(j.opts.Keep, first.Experiment, first.Case, fmt.Sprint("run-", j.repeat))
		first.Log, second.Log = kept+".jsonl", filepath.Join(kept, "rollback.jsonl")
	}
	r, err := openRig(ctx, j.opts.Binary, j.experiment, j.variant.Setup, kept)
	if err != nil {
		first.Log = ""
		note(first, err)
		return trials
	}
	defer r.close()

	err = j.deploy(ctx, r, first, j.variant.Setup.Deploy, j.variant.Setup.ExpectVersion)
	note(first, err)
	if back := j.experiment.Rollback; err == nil && back != nil && first.Summary.Verdict == verdict.Fail {
		second.Rollback = true
		note(&second, j.deploy(ctx, r, &second, back.Deploy, back.ExpectVersion))
	}
	return trials
}

// deploy carries out steps under load, and fills in t.
func (j job) deploy(ctx context.Context, r *rig, t *Trial, steps []step, version string) error {
	plan, plot := j.plan(r, version), new(verdict.Plot)
	plan.Watch = plot
	sessions := make(chan *loadgen.Session, 1)
	plan.Started = func(s *loadgen.Session) { sessions <- s }
	stepErr := errors.New("the deploy never began")
	plan.Deploy.Func = func(ctx context.Context, out io.Writer) error {
		session := <-sessions
		stepErr = r.perform(ctx, steps, func(text string) {
			fmt.Fprintln(out, text)
			session.Mark(history.Mark{Kind: history.Note, Text: text})
		})
		return stepErr
	}

	summary, err := runner.Run(ctx, plan, runner.Outputs{Log: t.Log})
	if summary != nil {
		t.Summary, t.Plot = summary, plot
	}
	if err != nil {
		return err
	}
	if err := errors.Join(ctx.Err(), stepErr, r.intact()); err != nil {
		return err
	}
	if t.RanTwice, err = r.log.ranTwice(summary.Start.Time); err != nil {
		return err
	}
	return prove(summary, version)
}

func (j job) plan(r *rig, version string) runner.Plan {
	when := j.experiment.Timing
	if j.opts.Quick {
		when = j.experiment.Quick
	}
	load := j.variant.Setup.load(r.proxy.url())
	load.Duration, load.Seed, load.Abort = when.Dur, uint64(j.repeat), j.opts.Abort
	// Runs share the machine with each other. A late request shows as lag.
	load.MaxLag = 10 * time.Second
	load.Rules.AttemptsHeader = j.experiment.proxy.AttemptsHeader
	load.Criteria = history.Criteria{
		ExpectVersion: version, StableFor: when.StableFor,
		BackendLogs: []string{string(r.log)}, BackendLogMatches: []string{backend.ExecutionMatch},
	}
	// A deploy on a whole second would always fall on the same point of the
	// load's beat. Multiples of the golden ratio spread the repeats over it.
	_, phase := math.Modf(float64(j.repeat) * math.Phi)
	at := when.DeployAt + time.Duration(phase*float64(time.Second)/max(load.RPS, 1))
	return runner.Plan{Load: load, Deploy: runner.Deploy{At: at, Timeout: 10 * time.Minute, SettleTimeout: when.SettleTimeout}}
}

// prove checks, from the load's side, that the deploy happened under all of
// the load. Each step has proved itself from the processes' side.
func prove(s *verdict.Summary, version string) error {
	switch {
	case s.Deploy == nil || s.Deploy.End == nil || *s.Deploy.End > s.Duration:
		return errors.New("the load ended before the deploy did: raise dur")
	case s.Counts.Unsent > 0:
		return fmt.Errorf("%s went unsent: lower --parallel, or raise concurrency", human.Plural(s.Counts.Unsent, "request"))
	case version == "":
		return nil
	}
	i := slices.IndexFunc(s.Versions, func(v verdict.Version) bool { return v.Version == version })
	if i < 0 || len(s.Versions) < 2 {
		return fmt.Errorf("the load did not see the version change to %s", version)
	}
	for _, v := range s.Versions {
		if v.Last > s.Versions[i].Last {
			return fmt.Errorf("the load ended on %s, not on %s", v.Version, version)
		}
	}
	return nil
}
