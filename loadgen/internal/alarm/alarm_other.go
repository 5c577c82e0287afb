//go:build !linux

package alarm

import (
	"context"
	"time"
)

// Alarm is one of Go's timers.
type Alarm struct {
	timer  *time.Timer
	closed <-chan struct{}
	close  func()
}

// New returns an Alarm, which must be closed.
func New() (*Alarm, error) {
	ctx, cancel := context.WithCancel(context.Background())
	return &Alarm{timer: time.NewTimer(time.Hour), closed: ctx.Done(), close: cancel}, nil
}

// Sleep waits for d. It returns at once after Close.
func (a *Alarm) Sleep(d time.Duration) {
	a.timer.Reset(d)
	select {
	case <-a.timer.C:
	case <-a.closed:
	}
}

// Close ends any Sleep. It may be called from any goroutine, and again.
func (a *Alarm) Close() { a.close() }

// CPUTime returns zero. Go's timers wake too seldom for CPU to be saved by waking less.
func CPUTime() time.Duration { return 0 }
