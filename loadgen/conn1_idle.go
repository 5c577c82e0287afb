package loadgen

import (
	"bytes"
	"errors"
	"net/http/httptrace"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
)

const (
	// Excess bytes may come in a later packet than the response. Its record
	// waits this long for them, or until the connection is used again.
	holdRecord = 300 * time.Millisecond

	strayBytes warning = "the server sent bytes that belong to no response, too late to count against the last one"
)

// rest follows a whole response.
func (c *conn1) rest(reusable bool) {
	p, now := c.pool, c.x.Due+c.x.Latency
	c.mu.Lock()
	c.state, c.held, c.idleSince = lingering, true, now
	if reusable {
		c.state = idle
	}
	if next := c.nextLook(now); next < c.armed {
		c.arm(next)
	}
	c.mu.Unlock()
	switch {
	case !reusable:
		p.release()
	case p.batching && c.conn.Plain():
		// A connection this busy has no idle time in which to miss a close.
		c.conn.Socket.Prompt(c.offer)
	default:
		c.offer()
	}
}

func (c *conn1) returnToPool() {
	c.pool.put(c)
	if c.trace.PutIdleConn != nil {
		c.trace.PutIdleConn(nil)
	}
	c.pool.release()
}

// claim gives an exchange to a connection just taken from the pool, unless the
// connection turns out not to be usable. Nothing has been written then.
func (c *conn1) claim(x *exchange) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, idleFor := c.pool, max(x.start-c.idleSince, 0)
	if c.state != idle {
		return false
	}
	if idleFor >= p.cfg.IdleTimeout {
		c.state = lingering
		return false
	}
	if p.cfg.Stale == history.StaleRedial && c.conn.Socket.Readable() {
		c.state = lingering
		p.idleCloses.Add(1)
		return false
	}
	c.letGo()
	c.x, c.state = *x, busy
	c.writing.Lock()
	c.compose(httptrace.GotConnInfo{Conn: c.conn.Conn, Reused: true, WasIdle: true, IdleTime: idleFor})
	if c.claimed != nil {
		notify(c.claimed)
	}
	return true
}

// letGo emits the held record, if there is one.
func (c *conn1) letGo() {
	if c.held {
		c.held = false
		c.pool.emit(&c.x.Record)
	}
}

// wanted is called when the reader wakes, with bytes or with err. It reports
// whether that concerns an exchange; if not, the connection is at its end.
func (c *conn1) wanted(err error) bool {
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
		c.x.overran(int64(c.reader.Buffered()))
	default:
		if err == nil {
			p.warn(strayBytes)
		}
		if c.state == idle && p.cfg.Stale == history.StaleFail && c.awaitVictim() {
			return true
		}
		c.countIdleClose()
	}
	c.letGo()
	if c.state == idle {
		c.state = lingering
		p.remove(c)
	}
	return false
}

func (c *conn1) countIdleClose() {
	if c.state == idle {
		c.pool.idleCloses.Add(1)
	}
}

// idleTimeoutNotice reports whether the unread bytes are a 408, which is how
// some servers announce that they are closing an idle connection.
func (c *conn1) idleTimeoutNotice() bool {
	next, _ := c.reader.Peek(c.reader.Buffered())
	return bytes.HasPrefix(next, []byte("HTTP/1.1 408")) || bytes.HasPrefix(next, []byte("HTTP/1.0 408"))
}

// awaitVictim leaves a connection that the server has ended in the pool, where
// a client that does not look would still have it. It reports whether a request
// took it before it had been idle too long.
func (c *conn1) awaitVictim() bool {
	p := c.pool
	c.letGo()
	c.closedAt, c.claimed = p.Now(), make(chan struct{}, 1)
	expired := time.After(c.idleSince + p.cfg.IdleTimeout - c.closedAt)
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
// passes, look finds out what is really due.
func (c *conn1) Read(p []byte) (int, error) {
	for {
		n, err := c.conn.Read(p)
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if !c.look() {
			return 0, wire.ErrTimeout
		}
	}
}

// look reports whether the connection still has time, and sets the next look.
func (c *conn1) look() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.pool.Now()
	next := c.x.start + c.pool.cfg.Timeout
	if c.state != busy {
		if now >= c.idleSince+holdRecord {
			c.letGo()
		}
		if c.state == idle && now >= c.idleSince+c.pool.cfg.IdleTimeout {
			c.state = lingering
			c.pool.remove(c)
		}
		next = c.nextLook(now)
	}
	c.arm(next)
	return next > now
}

// nextLook is when a connection without an exchange next has something to do.
// It is never after the deadline of an exchange that could begin meanwhile.
func (c *conn1) nextLook(now time.Duration) time.Duration {
	next := now + c.pool.cfg.Timeout
	if c.state == idle {
		next = min(next, c.idleSince+c.pool.cfg.IdleTimeout)
	} else if !c.held {
		return now
	}
	if c.held {
		next = min(next, c.idleSince+holdRecord)
	}
	return next
}

func (c *conn1) arm(at time.Duration) {
	c.armed = at
	_ = c.conn.SetReadDeadline(c.pool.origin.Add(at))
}
