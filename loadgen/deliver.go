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

// deliverUntil is the one goroutine that calls the sink while the load runs, so
// a slow disk or terminal holds up no request until the backlog is full.
func (s *Session) deliverUntil(done <-chan struct{}, sink history.Sink) {
	ticker := time.NewTicker(deliverEvery)
	defer ticker.Stop()
	batches := make([][]history.Record, len(s.lanes))
	for last := false; !last; {
		select {
		case <-done:
			last = true
		case <-ticker.C:
		case <-s.ready:
		}
		for i, l := range s.lanes {
			batches[i] = l.swapRecords(batches[i])
		}
		// Taken after the records, so that no record overtakes an earlier mark.
		s.mu.Lock()
		marks := s.marks
		s.marks = nil
		s.mu.Unlock()

		for _, mark := range marks {
			s.fail(sink.Mark(mark))
		}
		for _, batch := range batches {
			if len(batch) > 0 {
				s.delivered += int64(len(batch))
				s.fail(sink.Records(batch))
			}
		}
	}
}

// Emit queues a request's one record.
func (l *lane) Emit(record *history.Record) {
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

func (l *lane) swapRecords(spent []history.Record) []history.Record {
	l.mu.Lock()
	records := l.records
	l.records = spent[:0]
	l.mu.Unlock()
	notify(l.taken)
	return records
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
