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
	// goodbyeWait is how long the server has to answer our close.
	goodbyeWait = time.Second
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

// talker is a link on which the client can speak too.
type talker interface {
	// ping may block, and does nothing while an earlier ping is blocked.
	ping()
	goodbye()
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
	errSilent = errors.New("silent")
	errMute   = fmt.Errorf("%w: no messages", errSilent)
)

// connection is one attempt to open a stream, and the time that it stays open.
type connection struct {
	stream   *stream
	ctx      context.Context
	drop     context.CancelCauseFunc
	link     link
	answered func(*http.Response)
	opened   time.Time
	// pulse follows any sign of life, and feed only messages, which may stop while pongs or comments go on.
	pulse, feed pulse

	version, instance  string
	messages, numbered atomic.Int64
	// resumed says that the stream had a sequence number before this connection.
	resumed bool
	rewind  rewind

	mu        sync.Mutex // guards the rest, which belongs to look
	released  bool
	helpers   sync.WaitGroup
	askedLast bool      // it has been asked for a sign of life since the load ended
	leavingAt time.Time // when we began to close it, if we have
}

func newConnection(ctx context.Context, s *stream) *connection {
	c := &connection{stream: s, resumed: s.sequence.begun, feed: pulse{ofMessages: true}}
	c.ctx, c.drop = context.WithCancelCause(ctx)
	return c
}

func (c *connection) open() (err error) {
	request, answered := c.stream.target.Prepare(c.stream.number)
	c.answered = answered
	// What is compressed as a whole cannot be read message by message.
	request.Header.Del("Accept-Encoding")
	if c.link, err = c.stream.target.Protocol.open(c, request); err != nil {
		return err
	}
	c.opened = time.Now()
	c.pulse.start(c.opened, !c.pinged(), c.stream.pulseBeat)
	c.feed.start(c.opened, true, c.stream.feedBeat)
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
	c.answered(resp)
	c.answered = nil // it holds the request
	resp.Body = &watchedBody{ReadCloser: resp.Body, pulse: &c.pulse}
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

// look does what is due at a tick: giving up on silence, or the close at the run's
// end. It returns how long a sign of life has been owed, and whether to ping.
func (c *connection) look(ticks int) (owed time.Duration, ping bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.stream.holder
	now := time.Now()
	lifeOwed := c.pulse.tick(now)
	owed = max(lifeOwed, c.feed.tick(now))
	switch {
	case c.released:
		return 0, false
	case !c.leavingAt.IsZero():
		if now.Sub(c.leavingAt) > goodbyeWait {
			c.drop(nil)
		}
		return 0, false
	case lifeOwed > h.timeout:
		c.drop(errSilent)
	case owed > h.timeout:
		c.drop(errMute)
	case h.loadIsOver() && c.hasShownAll(now):
		c.leave(now)
	case h.loadIsOver() && !c.askedLast:
		c.askedLast = true
		ping = true
	default:
		ping = (ticks+c.stream.number)%ticksPerSecond == 0
	}
	return owed, ping && c.pinged()
}

// pinged reports whether the protocol has pings. Otherwise only a regular beat
// makes a sign of life due.
func (c *connection) pinged() bool {
	_, ok := c.link.(talker)
	return ok
}

// ping is for a connection that is pinged.
func (c *connection) ping() {
	c.pulse.expect(time.Now())
	c.link.(talker).ping()
}

// hasShownAll reports whether nothing more is to be learned by holding the
// connection after the load.
func (c *connection) hasShownAll(now time.Time) bool {
	loadEnd := c.stream.holder.loadEnd
	age := now.Sub(c.opened)
	switch {
	case c.pinged() && !c.pulse.latest().After(loadEnd):
		return false
	case c.pulse.owes(now) || c.feed.owes(now) || c.rewind.undecided(now):
		return false
	case c.resumed && c.numbered.Load() == 0:
		return age > numberWait
	default:
		return age > history.BriefStream || c.messages.Load() > 0
	}
}

// leave closes the connection in good order.
func (c *connection) leave(now time.Time) {
	c.leavingAt = now
	if link, ok := c.link.(talker); ok {
		c.helpers.Go(link.goodbye)
	} else {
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
		Quiet:      micros(now.Sub(c.pulse.latest())),
		Delay:      micros(c.stream.retry),
		Messages:   c.messages.Load(),
		Numbered:   c.numbered.Load(),
		Version:    c.version,
		Renumbered: c.rewind.renumbered(now),
	}
	c.stream.pulseBeat, c.stream.feedBeat = c.pulse.legacy(now), c.feed.legacy(now)
	switch {
	case errors.Is(context.Cause(c.ctx), errSilent):
		event.How = history.StreamSilent
		event.Detail = c.silence()
		c.stream.pulseBeat.owed, c.stream.feedBeat.owed = 0, 0 // that silence has been counted
	case c.ctx.Err() != nil || !c.leavingAt.IsZero():
		event.How = history.StreamHeld
	case end.orderly && h.loadIsOver() && !event.Useless():
		// We were about to close it ourselves, so no replacement is owed.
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
	case errors.Is(context.Cause(c.ctx), errMute):
		return "its regular messages stopped: none came for " + timeout + " after one was due"
	case c.pinged():
		return "no answer to our pings for " + timeout
	default:
		return "its regular beat stopped: nothing came for " + timeout + " after it was due"
	}
}

// watchedBody tells a pulse of all that is read.
type watchedBody struct {
	io.ReadCloser
	pulse *pulse
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.pulse.alive(time.Now())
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
