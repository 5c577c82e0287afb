package export

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/loadcheck/loadcheck/validate/history"
)

// LiveLog is the log of a shard that is still running. Its Read waits for more, until no more can come.
type LiveLog interface {
	io.Reader
	// Explain is called once the reading is over, with what is wrong with the log if anything is. It returns the same
	// with whatever else is known, to complete "the shard is …".
	Explain(fault string) string
}

// ReadLive passes the history of a run to sink as its shards write it. logs has one for each shard, in order. A shard's
// fault is marked as soon as its log ends. If no log has a start, the history begins with expected.
func ReadLive(sink history.Sink, expected history.Start, logs []LiveLog) error {
	readers := make([]*logReader, len(logs))
	faults := make([]string, len(logs))
	var reading sync.WaitGroup
	for i, log := range logs {
		reading.Go(func() { readers[i], faults[i] = openLive(log, len(logs)) })
	}
	reading.Wait()
	m := planMerge(slices.DeleteFunc(slices.Clone(readers), func(r *logReader) bool { return r == nil }), nil)
	if len(m.logs) == 0 {
		m.start = expected
	}
	m.start.Shard, m.start.Merged = history.Shard{}, len(logs)
	if err := sink.Start(m.start); err != nil {
		return err
	}
	shared := &lockedSink{Sink: sink}
	for _, mark := range m.faults {
		if mark.Kind == history.Incomplete { // each shard's own fault follows
			shared.note(sink.Mark(mark))
		}
	}
	for i, log := range logs {
		reading.Go(func() {
			if slices.Contains(m.logs, readers[i]) {
				faults[i] = log.Explain(m.passLive(readers[i], shared))
			} else if readers[i] != nil {
				faults[i] = log.Explain("left out")
			}
			if faults[i] != "" {
				_ = shared.Mark(history.Mark{Kind: history.ShardFault, Shard: i, Text: faults[i]})
			}
		})
	}
	reading.Wait()
	end := m.joinEnds()
	if end == nil {
		end = &history.End{}
		for _, log := range m.logs {
			end.At, end.Scheduled = max(end.At, log.reached), end.Scheduled+log.records
		}
	}
	return errors.Join(shared.err, sink.End(*end))
}

// openLive reads a log's start, or else returns its fault.
func openLive(log LiveLog, count int) (*logReader, string) {
	in := &input{name: "its log", text: bufio.NewReaderSize(log, bufferSize(count))}
	reader := &logReader{jsonLines: jsonLines{input: in}, scanner: newRecordScanner(), live: true}
	switch err := reader.readStart(); {
	case err == nil:
		return reader, ""
	case errors.Is(err, errLogEnded):
		return nil, log.Explain("missing")
	default:
		return nil, log.Explain("unreadable (" + err.Error() + ")")
	}
}

// passLive reads a log to its end, and returns its fault if it has one.
func (m *merge) passLive(log *logReader, sink history.Sink) string {
	batch := m.newBatch()
	for {
		switch err := m.passBatch(log, sink, batch); {
		case errors.Is(err, errLogEnded):
			return shardFault(log)
		case err != nil:
			return "damaged (" + err.Error() + ")"
		}
	}
}

// lockedSink takes records and marks from many goroutines. It keeps the first error, which is no shard's fault.
type lockedSink struct {
	history.Sink
	mu  sync.Mutex
	err error
}

func (s *lockedSink) note(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *lockedSink) Records(records []history.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(s.Sink.Records(records))
	return nil
}

func (s *lockedSink) Mark(mark history.Mark) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(s.Sink.Mark(mark))
	return nil
}
