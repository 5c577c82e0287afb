package loadgen

import (
	"cmp"
	"context"
	"math"
	"net/http/httptrace"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
)

const (
	// A run has a lane for each so many requests a second, as far as there are cores.
	laneRPS = 50_000
	// Lanes do not lend each other slots, so each needs enough to even out.
	minLaneSlots = 32

	maxMarkText = 4 << 10
)

// Session is a run in progress. Its methods are safe for concurrent use.
type Session struct {
	cfg       *workload
	origin    atomic.Pointer[time.Time] // the zero of the clock; nil until it starts
	userTrace *httptrace.ClientTrace
	lanes     []*lane
	engine    *engine
	shapes    *shape.Sampler // nil if the run compares none

	end         atomic.Int64  // requests due before this time are scheduled
	stopped     chan struct{} // Stop has brought end forward
	interrupted atomic.Bool
	// uninterrupted ends once interrupted is set.
	uninterrupted context.Context
	endWaits      context.CancelFunc

	ready  chan struct{} // a lane has a batch of records
	cancel func()        // ends the context that the run was given

	delivering sync.Mutex // keeps calls to the sink from overlapping
	sink       history.Sink
	delivered  int64

	mu     sync.Mutex
	marks  []history.Mark
	warned map[string]bool
	err    error
}

func newSession(w *workload, userTrace *httptrace.ClientTrace, cancel func()) (*Session, error) {
	s := &Session{
		cfg: w, userTrace: userTrace, cancel: cancel,
		ready: make(chan struct{}, 1), stopped: make(chan struct{}, 1),
		warned: map[string]bool{},
	}
	s.uninterrupted, s.endWaits = context.WithCancel(context.Background())
	s.end.Store(int64(cmp.Or(w.Duration, schedule.Never)))
	needed := int(math.Ceil(w.shardRPS() / laneRPS))
	count := max(1, min(needed, runtime.GOMAXPROCS(0), w.Concurrency/minLaneSlots))
	for _, to := range w.sides() {
		for i := range count {
			l, err := newLane(s, to, i, count)
			if err != nil {
				s.wakeLanes()
				return nil, err
			}
			s.lanes = append(s.lanes, l)
		}
	}
	w.pauses.Start()
	s.engine, s.shapes = newEngine(s), newSampler(s)
	return s, nil
}

// sides returns the target, and the baseline if there is one. Each is checked alike, and by its own past answers.
func (w *workload) sides() []*side {
	rules := w.Rules
	if w.VersionURL != "" {
		rules.VersionRegex = "" // it is meant for the polls
	}
	sides := []*side{{mix: w.mix, users: w.users}}
	if b := w.baseline; b != nil {
		sides = append(sides, &side{isBaseline: true, mix: b.mix, users: b.users})
	}
	for _, to := range sides {
		to.checker = validate.NewChecker(rules, w.secrets.RedactWhole)
	}
	return sides
}

func (s *Session) close() {
	s.cfg.sources.close()
	s.engine.disconnect()
	s.engine.pool.Wait()
	s.cfg.pauses.Stop()
	s.wakeLanes() // which closes their timers
}

func (s *Session) poolSettings(origin time.Time) pool.Settings {
	return pool.Settings{
		Origin:      origin,
		Timeout:     s.cfg.Timeout,
		MaxLag:      s.cfg.MaxLag,
		IdleTimeout: s.cfg.IdleTimeout,
		Stale:       s.cfg.Stale,
		Pauses:      s.cfg.pauses,
		Secrets:     s.cfg.secrets,
		Trace:       s.userTrace,
	}
}

// SetStart replaces the Config's StartAt. Only a Source's Before may call it.
func (s *Session) SetStart(at time.Time) { s.cfg.StartAt = at }

// startClock makes request 0 due now, or at the Config's StartAt.
func (s *Session) startClock() {
	origin := time.Now()
	if !s.cfg.StartAt.IsZero() {
		origin = origin.Add(s.cfg.StartAt.Sub(origin)) // adding keeps the monotonic clock
	}
	s.origin.Store(&origin)
}

// Now returns the time on the run's clock, which is negative before the start.
func (s *Session) Now() time.Duration {
	origin := s.origin.Load()
	if origin == nil {
		return 0
	}
	return time.Since(*origin).Truncate(time.Microsecond)
}

// SleepUntil waits for a time on the run's clock. It reports false if ctx ends first.
func (s *Session) SleepUntil(ctx context.Context, at time.Duration) bool {
	return source.Sleep(ctx, at-s.Now())
}

// awaitEnd waits until no more requests can come due.
func (s *Session) awaitEnd() {
	for s.Now() < s.until() {
		select {
		case <-time.After(s.until() - max(s.Now(), 0)):
		case <-s.stopped:
		}
	}
}

// InFlight returns how many requests to the target have started and not ended.
func (s *Session) InFlight() int {
	total := 0
	for _, l := range s.lanes {
		if !l.isBaseline {
			total += int(l.inFlight.Load())
		}
	}
	return total
}

// Mark adds a mark to the history, at the present time. If it has an Event, its
// Kind is the event's. Credentials are redacted in its Text, but not in its Event.
func (s *Session) Mark(mark history.Mark) { s.addMark(mark, s.Now) }

func (s *Session) addMark(mark history.Mark, now func() time.Duration) {
	// A mark's text may be the tail of a log, where the end matters most.
	text := s.cfg.secrets.Redact(mark.Text)
	mark.Text = strings.ToValidUTF8(text[max(len(text)-maxMarkText, 0):], "\uFFFD")
	if mark.Event != nil {
		mark.Kind = mark.Event.Kind()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	mark.At = now()
	s.marks = append(s.marks, mark)
}

// Redact replaces the run's credentials in text, as is needed before it goes into an Event.
func (s *Session) Redact(text string) string { return s.cfg.secrets.Redact(text) }

// Stop ends the load cleanly: requests that are due are still sent, and those
// in flight finish.
func (s *Session) Stop() {
	s.mu.Lock()
	s.end.Store(int64(min(s.until(), s.Now()+time.Microsecond)))
	s.mu.Unlock()
	notify(s.stopped)
	s.wakeLanes()
}

// StopAt ends the load at a time on the run's clock, so that shards end on the same request. It returns then, or once
// ctx ends.
func (s *Session) StopAt(ctx context.Context, at time.Duration) {
	s.mu.Lock()
	s.end.Store(int64(min(s.until(), max(at, s.Now()+time.Microsecond))))
	s.mu.Unlock()
	if s.SleepUntil(ctx, at) {
		s.Stop()
	}
}

func (s *Session) until() time.Duration { return time.Duration(s.end.Load()) }

func (s *Session) interrupt() {
	s.Stop()
	s.interrupted.Store(true)
	s.endWaits()
	s.wakeLanes()
}

func (s *Session) wakeLanes() {
	for _, l := range s.lanes {
		l.alarm.Close()
		notify(l.wake)
	}
}

// fail ends the run with err, unless that is nil or another came first.
func (s *Session) fail(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	s.err = cmp.Or(s.err, err)
	s.mu.Unlock()
	s.cancel()
}

// warn adds a warning to the history, unless it is there already.
func (s *Session) warn(text string) {
	s.mu.Lock()
	said := s.warned[text]
	s.warned[text] = true
	s.mu.Unlock()
	if !said {
		s.Mark(history.Mark{Kind: history.Warning, Text: text})
	}
}

// notify wakes whoever waits on a channel with room for one signal.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
