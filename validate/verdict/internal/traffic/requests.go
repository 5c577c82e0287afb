// Package traffic judges the scheduled requests: that all are there, their counts and latencies,
// outages, stalls and hidden retries.
package traffic

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mathext"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type requestChecker struct {
	check.Base
	*timeline.Timeline
	// gated holds the latencies that gates are held against, in a run that opens
	// connections of its own accord. It is nil in other runs.
	gated         *timeline.ByClass[histogram.Histogram]
	quickestSetUp time.Duration
}

// A connection that takes this much longer to set up than the quickest was held,
// and the rest of that wait counts.
const setUpAllowance = time.Second

// NewRequestChecker returns a checker that judges the counts and latencies of the scheduled requests.
func NewRequestChecker(t *timeline.Timeline) check.Checker {
	c := &requestChecker{Timeline: t}
	if t.Load.Conn == history.Auto && t.HasGateOn(gate.Percentile, gate.Max) {
		c.gated = &timeline.ByClass[histogram.Histogram]{}
	}
	return c
}

func (c *requestChecker) AddRequest(r *timeline.Request) {
	if c.gated == nil || !r.Sampled() {
		return
	}
	latency := r.Latency
	if r.Fresh && r.Outcome == history.OK {
		c.quickestSetUp = min(cmp.Or(c.quickestSetUp, r.SetUp), r.SetUp)
		latency -= min(r.SetUp, c.quickestSetUp+setUpAllowance)
	}
	c.gated.Of(r.Class).Record(latency)
}

func (c *requestChecker) ImpliedGates() []gate.Gate {
	if c.OnlyStreams() || c.HasBaseline() {
		return nil
	}
	return []gate.Gate{gate.Zero(gate.Transport), gate.Zero(gate.HTTP), gate.Zero(gate.Invalid)}
}

func (c *requestChecker) Measure(subject gate.Subject) (check.Measurement, bool) {
	counts := c.CountsOf(subject)
	m := check.Measurement{Total: counts.Started()}
	switch subject.Metric {
	case gate.Errors:
		m.Value = counts.Errors()
	case gate.Transport:
		m.Value = counts.Transport
	case gate.HTTP:
		m.Value = counts.HTTP
	case gate.Invalid:
		m.Value = counts.Invalid
	case gate.Resent:
		m.Value = c.Tally.Connections.Resent
	case gate.Percentile, gate.Max:
		m = c.measureLatency(subject)
	default:
		return m, false
	}
	return m, true
}

func (c *requestChecker) measureLatency(subject gate.Subject) (m check.Measurement) {
	var all histogram.Histogram
	for _, class := range c.ClassesOf(subject) {
		latency := &class.Latency
		if c.gated != nil {
			latency = c.gated.Of(class)
		}
		m.Total += latency.Count()
		m.Value = max(m.Value, int64(latency.Max()))
		if subject.Metric == gate.Percentile {
			all.Merge(latency)
		}
	}
	if subject.Metric == gate.Percentile {
		m.Value = int64(all.Quantile(subject.Quantile))
	}
	if m.Total == 0 {
		m.Unknown = check.Findingf("only_warmup", "no request was sent after the warm-up")
	}
	if c.gated != nil {
		m.Finding = check.Findingf("latency", "%v was %v over %v, without the set-up of new connections",
			subject.Name, time.Duration(m.Value), human.Plural(m.Total, "request"))
	}
	return m
}

func (c *requestChecker) Judge(s *result.Summary, j *check.Judgement) {
	c.judgeUnsent(s, j)
	for _, check := range slices.Backward(slices.Sorted(maps.Keys(s.TooLarge))) {
		j.AddMissingEvidence(bodiesUnchecked(check, s.TooLarge[check]))
	}
	warnOfLag(s, j)
	if len(c.Classes.All) > timeline.MaxClasses {
		j.AddWarning(check.Findingf("too_many_classes",
			"there are over %v classes; the rest are reported together as %v",
			timeline.MaxClasses, timeline.OtherClass))
	}
	c.judgeLookalikes(s, j)
	if s.Counts.Started() > 0 {
		c.addCaveats(s, j)
	}
}

func bodiesUnchecked(checks history.Checks, responses int64) *result.Finding {
	what, next := checks.String(), "Ask for smaller responses, or lower --rps."
	if checks == history.CheckExpect {
		what = "your expectations"
	}
	if checks&(history.CheckExpect|history.CheckID|history.CheckVersion) == 0 {
		next += " To do without that check, give --skip " + what + "."
	}
	return check.Findingf("bodies_unchecked",
		"%v could not be checked in %v: the body was too large, in an unknown coding, or one of too many at once",
		what, human.Plural(responses, "response")).WithNext(next)
}

