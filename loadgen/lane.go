package loadgen

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/alarm"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// Waking costs several requests' worth of CPU, so above batchRPS a lane
	// wakes at most once per batchEvery and sends all that has come due.
	batchRPS   = 2000
	batchEvery = time.Millisecond
	// A lane that is behind pauses after this many requests, so that on one core
	// responses are read, and timed, while it catches up.
	maxBurst = 64
	// The last responses get this long to show excess bytes.
	lastLook = 100 * time.Millisecond
)

// A lane sends every nth request of the schedule, with its own slots, pool and
// records. Lanes share nothing per request, so each can use another core.
type lane struct {
	*Session
	slots    int64
	pool     pool
	batching bool
	// Only run's goroutine uses these.
	cursor   *schedule.Cursor
	ids      idSource
	alarm    *alarm.Alarm
	patience *time.Timer
	joined   time.Duration // when run began

	// Connections live in ctx, which hangUp ends.
	ctx     context.Context
	hangUp  context.CancelFunc
	workers sync.WaitGroup

	inFlight   atomic.Int64
	idleCloses atomic.Int64  // not yet in a record
	waiting    atomic.Bool   // run wants to hear when a request ends
	wake       chan struct{} // one did, or the run was stopped
	clogged    atomic.Bool   // the backlog of records is full
	drained    chan struct{} // it has been taken

	mu      sync.Mutex
	records []history.Record
}

// pool carries requests in one version of HTTP.
type pool interface {
	// send starts an exchange without blocking. The pool then calls the lane's
	// release and emit, once each.
	send(exchange)
}

func newLane(s *Session, index, count int) (*lane, error) {
	timer, err := alarm.New()
	if err != nil {
		return nil, err
	}
	shards := max(s.cfg.Shard.Count, 1)
	l := &lane{
		Session: s, slots: int64((s.cfg.Concurrency + index) / count), batching: s.cfg.shardRPS() > batchRPS,
		cursor: schedule.NewCursor(s.cfg.spec, int64(s.cfg.Shard.Index+index*shards), int64(count*shards)),
		ids:    newIDSource(), alarm: timer, patience: time.NewTimer(time.Hour),
		wake: make(chan struct{}, 1), drained: make(chan struct{}, 1),
	}
	l.ctx, l.hangUp = context.WithCancel(context.Background())
	if s.cfg.Network.HTTP2 {
		l.pool = newPool2(l)
	} else {
		l.pool = newPool1(l)
	}
	return l, nil
}

func (l *lane) run() {
	l.joined = l.Now()
	woke, burst := l.joined, 0
	for slot := l.cursor.Next(); slot.Due < l.until(); {
		if l.clogged.Load() {
			l.awaitSink()
		}
		switch now := l.Now(); {
		case now < slot.Due:
			wake := slot.Due
			if l.batching {
				wake = max(wake, woke+batchEvery)
			}
			l.alarm.Sleep(wake - now)
			woke, burst = l.Now(), 0
			continue
		case burst == maxBurst:
			l.alarm.Sleep(0)
			burst = 0
			continue
		case now-slot.Due > l.cfg.MaxLag:
			l.skip(slot, validate.Saturated, l.whyLate(slot))
		case l.interrupted.Load():
			l.skip(slot, validate.Interrupted, "it was waiting to start")
		case l.inFlight.Load() >= l.slots:
			l.awaitFewer(l.slots, slot.Due+l.cfg.MaxLag-now+time.Microsecond)
			runtime.Gosched() // so that the responses which came with that one free their slots too
			burst = 0
			continue
		default:
			l.start(slot, now)
			burst++
		}
		slot = l.cursor.Next()
	}
	l.drain()
}

func (l *lane) whyLate(slot schedule.Slot) string {
	switch {
	case l.inFlight.Load() >= l.slots:
		return "every slot was taken for longer than the most lag allowed"
	case slot.Due < l.joined:
		return "it was due before this process started"
	default:
		return "the generator fell behind by more than the most lag allowed"
	}
}

// awaitFewer waits until fewer than limit requests are in flight, for at most
// patience. It may return early.
func (l *lane) awaitFewer(limit int64, patience time.Duration) {
	l.waiting.Store(true)
	defer l.waiting.Store(false)
	if l.inFlight.Load() < limit {
		return
	}
	l.patience.Reset(patience)
	select {
	case <-l.wake:
	case <-l.patience.C:
	}
}

func (l *lane) drain() {
	for l.inFlight.Load() > 0 {
		l.awaitFewer(1, time.Hour)
	}
	select {
	case <-l.ctx.Done():
	case <-time.After(lastLook):
	}
	l.hangUp()
	l.workers.Wait()
}

// release frees the slot of a request that has ended.
func (l *lane) release() {
	l.inFlight.Add(-1)
	if l.waiting.Load() {
		notify(l.wake)
	}
}

// finish ends an exchange whose record is final.
func (l *lane) finish(x *exchange) {
	l.emit(&x.Record)
	l.release()
}

func (l *lane) newRecord(slot schedule.Slot) history.Record {
	mode := l.cfg.Conn
	if mode == history.Both {
		if mode = history.Reuse; slot.Heads {
			mode = history.Fresh
		}
	}
	return history.Record{
		Seq: slot.Seq, ID: l.ids.next(), Class: l.cfg.targets[slot.Kind].class, Warmup: slot.Due < l.cfg.Warmup,
		Due: slot.Due, Mode: mode, Declared: history.Unknown, Read: history.Unknown, Retries: history.Unknown,
	}
}

func (l *lane) skip(slot schedule.Slot, reason validate.Reason, detail string) {
	record := l.newRecord(slot)
	record.Outcome, record.Reason, record.Detail = validate.Unsent, reason, detail
	l.emit(&record)
}

func (l *lane) start(slot schedule.Slot, now time.Duration) {
	x := exchange{Record: l.newRecord(slot), target: l.cfg.targets[slot.Kind], start: now}
	x.Lag = now - slot.Due
	var err error
	if x.request, err = x.target.message(Turn{Seq: slot.Seq, Nth: slot.Nth, ID: x.ID}); err != nil {
		l.fail(fmt.Errorf("request %d (%s): %s", slot.Seq, x.Class, l.scrub(err.Error())))
		l.skip(slot, validate.Local, l.scrub(err.Error()))
		return
	}
	l.inFlight.Add(1)
	if l.userTrace != nil && l.userTrace.GetConn != nil {
		l.userTrace.GetConn(l.cfg.routes[x.target.route].Address)
	}
	l.pool.send(x)
}
