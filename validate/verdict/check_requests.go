package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mathext"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// requestChecker judges the counts and latencies of the scheduled requests.
type requestChecker struct {
	noChecks
	*run
	// gated holds the latencies that gates are held against, in a run that opens
	// connections of its own accord. It is nil in other runs.
	gated         *byClass[histogram.Histogram]
	quickestSetUp time.Duration
}

// A connection that takes this much longer to set up than the quickest was held,
// and the rest of that wait counts.
const setUpAllowance = time.Second

func newRequestChecker(r *run) *requestChecker {
	c := &requestChecker{run: r}
	if r.Load.Conn == history.Auto && r.hasGateOn(gate.Percentile, gate.Max) {
		c.gated = &byClass[histogram.Histogram]{}
	}
	return c
}

func (c *requestChecker) request(r *request) {
	if c.gated == nil || !r.sampled() {
		return
	}
	latency := r.latency
	if r.fresh && r.outcome == history.OK {
		c.quickestSetUp = min(cmp.Or(c.quickestSetUp, r.setUp), r.setUp)
		latency -= min(r.setUp, c.quickestSetUp+setUpAllowance)
	}
	c.gated.of(r.class).Record(latency)
}

func (c *requestChecker) implies() []gate.Gate {
	if c.onlyStreams() {
		return nil
	}
	return []gate.Gate{gate.Zero(gate.Transport), gate.Zero(gate.HTTP), gate.Zero(gate.Invalid)}
}

func (c *requestChecker) measure(subject gate.Subject) (measurement, bool) {
	counts := c.countsOf(subject)
	m := measurement{total: counts.Started()}
	switch subject.Metric {
	case gate.Errors:
		m.value = counts.Errors()
	case gate.Transport:
		m.value = counts.Transport
	case gate.HTTP:
		m.value = counts.HTTP
	case gate.Invalid:
		m.value = counts.Invalid
	case gate.Resent:
		m.value = c.tally.connections.Resent
	case gate.Percentile, gate.Max:
		m = c.measureLatency(subject)
	default:
		return m, false
	}
	return m, true
}

func (c *requestChecker) measureLatency(subject gate.Subject) (m measurement) {
	var all histogram.Histogram
	for _, class := range c.classesOf(subject) {
		latency := &class.latency
		if c.gated != nil {
			latency = c.gated.of(class)
		}
		m.total += latency.Count()
		m.value = max(m.value, int64(latency.Max()))
		if subject.Metric == gate.Percentile {
			all.Merge(latency)
		}
	}
	if subject.Metric == gate.Percentile {
		m.value = int64(all.Quantile(subject.Quantile))
	}
	if m.total == 0 {
		m.unknown = finding.OnlyWarmup
	}
	if c.gated != nil {
		m.found = finding.WithoutSetUp{Metric: subject.Name, Value: time.Duration(m.value), Requests: m.total}
	}
	return m
}

func (c *requestChecker) judge(s *result.Summary) (j judgement) {
	c.judgeUnsent(s, &j)
	for _, check := range slices.Backward(slices.Sorted(maps.Keys(s.TooLarge))) {
		j.lack(finding.CheckImpossible{Check: check, Responses: s.TooLarge[check]})
	}
	warnOfLag(s, &j)
	if len(c.tally.classes.all) > maxClasses {
		j.warn(finding.TooManyClasses{Limit: maxClasses, Rest: otherClass})
	}
	c.judgeLookalikes(s, &j)
	if s.Counts.Started() > 0 {
		j.caveats = c.caveats(s)
	}
	return j
}

func (c *requestChecker) judgeUnsent(s *result.Summary, j *judgement) {
	unsent := s.Counts.Unsent
	if c.end != nil && c.end.Interrupted {
		unsent -= s.Reasons[history.Interrupted]
	}
	unsentClasses := c.classesUnsentSince(0)
	switch {
	case unsent > 0:
		j.lack(finding.Unsent{Requests: s.Counts.Unsent, Of: s.Counts.Scheduled})
	case c.onlyStreams():
	case s.Counts.Scheduled == 0:
		j.lack(finding.NoneSent)
	case s.Counts.Started() == 0:
		j.lack(finding.NoneEnded)
	case len(unsentClasses) > 0 && !c.endedEarly():
		j.lack(finding.ClassesNotSent{Classes: unsentClasses})
	}
}

