package pool

import (
	"slices"
	"sync"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http1"
	"github.com/loadcheck/loadcheck/validate/history"
)

// http1Pool holds idle HTTP/1 connections. Like most clients, it takes the one
// that was used last.
type http1Pool struct {
	*shared
	decoders sync.Pool // of *decoder, from connections that have ended

	mu   sync.Mutex
	idle byRoute[[]*http1Conn]
}

// decoder reads and checks responses. Its buffers pass from one connection to
// the next.
type decoder struct {
	reader   *http1.Reader
	receiver *receiver
}

// byRoute holds a value for each route. It is quicker than a map.
type byRoute[T any] []*T

func (b *byRoute[T]) of(route *dial.Route) *T {
	for len(*b) <= route.Index {
		*b = append(*b, new(T))
	}
	return (*b)[route.Index]
}

func newHTTP1Pool(s *shared) *http1Pool {
	p := &http1Pool{shared: s}
	p.decoders.New = func() any { return &decoder{http1.NewReader(nil), s.newReceiver()} }
	return p
}

func (p *http1Pool) send(x *Exchange) (foundNone bool) {
	for x.Mode == history.Reuse {
		c := p.take(x.Route)
		if c == nil {
			break
		}
		if c.claim(x) {
			c.write()
			return false
		}
	}
	c := &http1Conn{pool: p, route: x.Route, x: *x, state: busy}
	p.workers.start(c.run)
	return x.Mode == history.Reuse
}

// take removes the idle connection that was used last, and returns it or nil.
func (p *http1Pool) take(route *dial.Route) *http1Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle.of(route)
	last := len(*idle) - 1
	if last < 0 {
		return nil
	}
	c := (*idle)[last]
	(*idle)[last] = nil
	*idle = (*idle)[:last]
	return c
}

func (p *http1Pool) put(c *http1Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle.of(c.route)
	*idle = append(*idle, c)
}

func (p *http1Pool) remove(c *http1Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle.of(c.route)
	if i := slices.Index(*idle, c); i >= 0 {
		*idle = slices.Delete(*idle, i, i+1)
	}
}
