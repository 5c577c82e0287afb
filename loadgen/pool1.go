package loadgen

import (
	"slices"
	"sync"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/http1"
	"github.com/loadcheck/loadcheck/validate"
)

// pool1 holds a lane's idle HTTP/1 connections. Like most clients, it takes the
// one that was used last.
type pool1 struct {
	*lane
	kits  sync.Pool   // of *kit, from connections that have ended
	spare chan *conn1 // to goroutines whose connection has ended

	mu   sync.Mutex
	idle [][]*conn1 // by route
}

// kit is the part of a connection that is worth keeping for the next.
type kit struct {
	reader    *http1.Reader
	inspector *validate.Inspector
}

func newPool1(l *lane) *pool1 {
	p := &pool1{lane: l, spare: make(chan *conn1), idle: make([][]*conn1, len(l.cfg.routes))}
	p.kits.New = func() any { return &kit{http1.NewReader(nil), l.checker.NewInspector()} }
	return p
}

func (p *pool1) send(x exchange) {
	for x.Mode == history.Reuse {
		c := p.take(x.target.route)
		if c == nil {
			break
		}
		if c.claim(&x) {
			c.write()
			return
		}
	}
	c := &conn1{pool: p, route: x.target.route, x: x, state: busy}
	select {
	case p.spare <- c:
	default:
		p.workers.Go(func() { p.work(c) })
	}
}

// work sees one connection after another through its life. Growing a new
// goroutine's stack would add a tenth to the cost of a fresh connection.
func (p *pool1) work(c *conn1) {
	for {
		c.live()
		select {
		case c = <-p.spare:
		case <-p.ctx.Done():
			return
		}
	}
}

func (p *pool1) take(route int) (c *conn1) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle[route]) - 1; last >= 0 {
		c, p.idle[route][last] = p.idle[route][last], nil
		p.idle[route] = p.idle[route][:last]
	}
	return c
}

func (p *pool1) put(c *conn1) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[c.route] = append(p.idle[c.route], c)
}

func (p *pool1) remove(c *conn1) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle[c.route], c); i >= 0 {
		p.idle[c.route] = slices.Delete(p.idle[c.route], i, i+1)
	}
}
