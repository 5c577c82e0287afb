package verdict

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// Classes and reasons past these limits are counted together.
	maxClasses = 100
	maxReasons = 64

	otherClass                    = "(other)"
	otherReason   validate.Reason = "other"
	unknownReason validate.Reason = "unknown"
)

// shardState gathers a Shard.
type shardState struct {
	group
	lag histogram.Histogram
}

// tally holds the figures that do not depend on the order of requests.
type tally struct {
	classes classTable
	reasons []validate.Reason // a point's reason is an index; 0 is none

	counts           Counts
	lag              histogram.Histogram
	reuse, fresh     group
	statuses         [1000]int64
	checked, skipped [256]int64 // by set of checks
	unframed         int64      // OK responses that ran until the connection closed
	connections      Connections
	failures         map[failureKey]*Failure

	merged int64 // how many shards the history was merged from
	shards map[int]*shardState
}

func newTally() tally {
	return tally{
		classes:  classTable{byName: map[string]*classState{}},
		reasons:  []validate.Reason{"", validate.Status, unknownReason, otherReason},
		failures: map[failureKey]*Failure{},
		shards:   map[int]*shardState{},
	}
}

// add counts r, and fills in p for the analyses that need order.
func (t *tally) add(r *history.Record, p *point) {
	class := t.classes.get(r.Class)
	class.listed = true
	*p = point{
		seq: r.Seq, due: max(0, r.Due), id: r.ID, version: r.Version, class: class.index,
		outcome: r.Outcome, warmup: r.Warmup, retried: r.Retries > 0,
	}
	if r.Instance != "" {
		p.instance = xxhash.Sum64String(r.Instance) | 1
	}
	if 0 < r.Status && r.Status < len(t.statuses) {
		p.status = uint16(r.Status)
		t.statuses[r.Status]++
	}
	if r.Outcome != validate.Unsent {
		p.lag, p.latency = max(0, r.Lag), max(0, r.Latency)
		if r.Retries >= 0 {
			class.attemptsKnown++
			class.retried += int64(bit(p.retried))
		}
	}
	if r.Outcome != validate.OK {
		p.reason = t.reasonIndex(r)
		t.addFailure(r, p)
	}
	if r.Outcome == validate.OK && r.Read > 0 && r.Declared < 0 && r.Mode != "" && r.Checked&validate.CheckChunks == 0 {
		t.unframed++
	}
	t.checked[r.Checked]++
	t.skipped[r.TooLarge]++
	t.addConnection(r)
	t.addToGroups(r, p, class)
}

func (t *tally) addToGroups(r *history.Record, p *point, class *classState) {
	reason, lagKnown := t.reasons[p.reason], p.sampled() && r.Lag >= 0
	t.counts.Add(p.outcome)
	class.add(p, reason)
	if lagKnown {
		t.lag.Record(p.lag)
	}
	switch r.Mode {
	case history.Reuse:
		t.reuse.add(p, reason)
	case history.Fresh:
		t.fresh.add(p, reason)
	}
	if t.merged > 0 && p.seq >= 0 {
		shard := t.shard(int(p.seq % t.merged))
		shard.add(p, reason)
		if lagKnown {
			shard.lag.Record(p.lag)
		}
	}
}

func (t *tally) shard(index int) *shardState {
	shard := t.shards[index]
	if shard == nil {
		shard = &shardState{}
		t.shards[index] = shard
	}
	return shard
}

func (t *tally) reasonIndex(r *history.Record) uint8 {
	reason := cmp.Or(r.Reason, unknownReason)
	if r.Outcome == validate.HTTP {
		reason = validate.Status
	}
	i := slices.Index(t.reasons, reason)
	switch {
	case i >= 0:
	case len(t.reasons) < maxReasons:
		i, t.reasons = len(t.reasons), append(t.reasons, reason)
	default:
		i = slices.Index(t.reasons, otherReason)
	}
	return uint8(i)
}

func (t *tally) addConnection(r *history.Record) {
	c, failed := &t.connections, int64(bit(r.Outcome.Failed()))
	c.IdleCloses += int64(max(0, r.IdleCloses))
	switch r.Conn {
	case history.NewConn:
		c.Opened++
		c.FailedOnNew += failed
	case history.ReusedConn:
		c.Reused++
		c.FailedOnReused += failed
	}
}

// fill sets the summary's figures that need no order.
func (t *tally) fill(s *Summary) {
	all := &group{}
	s.Classes = map[string]*Class{}
	for _, class := range t.classes.listed() {
		all.merge(&class.group)
		s.Classes[class.name] = &Class{Group: class.figures()}
	}
	s.Group, s.Lag, s.Connections = all.figures(), percentiles(&t.lag), t.connections

	s.ConnModes = map[history.ConnMode]*Group{}
	for mode, g := range map[history.ConnMode]*group{history.Reuse: &t.reuse, history.Fresh: &t.fresh} {
		if g.counts.Scheduled > 0 {
			s.ConnModes[mode] = new(g.figures())
		}
	}
	s.Statuses = map[int]int64{}
	for status, n := range t.statuses {
		if n > 0 {
			s.Statuses[status] = n
		}
	}
	// The checks that are on by default show their zero, so that one that never
	// applied does not look passed.
	s.Checks = byCheck(&t.checked, validate.CheckLength|validate.CheckID|validate.CheckVersion|validate.CheckJSON)
	s.TooLarge = byCheck(&t.skipped, 0)
	s.Failures = t.sortedFailures()
}

func byCheck(bySet *[256]int64, always validate.Checks) map[validate.Checks]int64 {
	counts := map[validate.Checks]int64{}
	for check := range always.All() {
		counts[check] = 0
	}
	for set, n := range bySet {
		for check := range validate.Checks(set).All() {
			if n > 0 {
				counts[check] += n
			}
		}
	}
	return counts
}
