package job

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	// A pod hears from its Runner this often, and at once when there is a new order.
	orderEvery   = time.Second
	retryAfter   = 250 * time.Millisecond
	orderTimeout = 10 * time.Second
	// shortPatience takes the place of Patience once the run is interrupted.
	shortPatience = 5 * time.Second
	// reasonWait is how long the cluster gets to say what became of a pod.
	reasonWait = 5 * time.Second
)

// shard is one pod, as its Runner sees it. It is an export.LiveLog.
type shard struct {
	link     *link
	patience time.Duration
	ordered  chan struct{} // there is a new order
	// wanted ends when no more of the log is to be read.
	wanted signal
	// explained ends when the cluster has said what became of the pod, and ended when the pod no longer runs.
	explained, ended signal
	readErr          error // with which the log has ended

	mu       sync.Mutex
	pod      podView
	orders   orders
	state    state
	heard    time.Time // when the pod last answered, or began to run
	failure  error     // of the latest order
	lost     bool      // it has been silent for too long
	clock    clockSample
	received int64
	// caughtUp is the latest time up to which the log has been read. The next is awaited.
	caughtUp time.Time
	awaited  struct {
		at   time.Time
		size int64
	}
}

// clockSample says how far a pod's clock is ahead of this machine's, to within half of a round trip.
type clockSample struct{ ahead, roundTrip time.Duration }

func newShard(l *link, patience time.Duration) *shard {
	s := &shard{link: l, patience: patience, ordered: make(chan struct{}, 1)}
	s.wanted, s.explained = newSignal(context.Background()), newSignal(context.Background())
	s.ended = newSignal(context.Background())
	return s
}

// see takes what the cluster says of the pod.
func (s *shard) see(pod podView) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pod.running && !s.pod.running {
		s.heard = time.Now()
		s.wake()
	}
	pod.running = (pod.running || s.pod.running) && !pod.ended
	pod.fate = cmp.Or(s.pod.fate, pod.fate) // the first is the cause of the rest
	s.pod = pod
	if pod.fate != "" {
		s.explained.fire()
	}
	if pod.ended {
		s.ended.fire()
	}
}

func (s *shard) view() (podView, state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pod, s.state
}

func (s *shard) give(order func(*orders)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	order(&s.orders)
	s.wake()
}

func (s *shard) wake() {
	select {
	case s.ordered <- struct{}{}:
	default:
	}
}

// keepInTouch gives the pod its orders until its log is no longer wanted, and then releases it.
func (s *shard) keepInTouch() {
	defer s.link.transport.CloseIdleConnections()
	for pause := time.Duration(0); s.wanted.Err() == nil; {
		select {
		case <-time.After(pause):
		case <-s.ordered:
		case <-s.wanted.Done():
		}
		if pause = orderEvery; !s.exchange(s.wanted, orderTimeout) {
			pause = retryAfter
		}
	}
	s.give(func(o *orders) { o.Interrupt, o.Release = true, true })
	s.exchange(context.Background(), time.Second) // if it fails, the pod goes with its Job
}

// exchange reports whether the pod has answered, and is under way.
func (s *shard) exchange(ctx context.Context, timeout time.Duration) bool {
	s.mu.Lock()
	given, isUp := s.orders, s.pod.running && !s.lost
	s.mu.Unlock()
	if !isUp || ctx.Err() != nil {
		return false
	}
	if given.Interrupt {
		timeout = min(timeout, shortPatience)
	}
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	asked := time.Now()
	now, err := s.link.order(asking, given)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = err; err != nil {
		patience := s.patience
		if s.orders.Interrupt {
			patience = min(patience, shortPatience)
		}
		if s.lost = ctx.Err() == nil && time.Since(s.heard) > patience; s.lost {
			s.wanted.fire()
		}
		return false
	}
	s.state, s.heard = now, time.Now()
	if took := s.heard.Sub(asked); s.clock.roundTrip == 0 || took < s.clock.roundTrip {
		s.clock = clockSample{ahead: now.Now.Sub(asked.Add(took / 2)), roundTrip: took}
	}
	if s.received >= s.awaited.size {
		s.caughtUp, s.awaited.at, s.awaited.size = s.awaited.at, asked, now.Size
	}
	return now.Ready
}

// lag returns how old the news of a log is that is still being read.
func (s *shard) lag() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted.Err() != nil {
		return 0
	}
	return time.Since(s.caughtUp)
}

// Read resumes a transfer that breaks, for as long as the pod runs and answers.
func (s *shard) Read(p []byte) (int, error) {
	for s.readErr == nil {
		n, err := s.link.read(s.wanted, p)
		s.mu.Lock()
		s.received += int64(n)
		s.mu.Unlock()
		switch {
		case errors.Is(err, errWhole) || errors.Is(err, errCorrupt):
			s.readErr = err
		case err != nil && n == 0:
			select {
			case <-time.After(retryAfter):
			case <-s.wanted.Done():
				s.readErr = err
			case <-s.ended.Done():
				s.readErr = err
			}
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, io.EOF
}

// Explain releases the pod, and adds its name and its fate to the fault of its log.
func (s *shard) Explain(fault string) string {
	s.link.hangUp()
	s.mu.Lock()
	wasAskedTo, lost, failure, silence := s.orders.Interrupt, s.lost, s.failure, time.Since(s.heard)
	s.mu.Unlock()
	s.wanted.fire()
	pod, _ := s.view()
	switch {
	case errors.Is(s.readErr, errCorrupt):
		return "damaged: pod " + pod.name + " was read, but " + errCorrupt.Error()
	case s.link.last.Problem != "":
		return cmp.Or(fault, "faulty") + ": pod " + pod.name + " failed: " + s.link.last.Problem
	case fault == "":
		return "" // the log's own end counts its lines, even if the checksum never came
	case wasAskedTo && pod.fate == "" && !lost:
		return fault
	case !lost:
		// The kubelet tells of an eviction only when the pod has stopped.
		select {
		case <-s.explained.Done():
		case <-time.After(reasonWait):
		}
		pod, _ = s.view()
	}
	if pod.fate == "" && lost {
		pod.fate = "did not answer for " + human.Duration(silence.Round(time.Second)) + ": " + brief(failure.Error())
	}
	return fault + ": pod " + pod.name + " " + cmp.Or(pod.fate, "stopped, and the cluster gives no reason")
}
