package export

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// merge makes one history of the logs of a run's shards. The log of a run that
// had no shards is the simplest case.
type merge struct {
	start  history.Start
	logs   []*logReader // one for each shard that is there, in order
	faults []history.Mark
}

func (m *merge) incomplete(format string, args ...any) {
	m.faults = append(m.faults, history.Mark{Kind: history.Incomplete, Text: fmt.Sprintf(format, args...)})
}

func (m *merge) fault(shard int, text string) {
	m.faults = append(m.faults, history.Mark{Kind: history.ShardFault, Shard: shard, Text: text})
}

func (m *merge) run(ctx context.Context, sink history.Sink) error {
	if err := sink.Start(m.start); err != nil {
		return err
	}
	if err := m.passLines(ctx, sink); err != nil {
		return err
	}
	end := m.end()
	for _, fault := range m.faults {
		if err := sink.Mark(fault); err != nil {
			return err
		}
	}
	if end == nil {
		return nil
	}
	return sink.End(*end)
}

// passLines always reads the log that is furthest behind, and only a little of it. That keeps the records nearly in
// order, so that the analysis need not sort them.
func (m *merge) passLines(ctx context.Context, sink history.Sink) error {
	batch := m.newBatch()
	open := furthestBehind(slices.Clone(m.logs))
	for len(open) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch err := m.passBatch(open[0], sink, batch); {
		case err == nil:
			heap.Fix(&open, 0)
		case errors.Is(err, errLogEnded):
			heap.Pop(&open)
		default:
			return err
		}
	}
	return nil
}

func (m *merge) newBatch() []history.Record {
	const allBatches = 32 * batchSize
	return make([]history.Record, min(batchSize, 1+allBatches/max(1, len(m.logs))))
}

// passBatch passes on a log's next records, and the mark that follows them if one does.
func (m *merge) passBatch(log *logReader, sink history.Sink, batch []history.Record) error {
	records, mark, readErr := log.readBatch(batch)
	if len(records) > 0 {
		if err := sink.Records(records); err != nil {
			return err
		}
	}
	if mark == nil {
		return readErr
	}
	if m.joinsShards() {
		m.renumberFollow(log, mark)
	}
	return sink.Mark(*mark)
}

// joinsShards is false for the log of a whole run, even if that was once merged.
func (m *merge) joinsShards() bool { return len(m.logs) > 0 && shardCount(m.logs[0].start) > 1 }

// end returns the end of the whole run, or nil if no log has one. It notes the logs that are not whole.
func (m *merge) end() *history.End {
	if len(m.logs) == 1 && !m.joinsShards() {
		log := m.logs[0]
		if log.end == nil {
			m.incomplete("%s is cut short after %s: the run's end is missing",
				log.name, human.Plural(log.records, "request"))
		}
		if damage := eventDamage(log); damage != "" {
			m.incomplete("%s is %s", log.name, damage)
		}
		return log.end
	}
	for _, log := range m.logs {
		if fault := shardFault(log); fault != "" {
			m.fault(log.start.Shard.Index, fault)
		}
	}
	return m.joinEnds()
}

// joinEnds returns the end of all the shards together, or nil if none has one.
func (m *merge) joinEnds() *history.End {
	whole := history.End{Interrupted: true}
	anyEnded := false
	for _, log := range m.logs {
		whole.Scheduled += log.records
		if log.end != nil {
			anyEnded = true
			whole.At = max(whole.At, log.end.At)
			whole.Interrupted = whole.Interrupted && log.end.Interrupted
		}
	}
	if !anyEnded {
		return nil
	}
	return &whole
}

// shardFault says what is wrong with a log that has been read, if anything is.
func shardFault(log *logReader) string {
	switch {
	case log.end == nil:
		return "cut short"
	case log.end.Scheduled != log.records:
		scheduled := human.Plural(log.end.Scheduled, "request")
		return fmt.Sprintf("damaged (it holds %s of %s)", human.Count(log.records), scheduled)
	case log.end.Interrupted:
		return "interrupted"
	}
	return eventDamage(log)
}

// eventDamage notices events that were removed from a log, or doubled.
func eventDamage(log *logReader) string {
	if log.eventsWritten == 0 || log.events == log.eventsWritten {
		return ""
	}
	return fmt.Sprintf("damaged (it holds %s of %s)", human.Count(log.events), human.Plural(log.eventsWritten, "event"))
}

// furthestBehind is a heap.Interface whose top is the log that has reached the earliest due time, and of those the
// lowest shard.
type furthestBehind []*logReader

func (h furthestBehind) Len() int      { return len(h) }
func (h furthestBehind) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *furthestBehind) Push(log any) { *h = append(*h, log.(*logReader)) }

func (h furthestBehind) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.reached < b.reached || a.reached == b.reached && a.start.Shard.Index < b.start.Shard.Index
}

func (h *furthestBehind) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
