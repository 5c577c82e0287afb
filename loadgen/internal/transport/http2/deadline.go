package http2

import (
	"errors"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// reader reads the connection. One read deadline serves all its streams and its
// idle timeout, and passes unseen by the framer.
type reader struct{ *Conn }

func (c reader) Read(p []byte) (int, error) {
	for {
		n, err := c.conn.Read(p)
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case n > 0:
			return n, nil
		case !c.hasSettings:
			return 0, wire.ErrTimeout
		case !c.expire():
			return 0, errUnneeded
		}
	}
}

// expire ends the streams whose time is up, and reports whether the connection
// has any left.
func (c *Conn) expire() bool {
	now := time.Now()
	expiry := now
	if c.conn.Socket.Readable() {
		expiry = now.Add(-wire.ReadGrace)
	}
	c.endAll(wire.ErrTimeout, func(s *Stream) bool {
		if !s.Deadline.After(now) {
			s.Deadline = s.Events.ExtendedDeadline()
		}
		late := !s.Deadline.After(expiry)
		// The connection may be dead, and would take every later request with it.
		c.last = c.last || late
		return late
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	next := now.Add(c.idleTimeout)
	if len(c.streams) == 0 {
		if next = c.idleSince.Add(c.idleTimeout); c.last || !next.After(now) {
			c.last = true
			return false
		}
	}
	for _, s := range c.streams {
		if s.Deadline.Before(next) {
			next = s.Deadline
		}
	}
	c.setDeadline(now.Add(max(next.Sub(now), time.Millisecond)))
	return true
}

func (c *Conn) setDeadline(at time.Time) {
	c.readDeadline = at
	_ = c.conn.SetReadDeadline(at)
}
