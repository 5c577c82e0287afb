package pool

import (
	"context"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
)

// Owner hears what becomes of a Pool's exchanges. Its methods are called from
// many goroutines, and must not block.
type Owner interface {
	// Release is called once for each exchange, when it is no longer in flight,
	// unless its Reply has Released.
	Release()
	// Emit is called once for each exchange without a Reply, when its record is
	// final. That may be before or after Release.
	Emit(*history.Record)
	// Warn reports something that belongs to no request.
	Warn(text string)
}

// Settings are what a Pool needs to know of the run.
type Settings struct {
	Origin      time.Time // the zero of the clock on which exchanges are timed
	Timeout     time.Duration
	MaxLag      time.Duration
	IdleTimeout time.Duration
	Stale       history.StaleMode
	// Busy says that the rate is so high that connections are hardly ever idle.
	Busy bool
	// NoVersions leaves the version out of the records.
	NoVersions bool
	Pauses     *pause.Watch
	Checker    *validate.Checker
	Secrets    *secret.Redactor
	Trace      *httptrace.ClientTrace // the user's own, or nil
	// Shapes, if set, gets the answers that it wants. Live says that they are a live baseline's.
	Shapes *shape.Sampler
	Live   bool
}

// Pool is a set of connections. It is safe for concurrent use.
type Pool struct {
	http1 *http1Pool
	http2 *http2Pool
	*shared
}

// shared is what the pools of the two protocols have in common.
type shared struct {
	settings   Settings
	owner      Owner
	ctx        context.Context // connections are closed when it ends
	workers    workers
	inspectors sync.Pool // of *validate.Inspector
	slowChecks sync.Pool // of *slowCheck
	// idleCloses counts the idle connections that the server has closed at no
	// request's cost, and that no record has counted yet.
	idleCloses atomic.Int64
}

// New returns a Pool that lasts until ctx ends. Exchanges that are in flight
// then are abandoned.
func New(ctx context.Context, settings Settings, owner Owner) *Pool {
	s := &shared{settings: settings, owner: owner, ctx: ctx, workers: workers{ctx: ctx, spare: make(chan func())}}
	s.inspectors.New = func() any { return settings.Checker.NewInspector() }
	s.slowChecks.New = func() any { return s.newSlowCheck() }
	return &Pool{http1: newHTTP1Pool(s), http2: newHTTP2Pool(s), shared: s}
}

// Send starts an exchange without blocking. It copies x, which the caller may use
// again. It reports whether x could have had an idle connection, but found none.
func (p *Pool) Send(x *Exchange) (foundNone bool) {
	if trace := p.settings.Trace; trace != nil && trace.GetConn != nil {
		trace.GetConn(x.Route.Address)
	}
	if x.Route.HTTP2 {
		p.http2.send(x)
		return false
	}
	return p.http1.send(x)
}

// Wait waits for the pool's goroutines, which return once its context has ended.
func (p *Pool) Wait() { p.workers.running.Wait() }

// Now returns the time on the clock of the pool's exchanges.
func (p *Pool) Now() time.Duration { return p.now() }

func (p *shared) now() time.Duration {
	return time.Since(p.settings.Origin).Truncate(time.Microsecond)
}

// contextOf returns the context whose end closes a connection that x opens.
func (p *shared) contextOf(x *Exchange) context.Context {
	if x.Context != nil {
		return x.Context
	}
	return p.ctx
}

// emit passes on an exchange's final record.
func (p *shared) emit(x *Exchange) {
	p.discountOwnDelays(x)
	x.NoteWrite(&x.Record)
	if x.Reply == nil {
		p.owner.Emit(&x.Record)
		return
	}
	x.Reply.Record = x.Record
	close(x.Reply.Done)
}

// finish ends an exchange whose record is final.
func (p *shared) finish(x *Exchange) {
	p.emit(x)
	p.release(x.Reply)
}

// release says that an exchange is no longer in flight. The reply may be nil.
func (p *shared) release(reply *Reply) {
	if reply != nil && reply.Released != nil {
		close(reply.Released)
		return
	}
	p.owner.Release()
}

// workers runs each job at once in a goroutine, and keeps the goroutine for a
// later job. Growing a new one's stack would add about a tenth to the cost of a
// fresh connection or a compressed body.
type workers struct {
	ctx     context.Context // spare goroutines return when it ends
	spare   chan func()
	running sync.WaitGroup
}

// start never blocks.
func (w *workers) start(job func()) {
	select {
	case w.spare <- job:
	default:
		w.running.Go(func() { w.work(job) })
	}
}

func (w *workers) work(job func()) {
	for {
		job()
		select {
		case job = <-w.spare:
		case <-w.ctx.Done():
			return
		}
	}
}
