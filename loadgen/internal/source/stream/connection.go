package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// overdueAfter is how late a sign of life must be to keep a run from settling.
	overdueAfter = 500 * time.Millisecond
	// numberWait is how long, after the load, a reopened stream waits for the
	// message whose number shows whether any were missed.
	numberWait = 2 * time.Second
	// closeWait is how long the server has to answer our close.
	closeWait = time.Second
)

// Protocol is a kind of stream.
type Protocol interface {
	// open sends the request, and checks that the answer is such a stream.
	open(*connection, source.Request) (link, error)
}

// link is an open connection, in its own protocol.
type link interface {
	// read passes messages to the connection until the stream ends.
	read() ending
}

// pinger is a link on which the client can speak too.
type pinger interface {
	// ping may block, and does nothing while an earlier ping is blocked.
	ping()
	// sendClose may block.
	sendClose()
}

// ending is how a link saw its stream end.
type ending struct {
	orderly bool
	detail  string
	// These two are as in history.StreamEnded.
	unframed, erred bool
}

// brokenBy returns the ending for an error in reading. The detail for a close of
// the connection is atEOF.
func brokenBy(err error, atEOF string) ending {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ending{detail: atEOF}
	}
	_, lost := errors.AsType[*net.OpError](err)
	_, lostRaw := errors.AsType[syscall.Errno](err)
	return ending{detail: rootCause(err).Error(), erred: !lost && !lostRaw}
}

// rootCause leaves out the addresses and the steps that libraries add to an error.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

var (
	errSilent     = errors.New("silent")
	errNoMessages = fmt.Errorf("%w: no messages", errSilent)
)

// connection is one attempt to open a stream, and the time that it stays open.
type connection struct {
	stream   *stream
	ctx      context.Context
	drop     context.CancelCauseFunc
	link     link
	answered func(status int, header http.Header)
	opened   time.Time
	// anyBytes follows all that arrives, and anyMessage only messages, which may stop while pongs or comments go on.
	anyBytes, anyMessage liveness

	version, instance  string
	messages, numbered atomic.Int64
	// resumed says that the stream had a sequence number before this connection.
	resumed bool
	replay  replay

	mu              sync.Mutex // guards the rest, which belongs to onTick
	released        bool
	helpers         sync.WaitGroup
	pingedAfterLoad bool      // it has been asked for a sign of life since the load ended
	closingAt       time.Time // when we began to close it, if we have
}

func newConnection(ctx context.Context, s *stream) *connection {
	c := &connection{stream: s, resumed: s.sequence.begun, anyMessage: liveness{ofMessages: true}}
	c.ctx, c.drop = context.WithCancelCause(ctx)
	return c
}

func (c *connection) open() (err error) {
	request, answered := c.stream.target.Prepare(c.stream.number)
	c.answered = answered
	if _, decodes := c.stream.target.Protocol.(Events); !decodes {
		request.Header.Del("Accept-Encoding") // the others compress each message, by headers of their own
	}
	if c.link, err = c.stream.target.Protocol.open(c, request); err != nil {
		return err
	}
	c.opened = time.Now()
	c.anyBytes.start(c.opened, !c.pinged(), c.stream.bytePeriod)
	c.anyMessage.start(c.opened, true, c.stream.messagePeriod)
	return nil
}

// release drops the connection, and waits for the goroutines that worked on it.
func (c *connection) release() {
	c.mu.Lock()
	c.released = true
	c.mu.Unlock()
	c.drop(nil)
	c.helpers.Wait()
}

// send sends the request, and returns the head of the response. Whatever is read
// from its body is a sign of life.
func (c *connection) send(request source.Request) (*http.Response, error) {
	resp, err := c.stream.holder.engine.Open(c.ctx, request)
	if err != nil {
		return nil, err
	}
	c.answered(resp.StatusCode, resp.Header)
	c.answered = nil // it holds the request
	resp.Body = &watchedBody{ReadCloser: resp.Body, liveness: &c.anyBytes}
	return resp, nil
}

// identify takes the server's version and instance from the head of its response.
func (c *connection) identify(header http.Header) {
	rules := &c.stream.holder.rules
	c.version = c.label(header.Get(rules.VersionHeader))
	c.instance = c.label(header.Get(rules.InstanceHeader))
}

func (c *connection) label(text string) string {
	return safetext.Label(c.stream.holder.engine.Scrub(text))
}

func unexpectedStatus(want int, resp *http.Response) error {
	return fmt.Errorf("expected %d, got %d %s", want, resp.StatusCode, http.StatusText(resp.StatusCode))
}

// signal is what a tick finds that a pinger should send.
type signal uint8

const (
	noSignal signal = iota
	pingSignal
	closeSignal
)

