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

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// plannedRun is one repeat of one case.
type plannedRun struct {
	lab        *Lab
	experiment *Experiment
	variant    variant
	repeat     int
}

// run returns the run's trial and, if its failure set one off, the rollback's.
// It leaves out a trial that was interrupted.
func (p plannedRun) run(ctx context.Context) (trials []*Trial) {
	record := func(t *Trial, err error) {
		if err != nil {
			t.Error = err.Error()
		}
		if err == nil || ctx.Err() == nil {
			trials = append(trials, t)
		}
	}
	first := &Trial{Experiment: p.experiment.Name, Case: p.variant.Name, Repeat: p.repeat}
	second := &Trial{Experiment: p.experiment.Name, Case: p.variant.Name, Repeat: p.repeat, Rollback: true}
	records := ""
	if keep := p.lab.opts.Keep; keep != "" {
		// A case's folder then holds its repeats' logs, as compare wants them.
		records = filepath.Join(keep, first.Experiment, first.Case, fmt.Sprint("run-", p.repeat))
	}
	bed, err := p.lab.openTestbed(ctx, p.experiment, p.variant.Setup, records)
	if err != nil {
		record(first, err)
		return trials
	}
	defer func() { p.lab.warn(bed.close()) }()
	if records != "" {
		first.Log = records + ".jsonl"
		second.Log = filepath.Join(records, "rollback.jsonl")
	}

	err = p.deploy(ctx, bed, first, p.variant.Setup.Deploy, p.variant.Setup.ExpectVersion)
	record(first, err)
	if back := p.experiment.Rollback; err == nil && back != nil && first.Summary.Verdict == result.Fail {
		record(second, p.deploy(ctx, bed, second, back.Deploy, back.ExpectVersion))
	}
	return trials
}

// deploy carries out steps under load, and fills in t.
func (p plannedRun) deploy(ctx context.Context, bed *testbed, t *Trial, steps []step, version string) error {
	plot := new(report.Plot)
	audit, err := newAudit(bed.driver.logs())
	if err != nil {
		return err
	}
	sessions := make(chan *loadgen.Session, 1)
	stepErr := errors.New("the deploy never began")

	plan, err := p.plan(bed, version)
	if err != nil {
		return err
	}
	plan.Watch = history.Tee{plot, audit}
	plan.Load.Sources = []loadgen.Source{{Control: func(_ context.Context, s *loadgen.Session) { sessions <- s }}}
	plan.Deploy.Func = func(ctx context.Context, _ io.Writer) error {
		session := <-sessions
		stepErr = bed.perform(ctx, steps, func(text string) {
			session.Mark(history.Mark{Kind: history.Note, Text: text})
		})
		return stepErr
	}

	plan.Outputs.Log = t.Log
	summary, err := loadcheck.Run(ctx, plan)
	if summary != nil {
		t.Summary = summary
		t.Plot = plot
	}
	if err != nil {
		return err
	}
	if err := errors.Join(ctx.Err(), stepErr, bed.checkAlive()); err != nil {
		return err
	}
	t.NotDeployed = notDeployed(summary, steps)
	if err := checkDeployedUnderLoad(summary, version); err != nil {
		return err
	}
	// Most servers log an answer just after they have sent it.
	if err := sleep(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	unlogged, err := audit.compare(t)
	// A stack's log that lacks these could lack double executions too. The demo
	// backend logs everything, so there the proxy must have answered them.
	if unlogged > 0 && p.experiment.stack.Driver != backendDriver {
		return fmt.Errorf("the servers' logs lack %s that succeeded", human.Plural(unlogged, "request"))
	}
	return err
}

func (p plannedRun) plan(bed *testbed, version string) (loadcheck.Plan, error) {
	when := p.experiment.Timing
	if p.lab.opts.Quick {
		when = p.experiment.Quick
	}
	load, err := p.experiment.load(p.variant.Setup, bed.addr)
	load.Duration = when.Dur
	load.Seed = uint64(p.repeat)
	load.Abort = p.lab.opts.Abort
	// Runs share the machine with each other. A late request shows as lag.
	load.MaxLag = 10 * time.Second
	load.Criteria = history.Criteria{ExpectVersion: version, StableFor: when.StableFor}
	if len(load.Requests) > 0 {
		// Their servers share it too, so a gate that any answer meets stands in for the comparison of speed.
		load.Criteria.Asserts = []string{"p50<1h"}
	}
	for _, log := range bed.driver.logs() {
		load.Criteria.BackendLogs = append(load.Criteria.BackendLogs, log.path)
		load.Criteria.BackendLogMatches = []string{log.beganText}
	}
	// A deploy on a whole second would always fall at the same point between two
	// requests. Multiples of the golden ratio spread the repeats evenly over that gap.
	_, share := math.Modf(float64(p.repeat) * math.Phi)
	gap := float64(time.Second) / max(load.RPS, 1)
	deploy := loadcheck.Deploy{
		At: when.DeployAt + time.Duration(share*gap), Timeout: 10 * time.Minute, SettleTimeout: when.SettleTimeout,
	}
	return loadcheck.Plan{Load: load, Deploy: deploy}, err
}

// notDeployed reports whether steps installed a version that never answered.
func notDeployed(s *result.Summary, steps []step) bool {
	return slices.ContainsFunc(steps, func(step step) bool {
		return step.Install != "" && versionIndex(s, step.Install) < 0
	})
}

func versionIndex(s *result.Summary, version string) int {
	return slices.IndexFunc(s.Versions, func(v result.Version) bool { return v.Version == version })
}

// checkDeployedUnderLoad checks, from the load's side, that the whole deploy
// happened under the whole load.
func checkDeployedUnderLoad(s *result.Summary, version string) error {
	switch {
	case s.Deploy == nil || s.Deploy.End == nil || *s.Deploy.End > s.Duration:
		return errors.New("the load ended before the deploy did: raise dur")
	case s.Counts.Unsent > 0:
		unsent := human.Plural(s.Counts.Unsent, "request")
		return fmt.Errorf("%s went unsent: lower --parallel, or raise concurrency", unsent)
	case version == "":
		return nil
	}
	i := versionIndex(s, version)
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
