package timeline

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// Reasons past this limit are counted together, as otherReason.
	maxReasons                 = 64
	otherReason history.Reason = "other"
	// UnknownReason stands in for the reason of a failure whose record gives none.
	UnknownReason history.Reason = "unknown"

	// checkSets is how many sets of checks there are.
	checkSets = history.CheckCORS << 1
)

// shardGroup gathers a Shard.
type shardGroup struct {
	sample.Sample
	lag histogram.Histogram
}

// tally holds the figures that do not depend on the order of requests.
type tally struct {
	reasons []history.Reason // those seen so far

	Counts            result.Counts
	lag               histogram.Histogram
	reuse, fresh      sample.Sample
	statuses          [1000]int64
	checked, tooLarge [checkSets]int64 // by set of checks
	Unframed          int64            // OK responses that ran until the connection closed
	Connections       result.Connections

	merged int // how many shards the history was merged from
	shards map[int]*shardGroup
}

func newTally(start history.Start) tally {
	return tally{
		reasons: []history.Reason{"", history.Status, UnknownReason, otherReason},
		merged:  start.Merged,
		shards:  map[int]*shardGroup{},
	}
}

// add counts a record, and fills in r with what the checkers need of it.
func (t *tally) add(record *history.Record, class *Class, r *Request) {
	t.read(record, r)
	r.Class, class.Listed = class, true
	if r.Status != 0 {
		t.statuses[r.Status]++
	}

	hasNoEnd := record.Declared < 0 && record.Checked&history.CheckChunks == 0
	if r.Outcome == history.OK && record.Read > 0 && record.Mode != "" && hasNoEnd {
		t.Unframed++
	}
	t.checked[record.Checked]++
	t.tooLarge[record.TooLarge]++
	t.addConnection(record)
	t.addToGroups(record, r)
}

func (t *tally) read(record *history.Record, r *Request) {
	*r = Request{
		Seq:      record.Seq,
		Due:      max(0, record.Due),
		ID:       record.ID,
		Version:  record.Version,
		Instance: InstanceHash(record.Instance),

		Step:      uint16(min(max(0, record.Step), math.MaxUint16)),
		Outcome:   record.Outcome,
		Conn:      record.Conn,
		Warmup:    record.Warmup,
		Retried:   record.Retries > 0,
		Fresh:     record.Mode == history.Fresh,
		InFlight:  record.Cause == history.InFlight || record.Reason == history.Truncated,
		Continues: record.Continues,

		VersionGuessed: record.VersionGuessed,
	}
	if 0 < record.Status && record.Status < len(t.statuses) {
		r.Status = uint16(record.Status)
	}
	if record.Outcome != history.Unsent {
		r.Lag = max(0, record.Lag)
		r.Latency = max(0, record.Latency)
		r.SetUp = max(0, record.DNS+record.Connect+record.TLS)
	}
	if record.Outcome != history.OK {
		r.Reason = t.reasonOf(record)
	}
}

// InstanceHash is zero only for no id.
func InstanceHash(id string) uint64 {
	if id == "" {
		return 0
	}
	return xxhash.Sum64String(id) | 1
}

func (t *tally) reasonOf(record *history.Record) history.Reason {
	reason := cmp.Or(record.Reason, UnknownReason)
	if record.Outcome == history.HTTP && reason != history.GRPCStatus {
		reason = history.Status
	}
	switch {
	case slices.Contains(t.reasons, reason):
		return reason
	case len(t.reasons) < maxReasons:
		t.reasons = append(t.reasons, reason)
		return reason
	default:
		return otherReason
	}
}

func (t *tally) addToGroups(record *history.Record, r *Request) {
	lagKnown := r.Sampled() && record.Lag >= 0
	t.Counts.Add(r.Outcome)
	r.AddTo(&r.Class.Sample)
	if lagKnown {
		t.lag.Record(r.Lag)
	}
	switch record.Mode {
	case history.Reuse:
		r.AddTo(&t.reuse)
	case history.Fresh:
		r.AddTo(&t.fresh)
	}
	if t.merged > 0 && r.Seq >= 0 {
		shard := t.shard(int(r.Seq % int64(t.merged)))
		r.AddTo(&shard.Sample)
		if lagKnown {
			shard.lag.Record(r.Lag)
		}
	}
}

func (t *tally) shard(index int) *shardGroup {
	if t.shards[index] == nil {
		t.shards[index] = &shardGroup{}
	}
	return t.shards[index]
}

// ShardRows returns a row for each shard of a merged run.
func (t *tally) ShardRows(faults map[int]string) (rows []result.Shard) {
	for index := range faults {
		t.shard(index)
	}
	for index := range t.merged {
		t.shard(index)
	}
	for _, index := range slices.Sorted(maps.Keys(t.shards)) {
		shard := t.shards[index]
		rows = append(rows, result.Shard{
			Index: index, Group: shard.Group(), Lag: sample.Percentiles(&shard.lag), Problem: faults[index],
		})
	}
	return rows
}

func (t *tally) addConnection(record *history.Record) {
	c := &t.Connections
	c.IdleCloses += int64(max(0, record.IdleCloses))
	if record.Resent {
		c.Resent++
	}
	failed := int64(bit(record.Outcome.Failed()))
	switch record.Conn {
	case history.NewConn:
		c.Opened++
		c.FailedOnNew += failed
	case history.ReusedConn:
		c.Reused++
		c.FailedOnReused += failed
	}
}

// fill sets the summary's figures that need no order.
func (t *tally) fill(s *result.Summary, classes []*Class) {
	all := &sample.Sample{}
	s.Classes = map[string]*result.Class{}
	for _, class := range classes {
		all.Merge(&class.Sample)
		s.Classes[class.Name] = &result.Class{Group: class.Group()}
	}
	s.Group = all.Group()
	s.Lag = sample.Percentiles(&t.lag)
	s.Connections = t.Connections

	s.ConnModes = map[history.ConnMode]*result.Group{}
	for mode, g := range map[history.ConnMode]*sample.Sample{history.Reuse: &t.reuse, history.Fresh: &t.fresh} {
		if g.Counts.Scheduled > 0 {
			s.ConnModes[mode] = new(g.Group())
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
	s.Checks = byCheck(&t.checked, history.CheckLength|history.CheckID|history.CheckVersion|history.CheckJSON)
	s.TooLarge = byCheck(&t.tooLarge, 0)
}

func byCheck(bySet *[checkSets]int64, always history.Checks) map[history.Checks]int64 {
	counts := map[history.Checks]int64{}
	for check := range always.All() {
		counts[check] = 0
	}
	for set, n := range bySet {
		for check := range history.Checks(set).All() {
			if n > 0 {
				counts[check] += n
			}
		}
	}
	return counts
}