func (c *requestChecker) judgeUnsent(s *result.Summary, j *check.Judgement) {
	unsent := s.Counts.Unsent
	if c.End != nil && c.End.Interrupted {
		unsent -= s.Reasons[history.Interrupted]
	}
	unsentClasses := c.ClassesUnsentSince(0)
	switch {
	case unsent > 0:
		j.AddMissingEvidence(check.Findingf("unsent", "%v of %v went unsent, so the load was lighter than asked",
			s.Counts.Unsent, human.Plural(s.Counts.Scheduled, "request")))
	case c.OnlyStreams():
	case s.Counts.Scheduled == 0:
		j.AddMissingEvidence(check.Findingf("none_sent", "no request was sent"))
	case s.Counts.Started() == 0:
		j.AddMissingEvidence(check.NoneEnded)
	case len(unsentClasses) > 0 && !c.EndedEarly():
		j.AddMissingEvidence(check.ClassesNotSent(unsentClasses, ""))
	}
}

// largeLag returns the first of p50 and p99 at which our own lag is a quarter or
// more of the latency, and is at least as long as is given for that percentile.
func largeLag(s *result.Summary, leastP50, leastP99 time.Duration) (percentile string, lag, latency result.Millis) {
	isLarge := func(lag, latency *result.Millis, least time.Duration) bool {
		return lag != nil && *lag >= result.Millis(least) && *lag >= *latency/4
	}
	switch {
	case isLarge(s.Lag.P50, s.Latency.P50, leastP50):
		return "p50", *s.Lag.P50, *s.Latency.P50
	case isLarge(s.Lag.P99, s.Latency.P99, leastP99):
		return "p99", *s.Lag.P99, *s.Latency.P99
	default:
		return "", 0, 0
	}
}

// warnOfLag speaks when a good part of the latency was spent on this side.
func warnOfLag(s *result.Summary, j *check.Judgement) {
	if percentile, lag, _ := largeLag(s, 5*time.Millisecond, 25*time.Millisecond); percentile != "" {
		j.AddWarning(check.Findingf("started_late", "requests started late (lag %v %v), which latency includes: "+
			"this machine was busy, or slow responses held all of --concurrency", percentile, lag))
	}
}

// judgeLookalikes speaks when a CSV seems to spell one class in two ways, so
// that a gate on it would miss some of its requests.
func (c *requestChecker) judgeLookalikes(s *result.Summary, j *check.Judgement) {
	if len(s.Start.Load.Classes) > 0 {
		return
	}
	spellings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Classes)) {
		key := strings.ToLower(strings.TrimRight(norm.NFKC.String(name), "."))
		if other, ok := spellings[key]; ok {
			alike := check.Findingf("classes_alike",
				"the classes %+q and %+q look alike, but are judged apart", other, name)
			if slices.ContainsFunc(c.Gates, func(g gate.Gate) bool { return g.Class == name || g.Class == other }) {
				j.AddMissingEvidence(alike)
			} else {
				j.AddWarning(alike)
			}
		}
		spellings[key] = name
	}
}

// addCaveats says how finely the run looked.
func (c *requestChecker) addCaveats(s *result.Summary, j *check.Judgement) {
	// A lag too small for a warning can still be much of a quick server's latency.
	if percentile, lag, latency := largeLag(s, time.Microsecond, time.Microsecond); percentile != "" {
		j.AddCaveat(check.Findingf("own_lag", "our own lag (%v %v) is a large part of the latency (%[1]v %[3]v)",
			percentile, lag, latency))
	}
	if c.WidestGap > 0 {
		j.AddCaveat(check.Findingf("request_gap",
			"an outage shorter than %v could fall between two requests", c.WidestGap))
	}
	if s.Counts.OK > 0 {
		j.AddCaveat(check.Findingf("error_bound", "the true error rate could be up to %v (95%% confidence)",
			human.Percent(highestShare(s.Counts.Errors(), s.Counts.Started()))))
	}
	c.addFewSamples(s, j)
	if n := c.Tally.Unframed; n > 0 {
		j.AddCaveat(check.Findingf("unframed",
			"%v declared no end, so a cut one would look whole", human.Plural(n, "response")))
	}
}

// addFewSamples names the smallest class, if its high percentiles are no more than its maximum.
func (c *requestChecker) addFewSamples(s *result.Summary, j *check.Judgement) {
	var name, percentiles string
	fewest := int64(math.MaxInt64)
	for _, class := range c.Classes.Listed() {
		if n := class.Latency.Count(); n > 0 && n < fewest {
			name, fewest = class.Name, n
		}
	}
	switch {
	case fewest >= 1000:
		return
	case fewest >= 100:
		percentiles = "p99.9 is"
	case fewest >= 10:
		percentiles = "p99 and p99.9 are"
	default:
		percentiles = "p90 and above are"
	}
	if samples := human.Plural(fewest, "sample"); len(s.Classes) == 1 {
		j.AddCaveat(check.Findingf("few_samples", "with %v, %v just the slowest", samples, percentiles))
	} else {
		j.AddCaveat(check.Findingf("few_samples", "%v has %v, so its %v just the slowest", name, samples, percentiles))
	}
}

// highestShare is the highest true share of hits that fits a sample, with 95%
// confidence. It is the one-sided Clopper-Pearson bound.
func highestShare(hits, tries int64) float64 {
	if hits >= tries {
		return 1
	}
	return mathext.InvRegIncBeta(float64(hits+1), float64(tries-hits), 0.95)
}
