package loadcheck

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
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

func (p *probe) ready() bool { return p.ok }

// awaitReady sends the run's first request, one at a time and judged as the run
// would judge it, until one is OK or the time is up. A run of streams alone tries
// to open one.
func awaitReady(ctx context.Context, plan Plan) *probe {
	ctx = transcript.With(ctx, nil) // --once shows the run, and not these tries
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
		if p.ok || err != nil && !mayPass(err) {
			break
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
		}
	}
	return p
}

// mayPass reports whether an error is what a service gives that is not up yet.
func mayPass(err error) bool {
	return errors.Is(err, loadgen.ErrLogin) || errors.Is(err, loadgen.ErrReflection)
}

// oneTry cuts a load down to its first request, sent once on a new connection, or
// else to one stream.
func oneTry(load loadgen.Config) loadgen.Config {
	if len(load.Requests) > 0 {
		load.Requests = []loadgen.Request{firstStep(load.Requests[0])}
		load.Streams = nil
	} else {
		stream := load.Streams[0]
		stream.Count = 1
		load.Streams = []loadgen.Stream{stream}
	}
	load.RPS = 1
	load.Duration = time.Microsecond
	load.Stages = nil
	load.Poisson = false
	load.Warmup = 0
	load.Conn = history.Fresh
	load.Shard = history.Shard{}
	load.StartAt = time.Time{}
	load.VersionURL = ""
	load.Users.Count = min(load.Users.Count, 1)
	load.AssetOrigins = nil
	load.Alongside = func(context.Context, *loadgen.Session) {} // the deploy is not for a try
	return load
}

// firstStep returns the first thing that a request sends, with nothing to follow it.
func firstStep(request loadgen.Request) loadgen.Request {
	if len(request.Steps) > 0 {
		request = request.Steps[0].Request
	}
	request.Verify = nil
	request.Assets = false
	return request
}

// giveUp writes the history of a run that never began, so that every output
// says why.
func (p *probe) giveUp(plan Plan, sink history.Sink) error {
	notReady := "the service was not ready within " + human.Duration(plan.WaitReady)
	if mayPass(p.err) {
		return fmt.Errorf("%s: %w", notReady, p.err)
	}
	if p.err != nil {
		return p.err
	}
	last := "the last try got no answer"
	if p.problem != "" {
		last = "the last try was " + p.problem
	}

	start := p.start
	start.Shard = plan.Load.Shard
	start.Load.RPS = plan.Load.RPS
	start.Load.Duration = plan.Load.Duration
	start.Load.Conn = plan.Load.Conn
	if start.Load.Conn == history.Auto && !start.Criteria.JudgesDeploy() {
		start.Load.Conn = history.Reuse
	}
	start.Load.Classes = nil
	start.Load.Users = nil
	start.Load.Streams = nil
	start.Criteria.Follows = nil
	start.Warnings = append(start.Warnings, notReady+", so no load was sent; "+last)
	return errors.Join(sink.Start(start), sink.End(history.End{}))
}
