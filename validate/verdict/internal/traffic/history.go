package traffic

import (
	"maps"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type historyChecker struct {
	check.Base
	*timeline.Timeline
	gaps        []result.Finding
	shardFaults map[int]string
	warnings    []string
	notes       []result.Event
	failedFast  []result.Event
}

// NewHistoryChecker returns a checker that checks that the history is the whole of one run, and that every mark
// in it is understood. It also passes on the run's own warnings and notes.
func NewHistoryChecker(t *timeline.Timeline) check.Checker {
	return &historyChecker{Timeline: t, shardFaults: map[int]string{}}
}

func (c *historyChecker) AddMark(m *history.Mark) {
	note := result.Event{At: result.Millis(m.At), Kind: result.EventNote, Text: m.Text}
	switch m.Kind {
	case history.DeployStart, history.DeployEnd, history.GaveUp:
	case history.FailFast:
		note.Text = "a gate was broken, so --fail-fast ended the load"
		c.failedFast = []result.Event{note}
	case history.Warning:
		c.warnings = timeline.AppendNew(c.warnings, m.Text)
	case history.Note:
		c.notes = timeline.AppendNew(c.notes, note)
	case history.Incomplete:
		c.gaps = timeline.AppendNew(c.gaps, result.Finding{Kind: "incomplete", Text: m.Text})
	case history.ShardFault:
		fault := m.Text
		if earlier := c.shardFaults[m.Shard]; earlier != "" && earlier != fault {
			fault = earlier + " and " + fault
		}
		c.shardFaults[m.Shard] = fault
	default:
		if d := m.Describe(); d.InStory {
			note.Text, note.Harm = d.Text, d.Severity == history.Harmful
			c.notes = timeline.AppendNew(c.notes, note)
		}
		if (m.Event == nil || history.NewEvent(m.Kind) == nil) && !m.Ignorable {
			c.gaps = timeline.AppendNew(c.gaps, *check.Findingf("unknown_mark",
				"the history holds a mark of the kind %.40q, which this loadcheck cannot judge: use a newer one",
				m.Kind))
		}
	}
}

func (c *historyChecker) Judge(s *result.Summary, j *check.Judgement) {
	gaps := c.findGaps()
	for _, gap := range gaps {
		j.AddMissingEvidence(&gap)
	}
	s.Complete = len(gaps) == 0
	s.Shards = c.Tally.ShardRows(c.shardFaults)

	if c.Load.Demo {
		j.AddWarning(check.Findingf(result.KindDemo,
			"no target was given, so this run tested the built-in demo backend, not your service"))
	}
	for _, text := range slices.Concat(c.Warnings, c.warnings) {
		j.AddWarning(&result.Finding{Kind: "run_warning", Text: text})
	}
	j.Events = slices.Concat(j.Events, c.notes[:min(len(c.notes), 4*check.MaxEventsPerKind)], c.failedFast)
}

func (c *historyChecker) findGaps() []result.Finding {
	gaps := slices.Concat(c.gaps, c.shardGaps())
	held := c.Tally.Counts.Scheduled
	switch {
	case c.End == nil && len(gaps) == 0:
		gaps = append(gaps, *check.Findingf("cut_short", "the history is cut short after %v: the run's end is missing",
			human.Plural(held, "request")))
	case c.End != nil && c.End.Interrupted:
		gaps = append(gaps, *check.Findingf("interrupted", "the run was interrupted after %v", c.End.At))
	case c.End != nil && c.FailFast:
		gaps = append(gaps, *check.Findingf("failed_fast", "--fail-fast ended the run after %v", c.End.At))
	}
	switch {
	case c.End != nil && c.End.Scheduled != held:
		gaps = append(gaps, *check.Findingf("wrong_total", "the run scheduled %v, but its history holds %v",
			human.Plural(c.End.Scheduled, "request"), held))
	case c.OutOfPlace > 0:
		gaps = append(gaps, *check.Findingf("out_of_place", "the history holds %v twice or out of place",
			human.Plural(c.OutOfPlace, "request")))
	}
	return gaps
}

// shardGaps names the shards that have each fault.
func (c *historyChecker) shardGaps() (gaps []result.Finding) {
	byFault := map[string][]string{}
	for _, index := range slices.Sorted(maps.Keys(c.shardFaults)) {
		fault := c.shardFaults[index]
		byFault[fault] = append(byFault[fault], strconv.Itoa(index))
	}
	for _, fault := range slices.Sorted(maps.Keys(byFault)) {
		format := "shards %v of %v are %v"
		if len(byFault[fault]) == 1 {
			format = "shard %v of %v is %v"
		}
		gaps = append(gaps, *check.Findingf("shard_fault", format, human.Abridge(byFault[fault], 10), c.Merged, fault))
	}
	return gaps
}
