package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
)

// merge makes one history of the logs of a run's shards. The log of a run that
// had no shards is the simplest case.
type merge struct {
	start  history.Start
	logs   []*logReader // one for each shard that is there, in order
	faults []history.Mark
}

// planMerge takes the run that most of the logs belong to, and sets the others
// aside by name.
func planMerge(logs []*logReader, unread []string) *merge {
	m := &merge{}
	for _, text := range unread {
		m.incomplete("%s", text)
	}
	if len(logs) == 0 {
		return m
	}
	model := mostCommonRun(logs)
	byIndex := make([]*logReader, max(1, model.start.Shard.Count))
	if m.start = model.start; len(byIndex) > 1 {
		m.start.Shard, m.start.Merged = history.Shard{}, len(byIndex)
	}
	for _, log := range logs {
		index := log.start.Shard.Index
		switch difference := differs(log.start, model.start); {
		case difference != "":
			m.incomplete("%s is from another run than %s, and was left out: %s", log.name, model.name, difference)
		case byIndex[index] == nil:
			byIndex[index] = log
		case len(byIndex) == 1:
			m.incomplete("the run is given twice: %s was left out", log.name)
		default:
			m.fault(index, "given twice ("+log.name+" was left out)")
		}
	}
	for index, log := range byIndex {
		if log == nil {
			m.fault(index, "missing")
		} else {
			m.logs = append(m.logs, log)
		}
	}
	m.reconcile()
	return m
}

func (m *merge) incomplete(format string, args ...any) {
	m.faults = append(m.faults, history.Mark{Kind: history.Incomplete, Text: fmt.Sprintf(format, args...)})
}

func (m *merge) fault(shard int, text string) {
	m.faults = append(m.faults, history.Mark{Kind: history.ShardFault, Shard: shard, Text: text})
}

// mostCommonRun returns the first log of the run that has the most logs.
func mostCommonRun(logs []*logReader) *logReader {
	var models []*logReader
	votes := map[*logReader]int{}
	for _, log := range logs {
		i := slices.IndexFunc(models, func(model *logReader) bool { return differs(log.start, model.start) == "" })
		if i < 0 {
			i, models = len(models), append(models, log)
		}
		votes[models[i]]++
	}
	return slices.MaxFunc(models, func(a, b *logReader) int { return cmp.Compare(votes[a], votes[b]) })
}

// differs says why a is not a part of the same schedule as b, if it is not.
func differs(a, b history.Start) string {
	x, y := a.Load, b.Load
	switch {
	case a.RunID != b.RunID:
		return fmt.Sprintf("its run id is %q, not %q", a.RunID, b.RunID)
	case max(1, a.Shard.Count) != max(1, b.Shard.Count):
		return fmt.Sprintf("it is one of %s, not of %d", human.Plural(max(1, a.Shard.Count), "shard"), max(1, b.Shard.Count))
	// Each shard of a demo starts a backend of its own.
	case x.Demo != y.Demo || !x.Demo && x.Target != y.Target:
		return "its target differs"
	case x.RPS != y.RPS || x.Shape != y.Shape || x.Duration != y.Duration || x.Warmup != y.Warmup:
		return "its rate, warm-up or duration differs"
	case x.Seed != y.Seed || !slices.Equal(x.Classes, y.Classes):
		return "its mix or seed differs"
	case x.Digest != y.Digest:
		return "its requests or checks differ"
	}
	return ""
}

// reconcile settles what shards of one run may disagree on, whatever the order
// in which their logs were given.
func (m *merge) reconcile() {
	first := m.logs[0].start
	m.start.Load, m.start.Criteria, m.start.Tool, m.start.Time, m.start.Warnings = first.Load, first.Criteria, first.Tool, first.Time, nil
	warn := func(text string) {
		if !slices.Contains(m.start.Warnings, text) {
			m.start.Warnings = append(m.start.Warnings, text)
		}
	}
	latest := first.Time
	for _, log := range m.logs {
		for _, text := range log.start.Warnings {
			warn(text)
		}
		if !reflect.DeepEqual(log.start.Criteria, first.Criteria) {
			warn(fmt.Sprintf("the shards were run with different gates; those of shard %d apply", first.Shard.Index))
		}
		if t := log.start.Time; t.Before(m.start.Time) {
			m.start.Time = t
		} else if t.After(latest) {
			latest = t
		}
	}
	if skew := latest.Sub(m.start.Time); skew >= time.Millisecond {
		warn("the shards started up to " + human.Duration(skew) + " apart, which blurs the timeline by as much; use --start-at")
	}
}

func (m *merge) run(ctx context.Context, sink history.Sink) error {
	if err := sink.Start(m.start); err != nil {
		return err
	}
	// Reading the log that is furthest behind, a little at a time, keeps the
	// records nearly in order, so that the analysis need not sort them.
	batch := make([]history.Record, max(8, min(batchSize, 32*batchSize/max(1, len(m.logs)))))
	for open := slices.Clone(m.logs); len(open) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		log := slices.MinFunc(open, func(a, b *logReader) int { return cmp.Compare(a.reached, b.reached) })
		if err := passBatch(log, sink, batch); errors.Is(err, errLogEnded) {
			open = slices.DeleteFunc(open, func(other *logReader) bool { return other == log })
		} else if err != nil {
			return err
		}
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

// passBatch passes on a log's next records, and the mark that follows them if one does.
func passBatch(log *logReader, sink history.Sink, batch []history.Record) error {
	records, mark, readErr := log.readBatch(batch)
	if len(records) > 0 {
		if err := sink.Records(records); err != nil {
			return err
		}
	}
	if mark != nil {
		return sink.Mark(*mark)
	}
	return readErr
}

// end returns the end of the whole run, or nil if no log has one.
func (m *merge) end() *history.End {
	if len(m.logs) == 1 && m.start.Merged == m.logs[0].start.Merged {
		if log := m.logs[0]; log.end == nil {
			m.incomplete("%s is cut short after %s: the run's end is missing", log.name, human.Plural(log.records, "request"))
		}
		return m.logs[0].end
	}
	whole, ended := history.End{Interrupted: true}, false
	for _, log := range m.logs {
		whole.Scheduled += log.records
		switch index, end := log.start.Shard.Index, log.end; {
		case end == nil:
			m.fault(index, "cut short")
			continue
		case end.Scheduled != log.records:
			m.fault(index, fmt.Sprintf("damaged (it holds %s of %s)", human.Count(log.records), human.Plural(end.Scheduled, "request")))
		case end.Interrupted:
			m.fault(index, "interrupted")
		}
		ended, whole.At, whole.Interrupted = true, max(whole.At, log.end.At), whole.Interrupted && log.end.Interrupted
	}
	if !ended {
		return nil
	}
	return &whole
}
