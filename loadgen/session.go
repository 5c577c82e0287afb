package loadgen

import (
	"cmp"
	"math"
	"net/http/httptrace"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// One lane is given up to this rate while there are cores for more.
	laneRPS = 50_000
	// Lanes do not lend each other slots, so each needs enough to even out.
	minLaneSlots = 32

	maxDetail   = 240
	maxMarkText = 4 << 10
)

// Session is a run in progress. Its methods are safe for concurrent use.
type Session struct {
	cfg       *workload
	origin    time.Time
	userTrace *httptrace.ClientTrace
	redactor  *strings.Replacer
	checker   *validate.Checker
	lanes     []*lane

	horizon     atomic.Int64 // requests due before this time are scheduled
	interrupted atomic.Bool

	ready     chan struct{} // a lane has a batch of records
	delivered int64
	cancel    func()

	mu     sync.Mutex
	marks  []history.Mark
	warned map[warning]bool
	err    error
}

func newSession(w *workload, userTrace *httptrace.ClientTrace, cancel func()) (*Session, error) {
	s := &Session{
		cfg: w, userTrace: userTrace, redactor: w.redactor(), cancel: cancel,
		ready: make(chan struct{}, 1), warned: map[warning]bool{},
	}
	s.checker = validate.NewChecker(w.Rules, s.redactor.Replace)
	s.horizon.Store(int64(cmp.Or(w.Duration, schedule.Never)))
	count := max(1, min(int(math.Ceil(w.shardRPS()/laneRPS)), runtime.GOMAXPROCS(0), w.Concurrency/minLaneSlots))
	for i := range count {
		l, err := newLane(s, i, count)
		if err != nil {
			s.wakeLanes()
			return nil, err
		}
		s.lanes = append(s.lanes, l)
	}
	return s, nil
}

// Now returns the time on the run's clock, which is negative before the start.
func (s *Session) Now() time.Duration { return time.Since(s.origin).Truncate(time.Microsecond) }

// InFlight returns how many requests have started and not ended.
func (s *Session) InFlight() int {
	total := 0
	for _, l := range s.lanes {
		total += int(l.inFlight.Load())
	}
	return total
}

// Mark adds a mark to the history, at the present time.
func (s *Session) Mark(mark history.Mark) {
	// A mark's text may be the tail of a log, where the end matters most.
	text := s.redactor.Replace(mark.Text)
	mark.Text = strings.ToValidUTF8(text[max(len(text)-maxMarkText, 0):], "\uFFFD")
	if mark.Event != nil {
		mark.Kind = mark.Event.Kind()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	mark.At = s.Now()
	s.marks = append(s.marks, mark)
}

// Stop ends the load cleanly: requests that are due are still sent, and those
// in flight finish.
func (s *Session) Stop() {
	s.mu.Lock()
	s.horizon.Store(int64(min(s.until(), s.Now()+time.Microsecond)))
	s.mu.Unlock()
	s.wakeLanes()
}

func (s *Session) until() time.Duration { return time.Duration(s.horizon.Load()) }

func (s *Session) interrupt() {
	s.Stop()
	s.interrupted.Store(true)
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

// warning is something that a run says once.
type warning string

func (s *Session) warn(w warning) {
	s.mu.Lock()
	said := s.warned[w]
	s.warned[w] = true
	s.mu.Unlock()
	if !said {
		s.Mark(history.Mark{Kind: history.Warning, Text: string(w)})
	}
}

// scrub makes text that may quote the server fit to keep. Blanking comes first,
// since a cut secret would no longer be recognised.
func (s *Session) scrub(text string) string {
	return strings.Clone(safetext.Clip(s.redactor.Replace(text), maxDetail))
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
