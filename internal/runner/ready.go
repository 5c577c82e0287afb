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

// probe holds what the latest try for readiness found.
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

// Records implements history.Sink.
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
	cfg := plan.Load
	cfg.RPS, cfg.Duration, cfg.Stages, cfg.Warmup = 1, time.Microsecond, nil, 0
	cfg.Conn, cfg.Shard, cfg.StartAt, cfg.Abort = history.Fresh, history.Shard{}, time.Time{}, ctx.Done()
	cfg.Requests = cfg.Requests[:1]
	p := &probe{}
	for ctx.Err() == nil {
		if p.err = loadgen.Run(ctx, cfg, p); p.err != nil || p.ready() {
			break
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
		}
	}
	return p
}

// giveUp writes the history of a run that never began, so that every output
// says so instead of keeping an earlier run's verdict.
func (p *probe) giveUp(plan Plan, sink history.Sink) error {
	if p.err != nil {
		return p.err
	}
	last := "the last try got no answer"
	if p.last.Outcome.Failed() {
		last = fmt.Sprintf("the last try was %s: %s", p.last.Reason, p.last.Detail)
	}
	start := p.start
	start.Shard, start.Load.RPS, start.Load.Duration, start.Load.Conn = plan.Load.Shard, plan.Load.RPS, plan.Load.Duration, plan.Load.Conn
	start.Load.Classes = nil
	start.Warnings = append(start.Warnings, fmt.Sprintf("the service was not ready within %s, so no load was sent; %s", human.Duration(plan.WaitReady), last))
	return errors.Join(sink.Start(start), sink.End(history.End{}))
}
