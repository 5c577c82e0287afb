package source

import (
	"sync"
	"time"
)

// maxFailing is how long work after the load may do nothing but fail.
const maxFailing = 10 * time.Second

// Watchdog gives up on requests that have done nothing but fail for 10 s, counted
// from the start of the first. One that is only slow has the run's whole timeout.
type Watchdog struct {
	giveUp func(problem string)

	mu        sync.Mutex
	busy      int
	succeeded time.Time
	timer     *time.Timer // nil unless requests are failing
	problem   string
}

// NewWatchdog returns a Watchdog that calls giveUp with the latest problem.
func NewWatchdog(giveUp func(problem string)) *Watchdog { return &Watchdog{giveUp: giveUp} }

// Busy says that work is under way until done is called. If time runs out while
// none is, the next failure starts the count again.
func (w *Watchdog) Busy() (done func()) {
	w.addBusy(1)
	return func() { w.addBusy(-1) }
}

func (w *Watchdog) addBusy(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy += n
}

// Succeeded notes a request that did.
func (w *Watchdog) Succeeded() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.succeeded = time.Now()
	w.disarm()
}

// Failed notes the failure of a request that began at a time.
func (w *Watchdog) Failed(began time.Time, problem string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problem = problem
	if w.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(maxFailing-min(time.Since(began), time.Since(w.succeeded)), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer != timer {
			return
		}
		w.timer = nil
		if w.busy > 0 {
			w.giveUp(w.problem)
		}
	})
	w.timer = timer
}

// Stop ends the watch.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disarm()
}

func (w *Watchdog) disarm() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}
