// Package pause notices when this process does not run: it was stopped by a
// signal, its container was frozen or throttled, or its machine was overloaded.
// What a request seems to have taken across such a pause is not the server's time.
package pause

import (
	"sync"
	"time"
)

const (
	// Shortest is the shortest pause that is noticed.
	Shortest = 200 * time.Millisecond
	// The process shows that it runs this often.
	tickEvery = 50 * time.Millisecond
	// Older pauses than the last so many are forgotten.
	remembered = 1024
)

// Warning is for a run in which a pause has cost requests.
const Warning = "loadcheck itself stopped running for a while, and the requests that it could not send or time " +
	"are unsent. Was it suspended, or short of CPU?"

// Watch keeps a list of pauses. It is safe for concurrent use.
type Watch struct {
	stopped chan struct{}
	running sync.WaitGroup

	mu       sync.Mutex
	lastTick time.Time
	pauses   []interval
}

type interval struct{ from, to time.Time }

// Start begins to watch. It comes before any other use, and Stop must follow.
func (w *Watch) Start() {
	w.lastTick = time.Now()
	w.stopped = make(chan struct{})
	w.running.Go(w.run)
}

// Stop ends the watch. It must not be used afterwards.
func (w *Watch) Stop() {
	close(w.stopped)
	w.running.Wait()
}

func (w *Watch) run() {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-w.stopped:
			return
		case <-ticker.C:
			w.mu.Lock()
			w.tick()
			w.mu.Unlock()
		}
	}
}

func (w *Watch) tick() {
	now := time.Now()
	if now.Sub(w.lastTick) >= Shortest {
		w.pauses = append(w.pauses, interval{w.lastTick, now})
		w.pauses = w.pauses[max(len(w.pauses)-remembered, 0):]
	}
	w.lastTick = now
}

// Between returns how much of the time between two instants was spent in pauses.
// It may be too high by 50 ms for each.
func (w *Watch) Between(from, to time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tick() // the caller may be the first to run after a pause
	var total time.Duration
	for i := len(w.pauses) - 1; i >= 0 && w.pauses[i].to.After(from); i-- {
		start := max(w.pauses[i].from.Sub(from), 0)
		end := min(w.pauses[i].to.Sub(from), to.Sub(from))
		total += max(end-start, 0)
	}
	return total.Truncate(time.Microsecond)
}
