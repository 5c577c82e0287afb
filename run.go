package loadcheck

import (
	"context"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/commandlog"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Run carries out the plan. A service that fails the check is no error, so test
// the summary's Verdict.
//
// An error without a summary was found before any load was sent. An error with
// one says why the run ended early, or why an output is not whole. Cancelling ctx
// interrupts the run, which then cannot pass.
func Run(ctx context.Context, plan Plan) (*result.Summary, error) {
	plan, a, sinks, err := prepare(plan)
	if err != nil {
		return nil, err
	}
	if plan.WaitReady > 0 {
		probe := awaitReady(ctx, plan)
		if !probe.ok && ctx.Err() == nil {
			return a.conclude(probe.giveUp(plan, sinks))
		}
	}
	if plan.AwaitsDeploy() {
		return a.conclude(awaitDeploy(ctx, plan, a))
	}
	return a.conclude(loadgen.Run(ctx, withSources(plan, a.analyzer), sinks))
}

// prepare returns a valid plan with what it implies, its analysis, and all that is to receive its history.
func prepare(plan Plan) (Plan, *analysis, history.Tee, error) {
	if err := plan.Validate(); err != nil {
		return plan, nil, nil, err
	}
	plan = plan.WithImplied()
	a, err := newAnalysis(plan.Outputs, plan.Load.Criteria.BackendLogs, liveRun)
	if err != nil {
		return plan, nil, nil, err
	}
	sinks := history.Tee{a}
	if plan.Watch != nil {
		sinks = append(sinks, plan.Watch)
	}
	return plan, a, sinks, nil
}

// withCommands returns the plan's load, with the sources that record its commands' output and its cluster's events.
func withCommands(plan Plan) (loadgen.Config, *commandlog.Recorder) {
	load := plan.Load
	follows := load.Criteria.Follows
	load.Secrets = slices.Concat(load.Secrets, secret.InCommands(follows...), secret.InCommands(plan.Deploy.Command))
	load.Sources = slices.Clip(load.Sources)
	if workload := load.Criteria.Kube; workload != "" {
		load.Sources = append(load.Sources, plan.Cluster.Source(workload))
	}
	lines := commandlog.New(load, plan.FollowDir)
	if plan.HasDeploy() || len(follows) > 0 {
		load.Sources = append(load.Sources, lines.Source())
	}
	return load, lines
}

// withSources also adds the sources that run the deploy and fail fast.
func withSources(plan Plan, analyzer *verdict.Analyzer) loadgen.Config {
	load, lines := withCommands(plan)
	failed, fail := context.WithCancel(context.Background())
	failFast := &failFast{analyzer: analyzer, duration: load.Duration, onBroken: fail}
	if plan.FailFast {
		load.Sources = append(load.Sources, loadgen.Source{Before: failFast.attach, Watch: failFast})
	}
	if plan.HasDeploy() {
		d := &deployer{plan: plan, analyzer: analyzer, lines: lines, failedFast: failed}
		load.Sources = append(load.Sources, loadgen.Source{Control: d.control, Watch: shardLoss{onLoss: fail}})
	}
	return load
}

// failFast watches the history, and stops the load once a gate is broken for good.
type failFast struct {
	history.Discard
	analyzer *verdict.Analyzer
	duration time.Duration // of the load; zero if it has none
	onBroken func()

	session *loadgen.Session
	done    bool
}

func (f *failFast) attach(_ context.Context, session *loadgen.Session) error {
	f.session = session
	return nil
}

// Records implements history.Sink.
func (f *failFast) Records([]history.Record) error {
	f.check()
	return nil
}

// Mark implements history.Sink. Events, such as a stream's end, can break a gate too.
func (f *failFast) Mark(mark history.Mark) error {
	if mark.Event != nil {
		f.check()
	}
	return nil
}

func (f *failFast) check() {
	if f.done || !f.analyzer.Broken() {
		return
	}
	f.done = true
	// A load that has run its whole course did not end early.
	if f.duration == 0 || f.session.Now() < f.duration {
		f.session.Mark(history.Mark{Kind: history.FailFast})
		f.session.Stop()
	}
	f.onBroken()
}
