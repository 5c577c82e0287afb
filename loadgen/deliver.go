package loadgen

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Records go to the sink this often, or once a lane has a batch of them.
	deliverEvery = 100 * time.Millisecond
	batchSize    = 128
	// A lane stops sending while this many records wait for a slow sink.
	maxBacklog = 32 << 10

	slowSink = "an output could not keep up, which held requests back: see the lag and any unsent requests"
)

// deliverUntil calls the sink while the load runs, so a slow disk or terminal
// holds up no request until the backlog is full.
func (s *Session) deliverUntil(done <-chan struct{}) {
	ticker := time.NewTicker(deliverEvery)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		case <-s.ready:
		}
		s.deliver()
	}
}

// deliver passes the marks and the records that are waiting to the sink.
func (s *Session) deliver() {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	for _, l := range s.lanes {
		l.takeBatch()
	}
	// Taken after the records, so that no record overtakes an earlier mark.
	s.mu.Lock()
	marks := s.marks
	s.marks = nil
	s.mu.Unlock()

	for _, mark := range marks {
		s.fail(s.sink.Mark(mark))
	}
	for _, l := range s.lanes {
		if len(l.batch) > 0 {
			s.delivered += int64(len(l.batch))
			s.fail(s.sink.Records(l.batch))
		}
	}
}

// Emit queues a request's one record.
func (l *lane) Emit(record *history.Record) {
	if l.isBaseline {
		l.markAnswer(record)
		return
	}
	l.mu.Lock()
	l.records = append(l.records, *record)
	backlog := len(l.records)
	l.mu.Unlock()
	if backlog == batchSize {
		notify(l.ready)
	}
	if backlog == maxBacklog {
		l.backlogFull.Store(true)
	}
}

// takeBatch moves the waiting records to batch, whose memory takes their place.
func (l *lane) takeBatch() {
	l.mu.Lock()
	l.batch, l.records = l.records, l.batch[:0]
	l.mu.Unlock()
	notify(l.taken)
}

// awaitSink waits while the backlog is full. Every request that comes due
// meanwhile shows the wait as its lag, or is unsent.
func (l *lane) awaitSink() {
	for since := l.Now(); ; <-l.taken {
		l.mu.Lock()
		full := len(l.records) >= maxBacklog
		l.backlogFull.Store(full)
		l.mu.Unlock()
		if !full {
			if l.Now()-since > deliverEvery {
				l.warn(slowSink)
			}
			return
		}
	}
}
