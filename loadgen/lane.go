package loadgen

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/alarm"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Above this rate, connections are hardly ever idle.
	busyRPS = 2000
	// A lane that is behind lets responses be read after this many requests, and
	// after any that found no idle connection. Otherwise it would open one for each
	// late request while its own wait to be read, and so fall further behind.
	maxBurst = 64
	// The last responses get this long to show excess bytes.
	excessWait = 100 * time.Millisecond
)

// side is where a lane sends: to the target, or to the baseline. Each has lanes of its own on the same schedule, so
// that neither can hold up the other.
type side struct {
	isBaseline bool
	mix        []*mixEntry // nil where an entry is not sent
	users      *users.Pool
	checker    *validate.Checker
}

// purpose is what a Transcript says that the side's requests are for.
func (s *side) purpose() source.Purpose {
	if s.isBaseline {
		return source.Comparison
	}
	return ""
}

// A lane sends every nth request of the schedule, with its own slots, pool and
// records. A slot is the right to have one request in flight. Lanes share
// nothing per request, so each can use another core.
type lane struct {
	*Session
	*side
	slots    int64
	pool     *pool.Pool
	journeys sync.WaitGroup

	// Only run's goroutine uses these.
	cursor    *schedule.Cursor
	ids       idSource
	pacer     pacer
	alarm     *alarm.Alarm
	slotTimer *time.Timer   // bounds a wait for a slot
	startedAt time.Duration // when run began

	// Connections live in ctx, which disconnect ends.
	ctx        context.Context
	disconnect context.CancelFunc

	inFlight    atomic.Int64
	wantsSlot   atomic.Bool   // run wants to hear when a request ends
	wake        chan struct{} // one did, or the run was stopped
	backlogFull atomic.Bool   // too many records wait for the sink
	taken       chan struct{} // the sink has taken them

	mu      sync.Mutex
	records []history.Record
	batch   []history.Record // only deliver uses it
}

func newLane(s *Session, to *side, index, count int) (*lane, error) {
	timer, err := alarm.New()
	if err != nil {
		return nil, err
	}
	shards := max(s.cfg.Shard.Count, 1)
	l := &lane{
		Session:   s,
		side:      to,
		slots:     int64((s.cfg.Concurrency + index) / count),
		pacer:     newPacer(s.cfg.shardRPS() / float64(count)),
		cursor:    schedule.NewCursor(s.cfg.spec, int64(s.cfg.Shard.Index+index*shards), int64(count*shards)),
		ids:       newIDSource(),
		alarm:     timer,
		slotTimer: time.NewTimer(time.Hour),
		wake:      make(chan struct{}, 1),
		taken:     make(chan struct{}, 1),
	}
	l.ctx, l.disconnect = context.WithCancel(context.Background())
	return l, nil
}

// run sends the lane's requests, and returns when each has its record.
func (l *lane) run() {
	settings := l.poolSettings(*l.origin.Load())
	settings.Checker, settings.Shapes, settings.Live = l.checker, l.shapes, l.isBaseline
	settings.NoVersions = l.cfg.VersionURL != "" || l.isBaseline
	settings.Busy = l.cfg.shardRPS() > busyRPS
	l.pool = pool.New(l.ctx, settings, l)
	if l.cfg.Once {
		l.sendOnce()
	} else {
		l.sendAll()
	}
	l.drain()
}

func (l *lane) sendAll() {
	l.startedAt = l.Now()
	woke, burst := l.startedAt, 0
	for entry := l.cursor.Next(); entry.Due < l.until(); {
		if l.backlogFull.Load() {
			l.awaitSink()
		}
		switch now := l.Now(); {
		case now < entry.Due:
			wake := max(entry.Due, woke+l.pacer.nextGap(now))
			l.alarm.Sleep(wake - now)
			woke, burst = l.Now(), 0
			continue
		case burst == maxBurst:
			l.alarm.Sleep(0)  // which looks at the network
			runtime.Gosched() // what it found goes first
			burst = 0
			continue
		case l.mix[entry.Kind] == nil:
		case now-entry.Due > l.cfg.MaxLag:
			l.skip(entry, history.Saturated, l.whyLate(entry, now))
		case l.interrupted.Load():
			l.skip(entry, history.Interrupted, waitingToStart)
		case !l.takeSlot():
			l.awaitFewer(l.slots, entry.Due+l.cfg.MaxLag-now+time.Microsecond)
			runtime.Gosched() // so that the responses which came with that one free their slots too
			burst = 0
			continue
		default:
			l.pacer.requests++
			burst++
			if foundNone := l.start(entry, now); foundNone {
				burst = maxBurst
			}
		}
		entry = l.cursor.Next()
	}
}

func (l *lane) whyLate(entry schedule.Entry, now time.Duration) string {
	origin := *l.origin.Load()
	paused := l.cfg.pauses.Between(origin.Add(entry.Due), origin.Add(now))
	switch {
	case paused > (now-entry.Due)/2:
		l.warn(pause.Warning)
		return "loadcheck was not running when it came due"
	case l.inFlight.Load() >= l.slots:
		return allSlotsTaken
	case entry.Due < l.startedAt:
		return "it was due before this process started"
	default:
		return "the generator fell behind by more than the most lag allowed"
	}
}

// takeSlot takes a slot if one is free.
func (l *lane) takeSlot() bool {
	for {
		taken := l.inFlight.Load()
		if taken >= l.slots {
			return false
		}
		if l.inFlight.CompareAndSwap(taken, taken+1) {
			return true
		}
	}
}

// Release frees the slot of a request that has ended.
func (l *lane) Release() {
	l.inFlight.Add(-1)
	if l.wantsSlot.Load() {
		notify(l.wake)
	}
}

// Warn implements pool.Owner.
func (l *lane) Warn(text string) { l.warn(text) }

// awaitFewer waits until fewer than limit requests are in flight, for no longer
// than timeout. It may return early.
func (l *lane) awaitFewer(limit int64, timeout time.Duration) {
	l.wantsSlot.Store(true)
	defer l.wantsSlot.Store(false)
	if l.inFlight.Load() < limit {
		return
	}
	l.slotTimer.Reset(timeout)
	select {
	case <-l.wake:
	case <-l.slotTimer.C:
	}
}

// awaitIdle waits for the requests and the journeys that have started.
func (l *lane) awaitIdle() {
	l.journeys.Wait()
	for l.inFlight.Load() > 0 {
		l.awaitFewer(1, time.Hour)
	}
}

// drain waits until the lane is idle, and closes the connections.
func (l *lane) drain() {
	l.awaitIdle()
	select {
	case <-l.ctx.Done():
	case <-time.After(excessWait):
	}
	l.disconnect()
	l.pool.Wait()
}
