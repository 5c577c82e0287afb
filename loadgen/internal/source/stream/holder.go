// Package stream holds connections open beside a run's load: WebSockets,
// server-sent events and server-streaming gRPC calls. It reopens them when they
// end, and writes what becomes of them to the history.
package stream

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// tick is how often every connection is looked at.
	tick = 100 * time.Millisecond
	// ticksPerSecond paces the pings, and the counts in the history.
	ticksPerSecond = int(time.Second / tick)

	// longPause is a stop of this process for which a server may drop its streams.
	longPause = 3 * time.Second

	// The first streams open in batches, so as not to overflow the server's backlog.
	batchSize  = 100
	batchPause = 40 * time.Millisecond
	// A batch waits up to maxBatchPause while more than maxOpening streams have had no answer. A stream that is being
	// opened takes several times the memory of an open one, and its timeout is running.
	maxOpening    = 3 * batchSize
	maxBatchPause = 5 * batchPause

	// A connection keeps its read buffer while it is idle. So the streams share allBuffers, within these limits.
	// An event stream also has one of the usual size, which a long trailer needs.
	allBuffers           = 2 << 20
	minBuffer, maxBuffer = 256, 16 << 10
)

// Target is one URL, and the streams that this process holds to it.
type Target struct {
	Protocol Protocol
	Numbers  []int // of the streams
	// Seq is the path of the messages' sequence number, or EventID, or empty.
	Seq string
	// Prepare builds the request that opens a stream, with a Header of its own.
	// The function that it returns is told of the response's head.
	Prepare func(number int) (request source.Request, answered func(status int, header http.Header))
}

// Holder holds a run's streams. Its exported methods are the hooks of a
// loadgen.Source.
type Holder struct {
	rules   validate.Rules
	timeout time.Duration
	targets []*target
	// keep is how much of one message is kept to be read.
	keep       int
	bufferSize int

	engine source.Engine
	// disconnect drops every connection, and ends every goroutine.
	disconnect context.CancelFunc
	streams    sync.WaitGroup
	watcher    sync.WaitGroup
	// loadOver is closed when the load has ended, which was at loadEnd.
	loadOver chan struct{}
	loadEnd  time.Time

	mu      sync.Mutex
	lastRan time.Time // when this process was last known to be running
	resumed time.Time // when its latest long pause ended
}

// target adds to a Target what its streams have received since the last report.
type target struct {
	Target
	index   int
	streams []*stream

	messages, numbered, missed, repeated atomic.Int64
	tooLarge                             atomic.Bool // a message was, for its number to be read
	reportedOverdue                      int
}

// NewHolder returns a Holder whose streams are silent after the timeout.
func NewHolder(targets []Target, rules validate.Rules, timeout time.Duration) *Holder {
	h := &Holder{rules: rules, timeout: timeout, disconnect: func() {}, loadOver: make(chan struct{})}
	total := 0
	for i := range targets {
		t := &target{Target: targets[i], index: i}
		for _, number := range t.Numbers {
			t.streams = append(t.streams, &stream{holder: h, target: t, number: number})
		}
		h.targets = append(h.targets, t)
		total += len(t.streams)
	}
	h.keep = min(maxKept, allKept/max(total, 1))
	h.bufferSize = min(max(allBuffers/max(total, 1), minBuffer), maxBuffer)
	return h
}

// Before starts every stream, and waits until each has tried once to open.
func (h *Holder) Before(ctx context.Context, engine source.Engine) error {
	h.engine = engine
	h.lastRan = time.Now()
	// The streams outlive the load, in order to give a last sign of life.
	holding, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	h.disconnect = disconnect
	defer context.AfterFunc(ctx, disconnect)()
	h.watcher.Go(func() { h.watch(holding) })

	var firstTries sync.WaitGroup
	var opening atomic.Int64
	tried := func() {
		opening.Add(-1)
		firstTries.Done()
	}
	for _, t := range h.targets {
		for i, s := range t.streams {
			if i > 0 && i%batchSize == 0 && holding.Err() == nil {
				pauseBetweenBatches(&opening)
			}
			opening.Add(1)
			firstTries.Add(1)
			h.streams.Go(func() { s.hold(holding, sync.OnceFunc(tried)) })
		}
	}
	firstTries.Wait()
	return nil
}

func pauseBetweenBatches(opening *atomic.Int64) {
	for range maxBatchPause / batchPause {
		if time.Sleep(batchPause); opening.Load() <= maxOpening {
			return
		}
	}
}

// Beside notes the end of the load.
func (h *Holder) Beside(ctx context.Context) {
	<-ctx.Done()
	h.loadEnd = time.Now()
	close(h.loadOver)
}

// After waits until every stream has shown that it is alive, or has ended.
func (h *Holder) After(ctx context.Context) {
	defer context.AfterFunc(ctx, h.disconnect)()
	h.streams.Wait()
	h.Close()
	for _, t := range h.targets {
		h.report(t, 0)
	}
}

// Close drops whatever is still open.
func (h *Holder) Close() {
	h.disconnect()
	h.streams.Wait()
	h.watcher.Wait()
}

func (h *Holder) loadIsOver() bool {
	select {
	case <-h.loadOver:
		return true
	default:
		return false
	}
}

// watch looks at every connection at each tick. Silence is counted in ticks, so
// that a pause of this process is not held against the server.
func (h *Holder) watch(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		h.noticePause()
		for _, t := range h.targets {
			h.tickTarget(t, ticks)
		}
	}
}

func (h *Holder) tickTarget(t *target, ticks int) {
	overdue := 0
	var toPing, toClose []*connection
	for _, s := range t.streams {
		c := s.current.Load()
		if c == nil {
			continue
		}
		late, send := c.onTick(ticks)
		if late >= overdueAfter {
			overdue++
		}
		switch send {
		case pingSignal:
			toPing = append(toPing, c)
		case closeSignal:
			toClose = append(toClose, c)
		}
	}
	if len(toPing)+len(toClose) > 0 {
		// A write that blocks holds up the rest of these only until the next second.
		h.watcher.Go(func() {
			for _, c := range toPing {
				c.ping()
			}
			for _, c := range toClose {
				c.link.(pinger).sendClose()
			}
		})
	}
	if ticks%ticksPerSecond == 0 || (overdue > 0) != (t.reportedOverdue > 0) {
		h.report(t, overdue)
	}
}

// noticePause tells the history of a long pause, ahead of whatever it led to. It
// reports whether one has only just ended.
func (h *Holder) noticePause() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if pause := time.Since(h.lastRan); pause > longPause {
		h.engine.Mark(history.Mark{Event: &history.StreamsPaused{For: micros(pause)}})
		h.resumed = time.Now()
	}
	h.lastRan = time.Now()
	return time.Since(h.resumed) < time.Second
}

func micros(d time.Duration) history.Micros { return history.Micros(d.Truncate(time.Microsecond)) }

// report writes what a target's streams have received, unless nothing has changed.
func (h *Holder) report(t *target, overdue int) {
	counts := history.StreamCounts{
		Target:   t.index,
		Messages: t.messages.Swap(0),
		Numbered: t.numbered.Swap(0),
		Missed:   t.missed.Swap(0),
		Repeated: t.repeated.Swap(0),
		Overdue:  overdue,
	}
	if t.tooLarge.Swap(false) {
		counts.Above = h.keep
	}
	if counts != (history.StreamCounts{Target: t.index, Overdue: t.reportedOverdue}) {
		h.engine.Mark(history.Mark{Event: &counts})
	}
	t.reportedOverdue = overdue
}
