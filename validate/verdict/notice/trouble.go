package notice

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/background"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
)

const (
	// The latest failures are held against those of the half hour before them.
	latestFailures = 30 * time.Second
	usualFailures  = 30 * time.Minute
	learningTime   = 10 * time.Minute
	maxFailures    = 1 << 14
	// Fewer failures than this are a blip, and no incident.
	incidentFailures = 5
	// A service that fails this share of its requests is down, however long it has been so.
	mostly = 0.5

	// Failures that find the application absent are one run if they come this close together.
	absenceGap = 3 * time.Second

	// held is the kind of a request that succeeded, but took far longer than is usual.
	held = "held"
)

// Trouble is a stretch in which a service did worse than it usually does.
type Trouble struct {
	From, Last time.Duration
	What       string
	// Grave says that it is an incident unless a deploy accounts for it.
	Grave bool
}

// join returns the trouble that spans both. Either may be nil.
func (t *Trouble) join(other *Trouble) *Trouble {
	if t == nil || other == nil {
		return cmp.Or(t, other)
	}
	both := Trouble{min(t.From, other.From), max(t.Last, other.Last), t.What, t.Grave || other.Grave}
	if !t.Grave {
		both.What = other.What
	}
	return &both
}

// troubleLog tells trouble from a service's usual errors.
type troubleLog struct {
	since     time.Duration // when it began to learn
	calmSince time.Duration // when the last trouble ended
	requests  int64
	failures  []background.Failure
	isStale   bool               // failures have come since failing was worked out
	medians   map[string]float64 // of each class's latency, roughly
	// habits are the kinds of failure that have ever been usual. Until it has learnt how often they now come, a few of
	// them are no trouble.
	habits map[string]bool
	// ailing says that it learnt from a service which a deploy had left in trouble.
	ailing bool

	failing *Trouble // of requests
	dropped int      // its failures that are no longer listed
	harm    *Trouble // of anything else
	// absent is how many more of the latest failures found the application absent than were its own answers.
	absent int
	// absence is the latest run of the first kind, whether or not it is usual.
	absence *Trouble
}

func newTroubleLog(habits map[string]bool) *troubleLog {
	return &troubleLog{medians: map[string]float64{}, habits: habits}
}

// rebase makes times and positions count from a later history's start.
func (l *troubleLog) rebase(elapsed time.Duration, scheduled int64) {
	l.since, l.calmSince = l.since-elapsed, 0
	l.absence = nil
	for i := range l.failures {
		l.failures[i].Due -= elapsed
		l.failures[i].Position -= scheduled
	}
}

func (l *troubleLog) addRecord(r *history.Record) {
	l.requests++
	var kind string
	switch {
	case r.Outcome == history.Unsent: // no fault of the service, but no baseline either
		l.harm = l.harm.join(&Trouble{From: r.Due, Last: r.Due})
	case r.Outcome.Failed():
		kind = timeline.FailureKind(r.Reason, r.Status)
	case l.isHeld(r):
		kind = held
	}
	if kind != "" && r.Due >= l.calmSince {
		l.failures = append(l.failures, background.Failure{Position: r.Seq, Due: r.Due, Class: r.Class, Kind: kind})
		l.isStale = true
		if l.absent--; findsAppAbsent(r) {
			l.absent += 2
			if l.absence != nil && r.Due-l.absence.Last > absenceGap {
				l.absence = nil
			}
			l.absence = l.absence.join(&Trouble{From: r.Due, Last: r.Due + r.Latency})
		}
	}
}

// findsAppAbsent reports whether a request in trouble got no answer, or a proxy's.
func findsAppAbsent(r *history.Record) bool {
	isOfProxy := r.Status >= http.StatusBadGateway && r.Status <= http.StatusGatewayTimeout
	return r.Outcome == history.Transport || isOfProxy && r.Version == "" && r.Instance == ""
}

// isHeld reports whether a request took far longer than its class does. Each request moves the median a step its way.
func (l *troubleLog) isHeld(r *history.Record) bool {
	const step = 1.02
	took := float64(max(r.Latency-max(r.Lag, 0), time.Millisecond))
	median := cmp.Or(l.medians[r.Class], took)
	if l.medians[r.Class] = median / step; took > median {
		l.medians[r.Class] = median * step
	}
	return took > 2*median+float64(timeline.StallAtLeast)
}

func (l *troubleLog) addMark(m *history.Mark) {
	what := ""
	if counts, ok := m.Event.(*history.StreamCounts); ok && counts.Missed > 0 {
		what = "a stream missed messages"
	} else if d := m.Describe(); d.Severity == history.Harmful {
		what = d.Text
	}
	if what != "" {
		l.harm = l.harm.join(&Trouble{From: m.At, Last: m.At, What: what, Grave: true})
	}
}

