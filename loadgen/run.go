package loadgen

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/socket"
	"github.com/loadcheck/loadcheck/validate/history"
)

// interruptGrace is how long an interrupted run waits for requests in flight.
const interruptGrace = 2 * time.Second

// IsNotReady reports whether Run ended before its load with an error that a service gives while it starts: a user
// could not log in, or a gRPC server did not answer when it was asked for its types.
func IsNotReady(err error) bool {
	return errors.Is(err, users.ErrLogin) || errors.Is(err, rpc.ErrNoAnswer)
}

// Run sends the load and passes its history to sink.
//
// The target's failures are data in that history; an error is the Config's, the
// sink's or this machine's, or says that the load could not begin. Cancelling ctx
// interrupts the run: the history is still whole, and its end says so. A
// httptrace.ClientTrace in ctx fires for every request, from many goroutines.
func Run(ctx context.Context, cfg Config, sink history.Sink) error {
	switch {
	case cfg.Once || slices.ContainsFunc(cfg.Sources, func(src Source) bool { return src.Control != nil }):
	case cfg.Duration == 0:
		return errors.New("the run has no duration and nothing to stop it")
	case cfg.Criteria.Deploy:
		return errors.New("the run is to check a deploy, but nothing runs one: use loadcheck.Run, or add a Source")
	}
	w, err := compile(cfg, newRedactor(&cfg))
	if err != nil {
		return err
	}
	// A sink's failure stops the run as an interrupt does, so that the other
	// outputs still get a whole history.
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	done := socket.Prepare()
	defer done()
	s, err := newSession(w, httptrace.ContextClientTrace(ctx), fail)
	if err != nil {
		return err
	}
	defer s.close()
	return s.run(ctx, sink)
}

func (s *Session) run(ctx context.Context, sink history.Sink) error {
	started, err := s.cfg.sources.before(ctx, s)
	if err != nil && ctx.Err() == nil {
		return err
	}
	s.sink = started.watching(sink)
	if err := s.sink.Start(s.cfg.describe(cmp.Or(s.cfg.StartAt, time.Now()))); err != nil {
		return err
	}
	s.startClock() // only now, so that a slow first write is no lag of request 0
	s.interruptIfEnded(ctx)

	var helpers sync.WaitGroup
	done := make(chan struct{})
	helpers.Go(func() { s.deliverUntil(done) })
	helpers.Go(func() { s.watchInterrupt(ctx, done) })
	started.during(ctx, s, s.runLanes)
	started.after(ctx, s)
	s.interruptIfEnded(ctx)
	for _, event := range s.cfg.routes.addressEvents(len(s.cfg.mix) == 0) {
		s.Mark(history.Mark{Event: event, Ignorable: true})
	}
	close(done)
	helpers.Wait()

	s.deliver()
	s.fail(s.sink.End(history.End{At: max(s.until(), 0), Scheduled: s.delivered, Interrupted: s.interrupted.Load()}))
	return s.err
}

// runLanes returns when every request has its record.
func (s *Session) runLanes() {
	var running sync.WaitGroup
	for _, l := range s.lanes {
		running.Go(l.run)
	}
	running.Wait()
}

// interruptIfEnded follows work that may have returned for the end of ctx before
// watchInterrupt has seen it.
func (s *Session) interruptIfEnded(ctx context.Context) {
	if ctx.Err() != nil {
		s.interrupt()
	}
}

func (s *Session) watchInterrupt(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
		return
	case <-ctx.Done():
		s.interrupt()
	}
	select {
	case <-done:
	case <-s.cfg.Abort:
	case <-time.After(interruptGrace):
	}
	for _, l := range s.lanes {
		l.disconnect()
	}
}
