// Package writes notes every write that a run starts, and reads each one back
// after the load to learn how many copies of it the service holds.
package writes

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Read-backs go at the load's own rate, or at this one if that is higher.
	minRate        = 100
	maxReadsAtOnce = 64
	progressEvery  = time.Second
)

// Class says how the writes of one class are read back.
type Class struct {
	Name     string
	ReadBack source.Request
	Count    string // the JSON path of the number of copies, if there is one
	Within   time.Duration
	// Captures are those of the write's journey, up to and with the write.
	Captures []users.Capture
}

// class is a Class with its progress.
type class struct {
	Class

	// ctx ends when the rest of the class's writes are to be left unread.
	ctx      context.Context
	stop     context.CancelFunc
	watchdog *source.Watchdog

	mu         sync.Mutex
	unreported history.ReadBacks
}

// Reader notes writes and reads them back.
type Reader struct {
	pool     *users.Pool // nil in a run without users
	limiter  *rate.Limiter
	parallel int
	classes  []*class

	engine   source.Engine
	writeLog *writeLog
	done     atomic.Int64
}

// NewReader returns a Reader for a load of the given rate and concurrency.
func NewReader(pool *users.Pool, rps float64, concurrency int) *Reader {
	rps = max(rps, minRate)
	return &Reader{
		pool:     pool,
		limiter:  rate.NewLimiter(rate.Limit(rps), int(rps/minRate)),
		parallel: min(concurrency, maxReadsAtOnce),
	}
}

// Add adds a class, and returns the hook that notes its writes.
func (r *Reader) Add(c Class) users.Hook {
	index := len(r.classes)
	r.classes = append(r.classes, &class{Class: c})
	return func(x *users.Exchange) { r.note(index, x) }
}

func (r *Reader) note(class int, x *users.Exchange) {
	resp := x.Response
	// A form expects a redirect, but one to the login acknowledges nothing.
	if x.Rejected && resp.Outcome == history.OK && resp.IsRedirect() {
		resp.Fail(history.HTTP, history.Status, "expected the write to be taken, got a redirect to the login")
	}
	w := &write{
		Class: class, Seq: x.Turn.Seq, Nth: x.Turn.Nth, ID: x.Turn.ID, User: x.Turn.User,
		Due: resp.Due, Ended: resp.Due + resp.Latency, Values: x.Values,
		// A refusal acknowledges nothing, even if the request expects it.
		Acknowledged: resp.Outcome == history.OK && resp.Status < http.StatusBadRequest,
	}
	if r.pool == nil {
		w.Cookies = x.Session.Cookies(x.Request)
	}
	if err := r.writeLog.add(w); err != nil {
		r.engine.Fail(writeLogError(err))
	}
}

func writeLogError(err error) error {
	return fmt.Errorf("listing the writes in a temporary file: %w", err)
}

// Start refuses a read-back that finds a write which was never made, before the
// load and the deploy are spent on it.
func (r *Reader) Start(ctx context.Context, engine source.Engine) (err error) {
	r.engine = engine
	if r.writeLog, err = newWriteLog(); err != nil {
		return writeLogError(err)
	}
	for _, c := range r.classes {
		if found := r.read(ctx, c, r.madeUpWrite(c)); found.copies > 0 {
			return fmt.Errorf("the verify of %s %s", c.Name, c.explainFalsePositive(found))
		}
	}
	return nil
}

// Forget leaves the writes from before a horizon unread.
func (r *Reader) Forget(horizon history.Horizon) { r.writeLog.forget(horizon.Seq) }

// Close removes the temporary files.
func (r *Reader) Close() {
	if r.writeLog != nil {
		r.writeLog.close()
		r.writeLog = nil
	}
}

// ReadBack reads every write back, once none is in flight.
func (r *Reader) ReadBack(ctx context.Context) {
	r.reportProgress()
	defer r.reportProgress()
	reporting, stopReporting := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for source.Sleep(reporting, progressEvery) {
			r.reportProgress()
		}
	})
	defer reporter.Wait()
	defer stopReporting()

	var controls sync.WaitGroup
	for _, c := range r.classes {
		c.ctx, c.stop = context.WithCancel(ctx)
		defer c.stop()
		c.watchdog = source.NewWatchdog(func(problem string) { c.abandon("its read-backs kept failing: " + problem) })
		defer c.watchdog.Stop()
		controls.Go(func() { r.checkVerify(c) })
	}
	controls.Wait()
	var reads errgroup.Group
	reads.SetLimit(r.parallel)
	for w, err := range r.writeLog.all {
		if err != nil {
			r.engine.Fail(writeLogError(err))
			break
		}
		c := r.classes[w.Class]
		if ctx.Err() != nil {
			break
		}
		isForgotten := w.Seq < r.writeLog.firstSeq
		if isForgotten || c.ctx.Err() != nil || !source.Sleep(c.ctx, w.Ended+c.Within-r.engine.Now()) {
			r.done.Add(1)
			continue
		}
		reads.Go(func() error {
			r.readOne(c, w)
			return nil
		})
	}
	_ = reads.Wait() // none returns an error
}

// checkVerify waits for the service to answer, and abandons a class whose
// read-back finds a write that was never made. The deploy may have changed that.
func (r *Reader) checkVerify(c *class) {
	defer c.watchdog.Busy()()
	found := r.readWithRetries(c, r.madeUpWrite(c))
	for found.unreachable && c.ctx.Err() == nil {
		found = r.readWithRetries(c, r.madeUpWrite(c))
	}
	if found.copies > 0 {
		c.abandon("its verify " + c.explainFalsePositive(found))
	}
}

func (r *Reader) readOne(c *class, w *write) {
	defer c.watchdog.Busy()()
	found := r.readWithRetries(c, w)
	r.done.Add(1)
	if found.copies == history.Unknown && c.ctx.Err() != nil {
		return
	}
	if c.countExpected(w, found) {
		return
	}
	r.engine.Mark(history.Mark{Event: &history.OddWrite{
		ID: w.ID, Class: c.Name, Due: history.Micros(w.Due), Acknowledged: w.Acknowledged,
		Copies: found.copies, Problem: found.problem,
	}})
}

// countExpected counts a write that was found as it should be, and reports whether
// it was.
func (c *class) countExpected(w *write, found answer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case w.Acknowledged && found.copies == 1:
		c.unreported.Kept++
	case !w.Acknowledged && found.copies == 0:
		c.unreported.Absent++
	default:
		return false
	}
	return true
}

func (c *class) abandon(why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop()
	c.unreported.Abandoned = why
}

func (r *Reader) reportProgress() {
	for _, c := range r.classes {
		c.mu.Lock()
		event := c.unreported
		c.unreported = history.ReadBacks{}
		c.mu.Unlock()

		event.Class = c.Name
		event.Done = r.done.Load()
		event.Total = r.writeLog.count()
		r.engine.Mark(history.Mark{Event: &event})
	}
}
