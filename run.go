package loadcheck

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/output"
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
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	plan = plan.WithImplied()
	a, err := newAnalysis(plan.Outputs, plan.Load.Criteria.BackendLogs, liveRun)
	if err != nil {
		return nil, err
	}
	sinks := history.Tee{a}
	if plan.Watch != nil {
		sinks = append(sinks, plan.Watch)
	}
	if plan.WaitReady > 0 {
		probe := awaitReady(ctx, plan)
		if !probe.ready() && ctx.Err() == nil {
			return a.conclude(probe.giveUp(plan, sinks))
		}
	}
	return a.conclude(runLoad(ctx, plan, a.analyzer, sinks))
}

// runLoad sends the load, runs the deploy beside it, and ends the load when the
// service has settled or, with FailFast, when a gate is broken.
func runLoad(ctx context.Context, plan Plan, analyzer *verdict.Analyzer, sinks history.Tee) error {
	// Failing fast ends the waits before and after a deploy, but never the deploy.
	waiting, stopWaiting := context.WithCancel(context.Background())
	defer stopWaiting()
	failFast := newFailFast(analyzer, plan.Load.Duration, stopWaiting)
	if plan.FailFast {
		sinks = append(sinks, failFast)
	}

	lines := output.NewRecorder(sinks)
	follows := plan.Load.Criteria.Follows

	load := plan.Load
	load.Secrets = slices.Concat(load.Secrets, secret.InCommands(follows...), secret.InCommands(plan.Deploy.Command))
	load.Alongside = func(ctx context.Context, session *loadgen.Session) {
		defer context.AfterFunc(ctx, stopWaiting)()
		failFast.attach(session)
		if plan.Started != nil {
			plan.Started(session)
		}
		lines.Begin(ctx, session, follows, plan.FollowDir)
		var callers sync.WaitGroup
		defer callers.Wait()
		if plan.Load.Alongside != nil {
			callers.Go(func() { plan.Load.Alongside(ctx, session) })
		}

		if !plan.HasDeploy() || !waitUntil(waiting, session, plan.Deploy.At) || ctx.Err() != nil {
			return
		}
		session.Mark(history.Mark{Kind: history.DeployStart, Text: string(stack.In(plan.Deploy.Command))})
		session.Mark(runDeploy(ctx, plan.Deploy, lines))
		if plan.FollowsDeploy() && ctx.Err() == nil {
			newSettler(plan, analyzer).settle(waiting, session)
		}
	}
	return loadgen.Run(ctx, load, lines)
}

// waitUntil waits for a time on the run's clock. It returns false if ctx ends first.
func waitUntil(ctx context.Context, session *loadgen.Session, at time.Duration) bool {
	select {
	case <-time.After(at - session.Now()):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
