package loadgen

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/http2"
	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
)

// A request waits this long at most for a connection that another is opening.
const sharedDialPatience = time.Second

// pool2 holds a lane's HTTP/2 connections. It fills one to the server's limit
// on streams before it opens another.
type pool2 struct {
	*lane
	streams sync.Pool // of *stream2

	mu      sync.Mutex
	origins []origin2 // by route
}

type origin2 struct {
	conns   []*http2.Conn
	opening *opening // the latest, if it is not over
	// Idle connections that the server ended without GOAWAY, and that a client
	// that does not look would write to.
	dead []deadConn
}

// opening is a connection on its way into the pool.
type opening struct {
	done   chan struct{}
	worked bool
}

type deadConn struct {
	http2.Ending
	conn net.Conn
	at   time.Duration
}

func newPool2(l *lane) *pool2 {
	p := &pool2{lane: l, origins: make([]origin2, len(l.cfg.routes))}
	p.streams.New = func() any { return newStream2(p) }
	return p
}

func (p *pool2) send(x exchange) {
	s := p.streams.Get().(*stream2)
	s.begin(x)
	if x.Mode == history.Fresh {
		p.workers.Go(func() { p.connect(s, nil) })
	} else {
		p.place(s, true)
	}
}

// place finds s a connection. Unless patient, it does not wait for one that
// another request is opening.
func (p *pool2) place(s *stream2, patient bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := &p.origins[s.x.target.route]
	for _, conn := range origin.conns {
		if conn.Send(&s.Stream, false) {
			return
		}
	}
	if p.expireDead(origin); len(origin.dead) > 0 {
		dead := origin.dead[0]
		origin.dead = origin.dead[1:]
		s.Accepted(dead.conn, true, time.Since(dead.IdleSince))
		s.closedAt = dead.at
		s.End(dead.Err)
		return
	}
	if origin.opening == nil || !patient {
		own := &opening{done: make(chan struct{})}
		origin.opening = own
		p.workers.Go(func() { p.connect(s, own) })
		return
	}
	other := origin.opening
	p.workers.Go(func() {
		select {
		case <-other.done:
			p.place(s, other.worked)
		case <-time.After(s.x.start + min(sharedDialPatience, p.cfg.Timeout/2) - p.Now()):
			p.place(s, false)
		}
	})
}

// expireDead forgets the dead connections that we would have closed by now.
func (p *pool2) expireDead(origin *origin2) {
	before := len(origin.dead)
	origin.dead = slices.DeleteFunc(origin.dead, func(dead deadConn) bool { return time.Since(dead.IdleSince) >= p.cfg.IdleTimeout })
	p.idleCloses.Add(int64(before - len(origin.dead)))
}

// connect opens a connection for s and serves it to its end. With opening, the
// connection joins the pool.
func (p *pool2) connect(s *stream2, opening *opening) {
	route := s.x.target.route
	raw := p.dial(&s.x, s.trace)
	if raw == nil {
		p.admit(route, nil, opening)
		return
	}
	hangUp := func() { raw.Close() }
	defer hangUp()
	defer context.AfterFunc(p.ctx, hangUp)()

	conn, err := http2.Open(raw.Conn, s.Deadline, p.cfg.Timeout, p.cfg.IdleTimeout)
	if err != nil {
		p.admit(route, nil, opening)
		s.x.Conn = history.NewConn
		s.End(err)
		return
	}
	conn.Send(&s.Stream, opening == nil) // the first stream is always taken
	p.admit(route, conn, opening)
	ending := conn.Serve(hangUp)
	if ending.Stray || ending.Harmless && errors.Is(ending.Err, wire.ErrMalformed) {
		p.warn(strayBytes)
	}
	if opening != nil {
		p.retire(route, conn, deadConn{ending, raw.Conn, p.Now()})
	}
}

// admit ends an opening, with the connection if there is one.
func (p *pool2) admit(route int, conn *http2.Conn, opening *opening) {
	if opening == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := &p.origins[route]
	if conn != nil {
		origin.conns = append(origin.conns, conn)
	}
	if origin.opening == opening {
		origin.opening = nil
	}
	opening.worked = conn != nil
	close(opening.done)
}

func (p *pool2) retire(route int, conn *http2.Conn, ending deadConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := &p.origins[route]
	origin.conns = slices.DeleteFunc(origin.conns, func(c *http2.Conn) bool { return c == conn })
	switch {
	case ending.Err == nil || !ending.Harmless:
	case p.cfg.Stale == history.StaleFail && !errors.Is(ending.Err, http2.ErrGoAway):
		p.expireDead(origin)
		origin.dead = append(origin.dead, ending)
	default:
		p.idleCloses.Add(1)
	}
}
