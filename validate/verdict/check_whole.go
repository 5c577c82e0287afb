package verdict

import (
	"maps"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// wholeness checks that the history is the whole of one run, and that every mark
// in it is understood. It also passes on the run's own warnings and notes.
type wholeness struct {
	noChecks
	*run
	gaps        []result.Finding
	shardFaults map[int]string
	warnings    []string
	notes       []result.Event
	failedFast  []result.Event
	knownKind   history.MarkKind // of the latest event, to save looking it up again
}

func newWholeness(t *run) *wholeness { return &wholeness{run: t, shardFaults: map[int]string{}} }

func (c *wholeness) mark(m *history.Mark) {
	note := result.Event{At: result.Millis(m.At), Kind: result.EventNote, Text: m.Text}
	switch m.Kind {
	case history.DeployStart, history.DeployEnd, history.GaveUp:
	case history.FailFast:
		note.Text = "a gate was broken, so --fail-fast ended the load"
		c.failedFast = []result.Event{note}
	case history.Warning:
		c.warnings = appendNew(c.warnings, m.Text)
	case history.Note:
		c.notes = appendNew(c.notes, note)
	case history.Incomplete:
		c.gaps = appendNew(c.gaps, result.Finding{Kind: "incomplete", Text: m.Text})
	case history.ShardFault:
		fault := m.Text
		if earlier := c.shardFaults[m.Shard]; earlier != "" && earlier != fault {
			fault = earlier + " and " + fault
		}
		c.shardFaults[m.Shard] = fault
	default:
		if m.Kind != c.knownKind && history.NewEvent(m.Kind) != nil {
			c.knownKind = m.Kind
		}
		if (m.Kind != c.knownKind || m.Event == nil) && !m.Ignorable {
			c.gaps = appendNew(c.gaps, *findingf("unknown_mark",
				"the history holds a mark of the kind %.40q, which this loadcheck cannot judge: use a newer one", m.Kind))
		}
	}
}

func (c *wholeness) judge(s *result.Summary, j *judgement) {
	gaps := c.findGaps()
	for _, gap := range gaps {
		j.addMissingEvidence(&gap)
	}
	s.Complete = len(gaps) == 0
	s.Shards = c.tally.shardRows(c.shardFaults)

	if c.Load.Demo {
		j.addWarning(findingf(result.KindDemo,
			"no target was given, so this run tested the built-in demo backend, not your service"))
	}
	for _, text := range slices.Concat(c.Warnings, c.warnings) {
		j.addWarning(&result.Finding{Kind: "run_warning", Text: text})
	}
	j.events = slices.Concat(j.events, c.notes[:min(len(c.notes), 4*toldOfEach)], c.failedFast)
}

func (c *wholeness) findGaps() []result.Finding {
	gaps := slices.Concat(c.gaps, c.shardGaps())
	held := c.tally.counts.Scheduled
	switch {
	case c.end == nil && len(gaps) == 0:
		gaps = append(gaps, *findingf("cut_short", "the history is cut short after %v: the run's end is missing",
			human.Plural(held, "request")))
	case c.end != nil && c.end.Interrupted:
		gaps = append(gaps, *findingf("interrupted", "the run was interrupted after %v", c.end.At))
	case c.end != nil && c.failFast:
		gaps = append(gaps, *findingf("failed_fast", "--fail-fast ended the run after %v", c.end.At))
	}
	switch {
	case c.end != nil && c.end.Scheduled != held:
		gaps = append(gaps, *findingf("wrong_total", "the run scheduled %v, but its history holds %v",
			human.Plural(c.end.Scheduled, "request"), held))
	case c.outOfPlace > 0:
		gaps = append(gaps, *findingf("out_of_place", "the history holds %v twice or out of place",
			human.Plural(c.outOfPlace, "request")))
	}
	return gaps
}

// shardGaps names the shards that have each fault.
func (c *wholeness) shardGaps() (gaps []result.Finding) {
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
		gaps = append(gaps, *findingf("shard_fault", format, human.Abridge(byFault[fault], 10), c.Merged, fault))
	}
	return gaps
}
