package stream

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The wait before a reconnect doubles from the first to the last back-off, and
// is then drawn between half of that and all of it. The last is short, so that a
// gap measures the server more than it measures us.
const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = time.Second
)

// stream is one user's stream, which is one connection after another.
type stream struct {
	holder  *Holder
	target  *target
	number  int
	current atomic.Pointer[connection] // nil while none is open

	// These outlast a connection.
	sequence                  sequence
	lastEventID               string
	retry                     time.Duration // the delay that the server asked for
	bytePeriod, messagePeriod period
}

func (s *stream) id() history.StreamID {
	return history.StreamID{Target: s.target.index, Stream: s.number}
}

func (s *stream) mark(event history.Event) {
	s.holder.noticePause()
	s.holder.engine.Mark(history.Mark{Event: event})
}

// hold keeps the stream open until the load is over. A stream that is down by
// then gets one more attempt. It calls tried when an attempt has been answered.
func (s *stream) hold(ctx context.Context, tried func()) {
	backoff := firstBackoff
	for {
		lasted := s.connect(ctx, tried)
		if lasted >= lastBackoff {
			backoff = firstBackoff
		}
		if s.holder.loadIsOver() || !s.pause(ctx, s.retry+backoff/2+rand.N(backoff/2)) {
			return
		}
		backoff = min(2*backoff, lastBackoff)
	}
}

// pause reports whether the stream should try again after the delay. Once the
// load is over, it waits no longer than the run's timeout.
func (s *stream) pause(ctx context.Context, delay time.Duration) bool {
	until := time.Now().Add(delay)
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	case <-s.holder.loadOver:
	}
	if time.Until(until) > max(s.holder.timeout, lastBackoff) {
		return false
	}
	select {
	case <-time.After(time.Until(until)):
		return true
	case <-ctx.Done():
		return false
	}
}

// connect opens one connection and reads it to its end. It returns how long that
// was open.
func (s *stream) connect(ctx context.Context, tried func()) time.Duration {
	c := newConnection(ctx, s)
	defer c.release()
	// Dialing needs a deep stack, which a goroutine of its own takes with it. The
	// goroutine that then waits for messages stays small.
	opened := make(chan error)
	go func() { opened <- c.open() }()
	if err := <-opened; err != nil {
		if ctx.Err() == nil {
			detail := s.holder.engine.Scrub(err.Error())
			_, final := errors.AsType[finalError](err)
			local := errors.Is(err, dial.ErrLocal)
			s.mark(&history.StreamFailed{StreamID: s.id(), Detail: detail, Local: local, BrowserGivesUp: final})
		}
		tried()
		return 0
	}
	s.mark(&history.StreamOpened{StreamID: s.id(), Version: c.version, Instance: c.instance})
	tried()

	s.current.Store(c)
	end := c.link.read()
	s.current.Store(nil)
	event := c.ended(end)
	s.mark(event)
	return time.Duration(event.Lasted)
}
