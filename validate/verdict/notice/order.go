package notice

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// order follows how far a history is whole.
type order struct {
	next    int64
	known   time.Duration           // when the request before next was due
	waiting map[int64]time.Duration // the due times of those that came early
}

func (o *order) add(r *history.Record) {
	if r.Step == 0 {
		o.waiting[r.Seq] = r.Due
	}
	for due, came := o.waiting[o.next]; came; due, came = o.waiting[o.next] {
		delete(o.waiting, o.next)
		o.next, o.known = o.next+1, due
	}
}

// isWaiting reports whether a request is still in flight that a later one has overtaken.
func (o *order) isWaiting() bool { return len(o.waiting) > 0 }
