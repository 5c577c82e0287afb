package runner

import (
	"context"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Run carries out the plan. With no summary, the error was found before any
// load was sent. With one, it is why the run ended early or an output is not
// whole.
func Run(ctx context.Context, plan Plan, outputs Outputs) (*verdict.Summary, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	plan = plan.withImplied()
	a, err := newAnalysis(outputs, plan.Load.Criteria.BackendLogs, false)
	if err != nil {
		return nil, err
	}
	c := &conductor{Plan: plan, analyzer: a.analyzer, attached: make(chan struct{}), halted: make(chan struct{})}
	sinks := history.Tee{a, c}
	if plan.Watch != nil {
		sinks = append(sinks, plan.Watch)
	}
	if plan.WaitReady > 0 {
		if probe := awaitReady(ctx, plan); !probe.ready() && ctx.Err() == nil {
			return a.conclude(probe.giveUp(plan, sinks))
		}
	}
	plan.Load.Alongside = c.conduct
	return a.conclude(loadgen.Run(ctx, plan.Load, sinks))
}

// conductor does what happens beside the load: it runs the deploy, and watches
// the history for the moment to stop.
type conductor struct {
	history.Discard
	Plan
	analyzer *verdict.Analyzer
	session  *loadgen.Session
	attached chan struct{} // closed once session is set
	halted   chan struct{} // closed when the run fails fast
	halt     sync.Once

	mu          sync.Mutex
	instances   instanceSet
	disturbance disturbance // the latest
	pending     pending
	slowestOK   time.Duration
}

func (c *conductor) conduct(ctx context.Context, session *loadgen.Session) {
	c.session = session
	close(c.attached)
	if c.Started != nil {
		c.Started(session)
	}
	if !c.Deploy.wanted() || !c.waitUntil(ctx, c.Deploy.At) {
		return
	}
	session.Mark(history.Mark{Kind: history.DeployStart})
	session.Mark(c.Deploy.run(ctx))
	if c.Load.Duration == 0 {
		c.settle(ctx)
	}
}

// waitUntil reports whether the run was still going at a time on its clock.
func (c *conductor) waitUntil(ctx context.Context, at time.Duration) bool {
	select {
	case <-time.After(at - c.session.Now()):
		return ctx.Err() == nil
	case <-c.halted:
	case <-ctx.Done():
	}
	return false
}

// Records implements history.Sink.
func (c *conductor) Records(records []history.Record) error {
	if c.Load.Duration == 0 {
		c.noteDisturbances(records)
	}
	if c.FailFast && c.analyzer.Broken() {
		c.halt.Do(func() {
			<-c.attached
			if c.Load.Duration == 0 || c.session.Now() < c.Load.Duration {
				c.session.Mark(history.Mark{Kind: history.FailFast})
				c.session.Stop()
			}
			close(c.halted)
		})
	}
	return nil
}
