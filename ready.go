package loadcheck

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

const probeEvery = 200 * time.Millisecond

// probe is a Sink that holds what the latest try for readiness found.
type probe struct {
	history.Discard
	start   history.Start
	ok      bool
	problem string // of the latest try that got as far as one
	err     error  // why the latest try could not be made
}

// Start implements history.Sink.
func (p *probe) Start(start history.Start) error {
	p.start = start
	return nil
}

// Records implements history.Sink.
func (p *probe) Records(records []history.Record) error {
	r := records[0]
	p.ok = r.Outcome == history.OK
	if r.Outcome.Failed() {
		p.problem = fmt.Sprintf("%s: %s", r.Reason, r.Detail)
	}
	return nil
}

// Mark implements history.Sink.
func (p *probe) Mark(mark history.Mark) error {
	switch event := mark.Event.(type) {
	case *history.StreamOpened:
		p.ok = true
	case *history.StreamFailed:
		p.problem = "a stream that did not open: " + event.Detail
	}
	return nil
}

// WaitReady does only the plan's wait for the service, and says why if that was in vain.
func WaitReady(ctx context.Context, plan Plan) error {
	if plan.WaitReady == 0 {
		return nil
	}
	p := awaitReady(ctx, plan)
	if p.ok || ctx.Err() != nil {
		return nil
	}
	if err := p.failure(plan); err != nil {
		return err
	}
	return errors.New(notReady(plan) + "; " + p.lastTry())
}

// awaitReady sends the run's first request, one at a time and judged as the run
// would judge it, until one is OK or the time is up. A run of streams alone tries
// to open one.
func awaitReady(ctx context.Context, plan Plan) *probe {
	ctx, cancel := context.WithTimeout(ctx, plan.WaitReady)
	defer cancel()
	load := oneTry(plan.Load)
	load.Abort = ctx.Done()
	p := &probe{}
	for ctx.Err() == nil {
		err := loadgen.Run(ctx, load, p)
		// A try that the deadline cut short says less than the one before it.
		if err != nil || ctx.Err() == nil {
			p.err = err
		}
		if p.ok || err != nil && !loadgen.IsNotReady(err) {
			break
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
		}
	}
	return p
}

// oneTry cuts a load down to the first thing that it sends, on a new connection and
// with nothing to follow it, or else to one stream.
func oneTry(load loadgen.Config) loadgen.Config {
	if len(load.Requests) > 0 {
		first := load.Requests[0]
		if len(first.Steps) > 0 {
			first = first.Steps[0].Request
		}
		first.Verify, first.Assets = nil, false
		load.Requests, load.Streams = []loadgen.Request{first}, nil
	} else {
		load.Streams = load.Streams[:1]
	}
	load.Once, load.Duration, load.Conn = true, 0, history.Fresh
	load.VersionURL, load.AssetOrigins = "", nil
	load.Sources, load.Transcript = nil, nil
	load.Against = loadgen.Against{}
	return load
}

func notReady(plan Plan) string {
	return "the service was not ready within " + human.Duration(plan.WaitReady)
}

// failure returns why the latest try could not be made, if it could not.
func (p *probe) failure(plan Plan) error {
	if loadgen.IsNotReady(p.err) {
		return fmt.Errorf("%s: %w", notReady(plan), p.err)
	}
	return p.err
}

func (p *probe) lastTry() string {
	if p.problem == "" {
		return "the last try got no answer"
	}
	return "the last try was " + p.problem
}

// giveUp writes the history of a run that never began, so that every output
// says why.
func (p *probe) giveUp(plan Plan, sink history.Sink) error {
	if err := p.failure(plan); err != nil {
		return err
	}
	start := p.start
	start.Shard = plan.Load.Shard
	start.Load.RPS = plan.Load.RPS
	start.Load.Duration = plan.Load.Duration
	start.Load.Concurrency, start.Load.MaxLag = plan.Load.Concurrency, plan.Load.MaxLag
	start.Load.Conn = plan.Load.Conn
	if start.Load.Conn == history.Auto && !start.Criteria.JudgesDeploy() {
		start.Load.Conn = history.Reuse
	}
	start.Load.Classes = nil
	start.Load.Users = nil
	start.Load.Streams = nil
	start.Criteria.Follows = nil
	start.Warnings = append(start.Warnings, notReady(plan)+", so no load was sent; "+p.lastTry())
	return errors.Join(sink.Start(start), sink.End(history.End{}))
}
