package pool

import (
	"bytes"
	"errors"
	"net/http/httptrace"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Excess bytes may come in a later packet than the response. Its record
	// waits this long for them, or until the connection is used again.
	holdRecord = 300 * time.Millisecond

	strayBytes = "the server sent bytes that belong to no response, too late to count against the last one"
)

// becomeIdle follows a whole response, which may have announced for how long
// the server keeps an idle connection.
func (c *http1Conn) becomeIdle(reusable bool, check *slowCheck, announced time.Duration) {
	p, now := c.pool, c.x.Due+c.x.Latency
	c.mu.Lock()
	c.state, c.idleSince = retired, now
	if reusable {
		c.state = idle
	}
	if announced > 0 {
		// The server's clock started before ours, and the next request has yet to get there.
		c.idleLimit = min(p.settings.IdleTimeout, announced-min(announced/4, time.Second))
	}
	c.idleUntil = now + c.idleLimit - c.x.paused // the response may have come before a pause of ours
	c.held, c.check = true, check
	if c.x.Reply != nil {
		c.emitHeld() // someone is waiting for it
	}
	if next := c.nextDeadline(now); next < c.readDeadline {
		c.setDeadline(next)
	}
	c.mu.Unlock()
	switch {
	case !reusable:
		p.release(c.x.Reply)
	case p.settings.Busy && c.conn.Plain():
		// A connection this busy has no idle time in which to miss a close.
		c.conn.Socket.Prompt(c.offer)
	default:
		c.offer()
	}
}

func (c *http1Conn) returnToPool() {
	reply := c.x.Reply // once it is in the pool, the connection may have another exchange
	c.pool.put(c)
	if c.trace.PutIdleConn != nil {
		c.trace.PutIdleConn(nil)
	}
	c.pool.release(reply)
}

// claim gives an exchange to a connection just taken from the pool, unless the
// connection turns out not to be usable. Nothing has been written then.
func (c *http1Conn) claim(x *Exchange) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, idleFor := c.pool, max(x.Start-c.idleSince, 0)
	if c.state != idle {
		return false
	}
	if x.Start >= c.idleUntil {
		c.state = retired
		return false
	}
	if p.settings.Stale == history.StaleRedial && c.conn.Socket.Readable() {
		c.state = retired
		p.idleCloses.Add(1)
		return false
	}
	c.emitHeld()
	c.x, c.state = *x, busy
	c.writing.Lock()
	c.compose(httptrace.GotConnInfo{Conn: c.conn.Conn, Reused: true, WasIdle: true, IdleTime: idleFor}, x.Start)
	if c.claimed != nil {
		close(c.claimed)
	}
	return true
}

// emitHeld emits the held record, if there is one.
func (c *http1Conn) emitHeld() {
	if c.held {
		c.held = false
		c.pool.emitWhole(&c.x, c.check, c.excess)
	}
}

// concernsExchange is called when the reader wakes, with bytes or with err. If
// that concerns no exchange, the connection is at its end.
func (c *http1Conn) concernsExchange(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == busy {
		return true
	}
	p := c.pool
	switch {
	case errors.Is(err, wire.ErrTimeout) || p.ctx.Err() != nil && err != nil:
	case err == nil && c.idleTimeoutNotice():
		c.countIdleClose()
	case err == nil && c.held:
		c.excess = int64(c.reader.Buffered())
	default:
		if err == nil {
			p.owner.Warn(strayBytes)
		}
		if c.state == idle && p.settings.Stale == history.StaleFail && c.awaitClaim() {
			return true
		}
		c.countIdleClose()
	}
	c.emitHeld()
	if c.state == idle {
		c.state = retired
		p.remove(c)
	}
	return false
}

func (c *http1Conn) countIdleClose() {
	if c.state == idle {
		c.pool.idleCloses.Add(1)
	}
}

// idleTimeoutNotice reports whether the unread bytes are a 408, which is how
// some servers announce that they are closing an idle connection.
func (c *http1Conn) idleTimeoutNotice() bool {
	next, _ := c.reader.Peek(c.reader.Buffered())
	return bytes.HasPrefix(next, []byte("HTTP/1.1 408")) || bytes.HasPrefix(next, []byte("HTTP/1.0 408"))
}

// awaitClaim leaves a connection that the server has ended in the pool, where
// a client that does not look would still have it. It reports whether a request
// took it before it had been idle too long.
func (c *http1Conn) awaitClaim() bool {
	p := c.pool
	c.emitHeld()
	c.closedAt, c.claimed = p.now(), make(chan struct{})
	expired := time.After(c.idleUntil - c.closedAt)
	c.mu.Unlock()
	select {
	case <-c.claimed:
	case <-expired:
	case <-p.ctx.Done():
	}
	c.mu.Lock()
	return c.state == busy
}

// Read is the source of the connection's reader. Moving a deadline costs about
// as much as parsing a response, so it is set early and left, and when it
// passes, onDeadline finds out what is really due.
func (c *http1Conn) Read(p []byte) (int, error) {
	for {
		n, err := c.conn.Read(p)
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if !c.onDeadline() {
			return 0, wire.ErrTimeout
		}
	}
}

// onDeadline does what is due, sets the next deadline, and reports whether the
// connection still has time.
func (c *http1Conn) onDeadline() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.pool.now()
	var next time.Duration
	if c.state == busy {
		next = c.pool.extendedDeadline(&c.x, now)
		if next <= now && now < next+wire.ReadGrace && c.conn.Socket.Readable() {
			next = now + time.Millisecond
		}
	} else {
		if now >= c.idleSince+holdRecord {
			c.emitHeld()
		}
		if c.state == idle && now >= c.idleUntil {
			c.state = retired
			c.pool.remove(c)
		}
		next = c.nextDeadline(now)
	}
	c.setDeadline(next)
	return next > now
}

// nextDeadline is when a connection without an exchange next has something to do.
// It is never after the deadline of an exchange that could begin meanwhile.
func (c *http1Conn) nextDeadline(now time.Duration) time.Duration {
	next := now + c.pool.settings.Timeout
	if c.state == idle {
		next = min(next, c.idleUntil)
	} else if !c.held {
		return now
	}
	if c.held {
		next = min(next, c.idleSince+holdRecord)
	}
	return next
}

func (c *http1Conn) setDeadline(at time.Duration) {
	c.readDeadline = at
	_ = c.conn.SetReadDeadline(c.pool.settings.Origin.Add(at))
}
