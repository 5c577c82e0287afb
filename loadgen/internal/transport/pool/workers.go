package pool

import (
	"context"
	"sync"
)

// workers runs each job at once in a goroutine, and keeps the goroutine for a
// later job. Growing a new one's stack would add about a tenth to the cost of a
// fresh connection or a compressed body.
type workers struct {
	ctx     context.Context // spare goroutines return when it ends
	spare   chan func()
	running sync.WaitGroup
}

// start never blocks.
func (w *workers) start(job func()) {
	select {
	case w.spare <- job:
	default:
		w.running.Go(func() { w.work(job) })
	}
}

func (w *workers) work(job func()) {
	for {
		job()
		select {
		case job = <-w.spare:
		case <-w.ctx.Done():
			return
		}
	}
}