// onTick does what is due at a tick: giving up on silence, or the close at the run's
// end. It returns how long a sign of life has been overdue, and what to send.
func (c *connection) onTick(ticks int) (overdue time.Duration, send signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.stream.holder
	now := time.Now()
	silentFor := c.anyBytes.tick(now)
	overdue = max(silentFor, c.anyMessage.tick(now))
	switch {
	case c.released:
		return 0, noSignal
	case !c.closingAt.IsZero():
		if now.Sub(c.closingAt) > closeWait {
			c.drop(nil)
		}
		return 0, noSignal
	case silentFor > h.timeout:
		c.drop(errSilent)
	case overdue > h.timeout:
		c.drop(errNoMessages)
	case h.loadIsOver() && c.canClose(now):
		c.beginClose(now)
		send = closeSignal
	case h.loadIsOver() && !c.pingedAfterLoad:
		c.pingedAfterLoad = true
		send = pingSignal
	case (ticks+c.stream.number)%ticksPerSecond == 0:
		send = pingSignal
	}
	if !c.pinged() {
		return overdue, noSignal
	}
	return overdue, send
}

// pinged reports whether the protocol has pings. Otherwise only a period
// makes a sign of life due.
func (c *connection) pinged() bool {
	_, ok := c.link.(pinger)
	return ok
}

// ping is for a connection that is pinged.
func (c *connection) ping() {
	c.anyBytes.expect(time.Now())
	c.link.(pinger).ping()
}

// canClose reports whether nothing more is to be learned by holding the
// connection after the load.
func (c *connection) canClose(now time.Time) bool {
	loadEnd := c.stream.holder.loadEnd
	age := now.Sub(c.opened)
	switch {
	case c.pinged() && !c.anyBytes.latest().After(loadEnd):
		return false
	case c.anyBytes.inDoubt(now) || c.anyMessage.inDoubt(now) || c.replay.undecided(now):
		return false
	case c.resumed && c.numbered.Load() == 0:
		return age > numberWait
	default:
		return age > history.BriefStream || c.messages.Load() > 0
	}
}

// beginClose ends the connection, unless it is to be closed in good order.
func (c *connection) beginClose(now time.Time) {
	c.closingAt = now
	if !c.pinged() {
		c.drop(nil)
	}
}

// ended returns the event of the connection's end.
func (c *connection) ended(end ending) *history.StreamEnded {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.stream.holder
	now := time.Now()
	event := &history.StreamEnded{
		StreamID:   c.stream.id(),
		Lasted:     micros(now.Sub(c.opened)),
		Quiet:      micros(now.Sub(c.anyBytes.latest())),
		Delay:      micros(c.stream.retry),
		Messages:   c.messages.Load(),
		Numbered:   c.numbered.Load(),
		Version:    c.version,
		Renumbered: c.replay.renumbered(now),
	}
	c.stream.bytePeriod, c.stream.messagePeriod = c.anyBytes.passOn(now), c.anyMessage.passOn(now)
	switch {
	case errors.Is(context.Cause(c.ctx), errSilent):
		event.How = history.StreamSilent
		event.Detail = c.silence()
		c.stream.bytePeriod.overdue, c.stream.messagePeriod.overdue = 0, 0 // that silence has been counted
	case c.ctx.Err() != nil || !c.closingAt.IsZero():
		event.How = history.StreamHeld
	case end.orderly && h.loadIsOver() && !event.Useless():
		// We were about to close it ourselves, so it need not be reopened.
		event.How = history.StreamHeld
	case end.orderly:
		event.How = history.StreamClosed
		event.Detail = h.engine.Scrub(end.detail)
		event.Unframed = end.unframed
	case h.noticePause():
		event.How = history.StreamPaused
	default:
		event.How = history.StreamCut
		event.Erred = end.erred
		event.Detail = h.engine.Scrub(end.detail)
	}
	return event
}

func (c *connection) silence() string {
	timeout := human.Duration(c.stream.holder.timeout)
	switch {
	case errors.Is(context.Cause(c.ctx), errNoMessages):
		return "its regular messages stopped: none came for " + timeout + " after one was due"
	case c.pinged():
		return "no answer to our pings for " + timeout
	default:
		return "its regular beat stopped: nothing came for " + timeout + " after it was due"
	}
}

// watchedBody tells a liveness of all that is read.
type watchedBody struct {
	io.ReadCloser
	liveness *liveness
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.liveness.arrived(time.Now())
	}
	return n, err
}

// Write is for a connection that has switched protocols.
func (b *watchedBody) Write(p []byte) (int, error) {
	w, ok := b.ReadCloser.(io.Writer)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	return w.Write(p)
}