// largeLag returns the first of p50 and p99 at which our own lag is a quarter or
// more of the latency, and is at least as long as is given for that percentile.
func largeLag(s *result.Summary, leastP50, leastP99 time.Duration) (own finding.OwnLag, found bool) {
	isLarge := func(lag, latency *result.Millis, least time.Duration) bool {
		return lag != nil && *lag >= result.Millis(least) && *lag >= *latency/4
	}
	at := func(percentile string, lag, latency *result.Millis) finding.OwnLag {
		return finding.OwnLag{Percentile: percentile, Lag: time.Duration(*lag), Latency: time.Duration(*latency)}
	}
	switch {
	case isLarge(s.Lag.P50, s.Latency.P50, leastP50):
		return at("p50", s.Lag.P50, s.Latency.P50), true
	case isLarge(s.Lag.P99, s.Latency.P99, leastP99):
		return at("p99", s.Lag.P99, s.Latency.P99), true
	default:
		return own, false
	}
}

// warnOfLag speaks when a good part of the latency was spent on this side.
func warnOfLag(s *result.Summary, j *judgement) {
	if own, found := largeLag(s, 5*time.Millisecond, 25*time.Millisecond); found {
		j.warn(finding.StartedLate{Percentile: own.Percentile, Lag: own.Lag})
	}
}

// judgeLookalikes speaks when a CSV seems to spell one class in two ways, so
// that a gate on it would miss some of its requests.
func (c *requestChecker) judgeLookalikes(s *result.Summary, j *judgement) {
	if len(s.Start.Load.Classes) > 0 {
		return
	}
	spellings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Classes)) {
		key := strings.ToLower(strings.TrimRight(norm.NFKC.String(name), "."))
		if other, ok := spellings[key]; ok {
			if slices.ContainsFunc(c.gates, func(g gate.Gate) bool { return g.Class == name || g.Class == other }) {
				j.lack(finding.Lookalikes{A: other, B: name})
			} else {
				j.warn(finding.Lookalikes{A: other, B: name})
			}
		}
		spellings[key] = name
	}
}

// caveats say how finely the run looked.
func (c *requestChecker) caveats(s *result.Summary) (caveats []finding.Finding) {
	// A lag too small for a warning can still be much of a quick server's latency.
	if own, found := largeLag(s, time.Microsecond, time.Microsecond); found {
		caveats = append(caveats, own)
	}
	if c.widestGap > 0 {
		caveats = append(caveats, finding.WidestGap{Gap: c.widestGap})
	}
	if failed := s.Counts.Errors(); s.Counts.OK > 0 {
		caveats = append(caveats, finding.ErrorBound{Share: highestShare(failed, s.Counts.Started())})
	}
	var fewest finding.FewSamples
	for _, class := range c.tally.classes.listed() {
		if n := class.latency.Count(); n > 0 && (fewest.Samples == 0 || n < fewest.Samples) {
			fewest = finding.FewSamples{Class: class.name, Samples: n}
		}
	}
	if len(s.Classes) == 1 {
		fewest.Class = ""
	}
	if fewest.Samples > 0 && fewest.Samples < 1000 {
		caveats = append(caveats, fewest)
	}
	if n := c.tally.unframed; n > 0 {
		caveats = append(caveats, finding.Unframed{Responses: n})
	}
	return caveats
}

// highestShare is the highest true share of hits that fits a sample, with 95%
// confidence. It is the one-sided Clopper-Pearson bound.
func highestShare(hits, tries int64) float64 {
	if hits >= tries {
		return 1
	}
	return mathext.InvRegIncBeta(float64(hits+1), float64(tries-hits), 0.95)
}
