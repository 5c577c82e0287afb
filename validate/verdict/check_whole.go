package verdict

import (
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// wholeness checks that the history is the whole of one run, and that every mark
// in it is understood. It also passes on the run's own warnings and notes.
type wholeness struct {
	noChecks
	*run
	gaps        []finding.Finding
	shardFaults map[int]string
	warnings    []finding.Finding
	notes       []moment
	failedFast  []moment
	knownKind   history.MarkKind // of the latest event, to save looking it up again
}

func newWholeness(r *run) *wholeness { return &wholeness{run: r, shardFaults: map[int]string{}} }

func (c *wholeness) mark(m *history.Mark) {
	text := finding.Finding(finding.Quoted(m.Text))
	switch m.Kind {
	case history.DeployStart, history.DeployEnd, history.GaveUp:
	case history.FailFast:
		c.failedFast = []moment{{at: m.At, kind: result.EventNote, found: finding.FailedFast}}
	case history.Warning:
		c.warnings = appendNew(c.warnings, text)
	case history.Note:
		c.notes = appendNew(c.notes, moment{at: m.At, kind: result.EventNote, found: text})
	case history.Incomplete:
		c.gaps = appendNew(c.gaps, text)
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
			c.gaps = appendNew(c.gaps, finding.Finding(finding.UnknownMark{Kind: m.Kind}))
		}
	}
}

func (c *wholeness) judge(s *result.Summary) (j judgement) {
	j.missing = c.findGaps()
	s.Complete = len(j.missing) == 0
	s.Shards = c.tally.shardRows(c.shardFaults)

	if c.Load.Demo {
		j.warn(finding.Demo{})
	}
	for _, text := range c.Warnings {
		j.warn(finding.Quoted(text))
	}
	j.warnings = append(j.warnings, c.warnings...)
	j.story = slices.Concat(c.notes[:min(len(c.notes), 4*toldOfEach)], c.failedFast)
	return j
}

func (c *wholeness) findGaps() []finding.Finding {
	gaps := slices.Concat(c.gaps, c.shardGaps())
	held := c.tally.counts.Scheduled
	switch {
	case c.end == nil && len(gaps) == 0:
		gaps = append(gaps, finding.CutShort{Requests: held})
	case c.end != nil && c.endedEarly():
		gaps = append(gaps, finding.EndedEarly{After: c.end.At, FailFast: !c.end.Interrupted})
	}
	switch {
	case c.end != nil && c.end.Scheduled != held:
		gaps = append(gaps, finding.WrongTotal{Scheduled: c.end.Scheduled, Held: held})
	case c.outOfPlace > 0:
		gaps = append(gaps, finding.OutOfPlace{Requests: c.outOfPlace})
	}
	return gaps
}

// shardGaps names the shards that have each fault.
func (c *wholeness) shardGaps() (gaps []finding.Finding) {
	byFault := map[string][]int{}
	for _, index := range slices.Sorted(maps.Keys(c.shardFaults)) {
		fault := c.shardFaults[index]
		byFault[fault] = append(byFault[fault], index)
	}
	for _, fault := range slices.Sorted(maps.Keys(byFault)) {
		gaps = append(gaps, finding.ShardsFaulty{Shards: byFault[fault], Of: c.Merged, Fault: fault})
	}
	return gaps
}
