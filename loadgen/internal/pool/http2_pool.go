package pool

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/http2"
	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
)

// A request waits this long at most for a connection that another is dialing.
const maxDialWait = time.Second

// http2Pool holds HTTP/2 connections. It fills one to the server's limit on
// streams before it opens another.
type http2Pool struct {
	*shared
	streams sync.Pool // of *http2Stream

	mu      sync.Mutex
	origins byRoute[http2Origin]
}

// http2Origin holds the connections of one route.
type http2Origin struct {
	conns   []*http2.Conn
	dialing *pendingDial // the latest, if it is not over
	// dead has the idle connections that the server ended without GOAWAY. A
	// client that does not look before it writes would still use them.
	dead []deadConn
}

// pendingDial is a connection on its way into the pool.
type pendingDial struct {
	done      chan struct{}
	succeeded bool
}

type deadConn struct {
	http2.Ending
	conn     net.Conn
	closedAt time.Duration
}

func newHTTP2Pool(s *shared) *http2Pool {
	p := &http2Pool{shared: s}
	p.streams.New = func() any { return newHTTP2Stream(p) }
	return p
}

func (p *http2Pool) send(x *Exchange) {
	s := p.streams.Get().(*http2Stream)
	s.begin(x)
	if x.Mode == history.Fresh {
		p.workers.Go(func() { p.connect(s, nil) })
	} else {
		p.place(s, true)
	}
}

// place finds s a connection. If mayWait is set, that may be one which another
// request is dialing.
func (p *http2Pool) place(s *http2Stream, mayWait bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins.of(s.x.Route)
	for _, conn := range origin.conns {
		if conn.Send(&s.Stream, false) {
			return
		}
	}
	p.expireDead(origin)
	if len(origin.dead) > 0 {
		dead := origin.dead[0]
		origin.dead = origin.dead[1:]
		s.Accepted(dead.conn, true, time.Since(dead.IdleSince))
		s.closedAt = dead.closedAt
		s.End(dead.Err)
		return
	}
	if origin.dialing == nil || !mayWait {
		own := &pendingDial{done: make(chan struct{})}
		origin.dialing = own
		p.workers.Go(func() { p.connect(s, own) })
		return
	}
	other := origin.dialing
	giveUpAt := s.x.Start + min(maxDialWait, p.settings.Timeout/2)
	p.workers.Go(func() {
		select {
		case <-other.done:
			p.place(s, other.succeeded)
		case <-time.After(giveUpAt - p.now()):
			p.place(s, false)
		}
	})
}

// expireDead forgets the dead connections that we would have closed by now.
func (p *http2Pool) expireDead(origin *http2Origin) {
	before := len(origin.dead)
	origin.dead = slices.DeleteFunc(origin.dead, func(dead deadConn) bool {
		return time.Since(dead.IdleSince) >= p.settings.IdleTimeout
	})
	p.idleCloses.Add(int64(before - len(origin.dead)))
}

// connect opens a connection for s and serves it to its end. If pending is not
// nil, the connection joins the pool.
func (p *http2Pool) connect(s *http2Stream, pending *pendingDial) {
	route := s.x.Route
	raw := p.dial(&s.x, s.trace)
	if raw == nil {
		p.endDial(route, nil, pending)
		return
	}
	hangUp := func() { raw.Close() }
	defer hangUp()
	defer context.AfterFunc(p.ctx, hangUp)()

	conn, err := http2.Open(raw.Conn, s.Deadline, p.settings.Timeout, p.settings.IdleTimeout)
	if err != nil {
		p.endDial(route, nil, pending)
		s.x.Conn = history.NewConn
		s.End(err)
		return
	}
	conn.Send(&s.Stream, pending == nil) // the first stream is always taken
	p.endDial(route, conn, pending)
	ending := conn.Serve(hangUp)
	if ending.Stray || ending.Harmless && errors.Is(ending.Err, wire.ErrMalformed) {
		p.owner.Warn(strayBytes)
	}
	if pending != nil {
		p.retire(route, conn, deadConn{ending, raw.Conn, p.now()})
	}
}

// endDial adds the connection to the pool, if there is one, and wakes the
// requests that wait for it.
func (p *http2Pool) endDial(route *dial.Route, conn *http2.Conn, pending *pendingDial) {
	if pending == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins.of(route)
	if conn != nil {
		origin.conns = append(origin.conns, conn)
	}
	if origin.dialing == pending {
		origin.dialing = nil
	}
	pending.succeeded = conn != nil
	close(pending.done)
}

// retire takes a connection that has ended out of the pool.
func (p *http2Pool) retire(route *dial.Route, conn *http2.Conn, ending deadConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins.of(route)
	origin.conns = slices.DeleteFunc(origin.conns, func(c *http2.Conn) bool { return c == conn })
	switch {
	case ending.Err == nil || !ending.Harmless:
	case p.settings.Stale == history.StaleFail && !errors.Is(ending.Err, http2.ErrGoAway):
		p.expireDead(origin)
		origin.dead = append(origin.dead, ending)
	default:
		p.idleCloses.Add(1)
	}
}
