// Package loadgen sends open-loop HTTP load and emits its history. Each request
// is due at a time fixed in advance, and has exactly one outcome. It is sent
// once, unless an HTTP/2 server says in an orderly GOAWAY that it left it out.
package loadgen

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/socket"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
	"github.com/loadcheck/loadcheck/validate/history"
)

// interruptGrace is how long an interrupted run waits for requests in flight.
const interruptGrace = 2 * time.Second

// Run sends the load and passes its history to sink.
//
// The target's failures are data in that history; an error is the Config's, the
// sink's or this machine's, or says that the load could not begin, as ErrLogin
// does. Cancelling ctx interrupts the run: the history is still whole, and its
// end says so. A httptrace.ClientTrace in ctx fires for every request, from many
// goroutines.
func Run(ctx context.Context, cfg Config, sink history.Sink) error {
	if cfg.Duration == 0 && cfg.Alongside == nil {
		return errors.New("the run has no duration and nothing to stop it")
	}
	if cfg.Criteria.Deploy && cfg.Alongside == nil {
		return errors.New("the run is to check a deploy, but nothing runs one: use loadcheck.Run, or set Alongside")
	}
	w, err := compile(&cfg, newRedactor(&cfg))
	if err != nil {
		return err
	}
	if t := transcript.From(ctx); t != nil {
		w.keepTranscript(t)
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
	sourceCtx, stopSources := context.WithCancel(ctx)
	defer stopSources()
	if err := s.runSourcesBefore(sourceCtx); err != nil && ctx.Err() == nil {
		return err
	}
	if err := sink.Start(s.cfg.describe(cmp.Or(s.cfg.StartAt, time.Now()))); err != nil {
		return err
	}
	s.startClock() // only now, so that a slow first write is no lag of request 0

	var helpers, sources sync.WaitGroup
	done := make(chan struct{})
	helpers.Go(func() { s.deliverUntil(done, sink) })
	helpers.Go(func() { s.watchInterrupt(ctx, done) })
	s.startSourcesBeside(sourceCtx, &sources)
	s.load(ctx)
	if len(s.cfg.sources) > 0 {
		s.awaitEnd() // the last request may have come due long before
		stopSources()
		sources.Wait()
		s.runSourcesAfter(ctx)
		s.interruptIfEnded(ctx)
	}
	s.markAddresses()
	close(done)
	helpers.Wait()

	end := history.End{At: max(s.until(), 0), Scheduled: s.delivered, Interrupted: s.interrupted.Load()}
	s.fail(sink.End(end))
	return s.err
}

// interruptIfEnded follows work that may have returned for the end of ctx before
// watchInterrupt has seen it.
func (s *Session) interruptIfEnded(ctx context.Context) {
	if ctx.Err() != nil {
		s.interrupt()
	}
}

// load returns when every request has its record and Alongside has returned.
func (s *Session) load(ctx context.Context) {
	s.interruptIfEnded(ctx)
	var running sync.WaitGroup
	for _, l := range s.lanes {
		running.Go(l.run)
	}
	if s.cfg.Alongside != nil {
		running.Go(func() {
			s.cfg.Alongside(ctx, s)
			s.interruptIfEnded(ctx)
		})
	}
	running.Wait()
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
		l.hangUp()
	}
}