// current returns the trouble that has not ended, or nil. All requests due before known have come.
func (l *troubleLog) current(known time.Duration) *Trouble {
	if l.isStale || l.failing != nil && !l.failing.Grave {
		l.sortOut(known)
	}
	if l.failing == nil {
		l.absent = 0
	}
	return l.failing.join(l.harm)
}

// sortOut finds the latest failures that the ones before them do not explain.
func (l *troubleLog) sortOut(known time.Duration) {
	l.isStale = false
	slices.SortStableFunc(l.failures, func(a, b background.Failure) int { return cmp.Compare(a.Position, b.Position) })
	age := max(known-l.since, time.Millisecond)
	first := max(l.since, known-usualFailures)
	cut := max(known-min(latestFailures, age/2), l.calmSince)
	l.failures = l.failures[max(l.before(first), len(l.failures)-maxFailures):]
	wasGrave := l.failing != nil && l.failing.Grave
	if wasGrave { // it must not become what is usual, however long it lasts
		from, to := l.before(l.failing.From), l.before(max(l.failing.From, known-latestFailures))
		l.failures, l.dropped = slices.Delete(l.failures, from, to), l.dropped+to-from
		cut = min(cut, l.failing.From)
	}
	usual := l.baseline(first, cut, age)
	if usual.Share() >= mostly {
		usual.Failures, cut = nil, l.calmSince
	}
	later := l.failures[l.before(cut):]
	var added []background.Failure
	if usual = usual.Recurring(); len(later) > 0 {
		added = usual.Added(later, background.Change{From: later[0].Position, To: later[0].Position})
	}
	if !wasGrave {
		l.failing = nil
	}
	if usual.Events() > 1 && !l.ailing {
		for _, f := range usual.Failures {
			l.habits[f.Kind] = true
		}
	}
	if len(added) == 0 {
		return
	}
	isGrave := wasGrave || len(added) >= incidentFailures && !usual.CouldHide(added, later[0].Position)
	isNew := func(f background.Failure) bool { return !l.habits[f.Kind] }
	if isGrave || age > learningTime || slices.ContainsFunc(added, isNew) {
		found := Trouble{added[0].Due, added[len(added)-1].Due, describe(l.dropped+len(added), added), isGrave}
		l.failing = found.join(l.failing)
	}
}

// baseline returns what the service did between two times, in a log of some age.
func (l *troubleLog) baseline(from, to, age time.Duration) background.Baseline {
	b := background.Baseline{Failures: slices.Clone(l.failures[:l.before(to)]), Length: max(to-from, 0)}
	b.Requests = float64(l.requests) * float64(b.Length) / float64(age)
	for i := range b.Failures {
		b.Failures[i].Due -= from
	}
	return b
}

// isFailing looks at the stretch that ends at known.
func (l *troubleLog) isFailing(known, stretch time.Duration) bool {
	const tooMany = 0.1
	failed := 0
	for _, f := range l.failures[l.before(known-stretch):] {
		if f.Kind != held {
			failed++
		}
	}
	requests := float64(l.requests) * min(1, float64(stretch)/float64(max(known-l.since, 1)))
	return failed >= incidentFailures && float64(failed) > tooMany*requests
}

// before counts the failures that were due before a time.
func (l *troubleLog) before(at time.Duration) int {
	n, _ := slices.BinarySearchFunc(l.failures, at, func(f background.Failure, at time.Duration) int {
		return cmp.Compare(f.Due, at)
	})
	return n
}

func describe(count int, failures []background.Failure) string {
	var kinds []string
	for _, f := range failures {
		kinds = timeline.AppendNew(kinds, f.Kind)
	}
	if slices.Equal(kinds, []string{held}) {
		return human.Plural(count, "request") + " took far longer than usual"
	}
	return human.Plural(count, "request") + " failed (" + human.Abridge(kinds, 3) + ")"
}

// end ends the trouble. It reports whether that must stay out of a baseline: a blip may stay if it is one of many.
func (l *troubleLog) end(t *Trouble, ofDeploy bool) (isUnusual bool) {
	if t == nil {
		return false
	}
	from := l.before(t.From)
	isUnusual = t.Grave || l.harm != nil || from == 0
	if l.failing != nil && (l.failing.Grave || ofDeploy) {
		l.failures = slices.Delete(l.failures, from, l.before(t.Last+1))
	}
	l.calmSince, l.failing, l.harm, l.dropped = t.Last+time.Microsecond, nil, nil, 0
	return isUnusual
}
