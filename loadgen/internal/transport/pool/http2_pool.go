package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http2"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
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
	links   []*http2Link
	dialing *pendingDial // the latest, if it is not over
	// dead has the idle connections that the server ended without GOAWAY. A
	// client that does not look before it writes would still use them.
	dead []deadConn
}

// http2Link is an open connection.
type http2Link struct {
	raw  *dial.Conn
	conn *http2.Conn
	end  ending // set before the streams that it costs are ended
}

// pendingDial is a connection on its way into the pool.
type pendingDial struct {
	done      chan struct{}
	succeeded bool
}

type deadConn struct {
	http2.Ending
	link *http2Link
}

func newHTTP2Pool(s *shared) *http2Pool {
	p := &http2Pool{shared: s}
	p.streams.New = func() any { return newHTTP2Stream(p) }
	return p
}

func (p *http2Pool) send(x *Exchange) {
	s := p.streams.Get().(*http2Stream)
	s.x = *x
	p.start(s)
}

func (p *http2Pool) start(s *http2Stream) {
	s.begin()
	if s.x.Mode == history.Fresh {
		p.workers.start(func() { p.connect(s, nil) })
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
	for _, link := range origin.links {
		s.link = link
		if link.conn.Send(&s.Stream, false) {
			return
		}
	}
	p.expireDead(origin)
	if len(origin.dead) > 0 {
		dead := origin.dead[0]
		origin.dead = origin.dead[1:]
		s.link = dead.link
		s.Accepted(dead.link.raw, true, time.Since(dead.IdleSince))
		s.End(dead.Err)
		return
	}
	if origin.dialing == nil || !mayWait {
		own := &pendingDial{done: make(chan struct{})}
		origin.dialing = own
		p.workers.start(func() { p.connect(s, own) })
		return
	}
	other := origin.dialing
	giveUpAt := s.x.Start + min(maxDialWait, p.settings.Timeout/2)
	p.workers.start(func() {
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
	defer raw.Close()
	defer context.AfterFunc(p.contextOf(&s.x), func() { raw.Close() })()

	link := &http2Link{raw: raw}
	s.link = link
	conn, err := http2.Open(raw, s.Deadline, p.settings.Timeout, p.settings.IdleTimeout, http2.BusyBufferSize)
	if err != nil {
		p.endDial(route, nil, pending)
		s.x.Conn, s.x.wroteAt = history.NewConn, p.now()
		link.end.at = s.x.wroteAt // nothing had been written
		s.End(err)
		return
	}
	link.conn = conn
	conn.Send(&s.Stream, pending == nil) // the first stream is always taken
	p.endDial(route, link, pending)
	ending := conn.Serve(func(err error) {
		link.end = p.examine(raw, err)
		raw.Close()
	})
	if ending.Stray || ending.Harmless && errors.Is(ending.Err, wire.ErrMalformed) {
		p.owner.Warn(strayBytes)
	}
	if pending != nil {
		p.retire(route, deadConn{ending, link})
	}
}

// endDial adds the connection to the pool, if there is one, and wakes the
// requests that wait for it.
func (p *http2Pool) endDial(route *dial.Route, link *http2Link, pending *pendingDial) {
	if pending == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins.of(route)
	if link != nil {
		origin.links = append(origin.links, link)
	}
	if origin.dialing == pending {
		origin.dialing = nil
	}
	pending.succeeded = link != nil
	close(pending.done)
}

// retire takes a connection that has ended out of the pool.
func (p *http2Pool) retire(route *dial.Route, ending deadConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins.of(route)
	origin.links = slices.DeleteFunc(origin.links, func(link *http2Link) bool { return link == ending.link })
	switch {
	case ending.Err == nil || !ending.Harmless:
	case p.settings.Stale == history.StaleFail && !errors.Is(ending.Err, http2.ErrGoAway):
		p.expireDead(origin)
		ending.link.end.whileIdle = true
		origin.dead = append(origin.dead, ending)
	default:
		p.idleCloses.Add(1)
	}
}
