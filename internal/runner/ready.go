package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

const probeEvery = 200 * time.Millisecond

// probe is a Sink that holds what the latest try for readiness found.
type probe struct {
	history.Discard
	start history.Start
	last  history.Record
	err   error
}

// Start implements history.Sink.
func (p *probe) Start(start history.Start) error {
	p.start = start
	return nil
}

// Records implements history.Sink. A try that the deadline cut short says less
// than the one before it.
func (p *probe) Records(records []history.Record) error {
	if p.last.Outcome == 0 || records[0].Reason != validate.Interrupted {
		p.last = records[0]
	}
	return nil
}

func (p *probe) ready() bool { return p.last.Outcome == validate.OK }

// awaitReady sends the run's first request, one at a time and judged as the run
// would judge it, until one is OK or the time is up.
func awaitReady(ctx context.Context, plan Plan) *probe {
	ctx, cancel := context.WithTimeout(ctx, plan.WaitReady)
	defer cancel()
	load := oneTry(plan.Load)
	load.Abort = ctx.Done()
	p := &probe{}
	for ctx.Err() == nil {
		p.err = loadgen.Run(ctx, load, p)
		if p.err != nil || p.ready() {
			break
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
		}
	}
	return p
}

// oneTry cuts a load down to its first request, sent once on a new connection.
func oneTry(load loadgen.Config) loadgen.Config {
	load.Requests = load.Requests[:1]
	load.RPS = 1
	load.Duration = time.Microsecond
	load.Stages = nil
	load.Poisson = false
	load.Warmup = 0
	load.Conn = history.Fresh
	load.Shard = history.Shard{}
	load.StartAt = time.Time{}
	load.VersionURL = ""
	load.Alongside = nil
	return load
}

// giveUp writes the history of a run that never began, so that every output
// says why.
func (p *probe) giveUp(plan Plan, sink history.Sink) error {
	if p.err != nil {
		return p.err
	}
	last := "the last try got no answer"
	if p.last.Outcome.Failed() {
		last = fmt.Sprintf("the last try was %s: %s", p.last.Reason, p.last.Detail)
	}
	warning := fmt.Sprintf("the service was not ready within %s, so no load was sent; %s",
		human.Duration(plan.WaitReady), last)

	start := p.start
	start.Shard = plan.Load.Shard
	start.Load.RPS = plan.Load.RPS
	start.Load.Duration = plan.Load.Duration
	start.Load.Conn = plan.Load.Conn
	start.Load.Classes = nil
	start.Warnings = append(start.Warnings, warning)
	return errors.Join(sink.Start(start), sink.End(history.End{}))
}
