package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
)

// toldOfEach is how many events of one kind the story tells. One more line
// counts the rest.
const toldOfEach = 3

// teller gathers the story.
type teller struct {
	*Summary
	events []Event
}

func (t *teller) tell(at Millis, kind EventKind, format string, args ...any) {
	t.events = append(t.events, Event{at, kind, fmt.Sprintf(format, args...)})
}

func (a *Analyzer) story(s *Summary, slowdowns []slowdown) []Event {
	t := teller{Summary: s, events: []Event{}}
	t.tellDeploy()
	t.tellOutages()
	t.tellStalls()
	t.tellBursts()
	t.tellVersions(&a.course.versions)
	t.tellInstances(&a.course.instances)
	for _, slow := range slowdowns[:min(len(slowdowns), toldOfEach)] {
		t.tell(Millis(slow.first), EventNote, "slower to the end: %s of %s took up to %s, usually %s",
			human.Plural(slow.held, "request"), slow.class, Millis(slow.longest), Millis(slow.usual))
	}
	t.events = append(t.events, a.marks.notes[:min(len(a.marks.notes), 4*toldOfEach)]...)
	if m := a.marks.failFast; m != nil {
		t.tell(Millis(m.At), EventNote, "a gate was broken, so --fail-fast ended the load")
	}
	if s.Stability != nil && (!a.endedEarly() || a.marks.gaveUp != nil) {
		t.tellStability(a.marks.gaveUp != nil)
	}
	slices.SortStableFunc(t.events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return t.events
}

func (t *teller) tellDeploy() {
	d := t.Deploy
	if d == nil {
		return
	}
	t.tell(d.Start, EventDeploy, "the deploy began")
	switch {
	case d.End == nil:
	case d.succeeded():
		t.tell(*d.End, EventDeploy, "the deploy command succeeded after %s", *d.End-d.Start)
	case d.TimedOut:
		t.tell(*d.End, EventDeploy, "the deploy command timed out after %s", *d.End-d.Start)
	case d.ExitCode == nil:
		t.tell(*d.End, EventDeploy, "the deploy command was killed, or could not be started")
	default:
		t.tell(*d.End, EventDeploy, "the deploy command failed with status %d", *d.ExitCode)
	}
}

// gravest splits items, which are in order of time, into the few that are told
// and the rest. Both stay in order of time.
func gravest[T any](items []T, weight func(T) int64) (told, rest []T) {
	if len(items) <= toldOfEach+1 {
		return items, nil
	}
	ranks := make([]int, len(items))
	for i := range ranks {
		ranks[i] = i
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(weight(items[b]), weight(items[a])) })
	for i, item := range items {
		if slices.Contains(ranks[:toldOfEach], i) {
			told = append(told, item)
		} else {
			rest = append(rest, item)
		}
	}
	return told, rest
}

func (t *teller) tellOutages() {
	told, rest := gravest(t.Outages, func(o Outage) int64 { return int64(o.length()) })
	untold := t.Counts.Errors()
	for _, o := range told {
		length := "outage of " + o.length().String()
		if o.End == t.Duration {
			length = "outage to the end (" + o.length().String() + ")"
		}
		// A deploy that cuts off requests in flight must not follow its effect.
		at := o.Start
		if d := t.Deploy; d != nil && o.Start < d.Start && d.Start <= o.noticed {
			at, length = o.noticed, fmt.Sprintf("%s, of requests in flight for up to %s", length, o.noticed-o.Start)
		}
		t.tell(at, EventOutage, "%s: %s", length, describeOutage(o))
		untold -= o.Failed
	}
	if len(rest) > 0 {
		t.tell(rest[0].Start, EventOutage, "the first of %s more outages, in which %s failed",
			human.Count(t.OutageCount-int64(len(told))), human.Plural(untold, "request"))
	}
}

func describeOutage(o Outage) string {
	causes := map[string]int64{}
	for reason, n := range o.Reasons {
		causes[string(reason)] = n
	}
	for status, n := range o.Statuses {
		causes[strconv.Itoa(status)] = n
		causes[string(validate.Status)] -= n
	}
	maps.DeleteFunc(causes, func(_ string, n int64) bool { return n == 0 })
	names := slices.SortedFunc(maps.Keys(causes), func(a, b string) int {
		return cmp.Or(cmp.Compare(causes[b], causes[a]), cmp.Compare(a, b))
	})
	failed := human.Plural(o.Failed, "request") + " failed"
	switch {
	case len(names) > 1:
		for i, name := range names {
			names[i] = human.Count(causes[name]) + " × " + name
		}
		if len(names) > 3 {
			names = append(names[:2], human.Plural(len(names)-2, "other kind"))
		}
		return failed + " (" + human.List(names) + ")"
	case names[0] == string(validate.StaleConn) && o.Failed == 1:
		return "1 reused connection was closed"
	case names[0] == string(validate.StaleConn):
		return human.Count(o.Failed) + " reused connections were closed"
	case names[0] == string(unknownReason):
		return failed
	default:
		return failed + " (" + names[0] + ")"
	}
}

func (t *teller) tellStalls() {
	// Requests that look retried were slow for that reason, which is told apart.
	stalls := slices.DeleteFunc(slices.Clone(t.Stalls), func(s Stall) bool {
		var suspected int64
		for _, b := range t.Retries.Bursts {
			if b.At >= s.Start && b.At-b.Usual <= s.End {
				suspected += b.Count
			}
		}
		return 10*suspected >= 8*s.Held
	})
	told, rest := gravest(stalls, func(s Stall) int64 { return int64(s.length()) })
	for _, s := range told {
		t.tell(s.Start, EventStall, "stall of %s: %s succeeded but took up to %s", s.length(), human.Plural(s.Held, "request"), s.Longest)
	}
	if len(rest) > 0 {
		t.tell(rest[0].Start, EventStall, "the first of %s more stalls", human.Count(len(rest)))
	}
}

func (t *teller) tellBursts() {
	told, rest := gravest(t.Retries.Bursts, func(b RetryBurst) int64 { return b.Count })
	for _, b := range told {
		t.tell(b.At, EventRetry, "%s suspected in %s: up to %s, usually %s", retryCount(b.Count), b.Class, b.Longest, b.Usual)
	}
	if len(rest) > 0 {
		t.tell(rest[0].At, EventRetry, "the first of %s more bursts of suspected retries", human.Count(len(rest)))
	}
}

func retryCount(n int64) string {
	if n == 1 {
		return "1 retry"
	}
	return human.Count(n) + " retries"
}

func (t *teller) tellVersions(l *versionLog) {
	changes := slices.DeleteFunc(slices.Clone(l.list), func(v *versionState) bool { return v.replaced == nil })
	told, rest := gravest(changes, func(v *versionState) int64 { return v.Count })
	for _, v := range told {
		old, overlap := v.replaced, ""
		// A request that was held or retried may be due long before the version
		// that answers it exists.
		at, until := max(v.arrived, v.answered), old.Last
		if old.comebacks > 0 {
			until = old.gone
		}
		if both := min(until, v.Last) - at; both > 0 {
			overlap = "; both answered for " + both.String()
		}
		t.tell(at, EventVersion, "%s → %s%s", old.Version.Version, v.Version.Version, overlap)
	}
	if len(rest) > 0 {
		t.tell(rest[0].arrived, EventVersion, "the first of %s or more further versions", human.Count(len(rest)))
	}
	for _, v := range l.cameBack() {
		t.tell(v.back, EventVersion, "%s came back after %s away", v.Version.Version, v.back-v.gone)
	}
}

func (t *teller) tellInstances(l *instanceLog) {
	at, count, last := Millis(max(l.restarts.first, l.answered)), l.restarts.count, Millis(l.restarts.last)
	switch {
	case count == 1:
		t.tell(at, EventInstance, "a new instance answered")
	case count > 1 && last > at:
		t.tell(at, EventInstance, "%s new instances answered, the last %s later", human.Count(count), last-at)
	case count > 1:
		t.tell(at, EventInstance, "%s new instances answered", human.Count(count))
	}
}

// cameBack returns the first few old versions that answered again after they
// had gone.
func (l *versionLog) cameBack() []*versionState {
	back := slices.DeleteFunc(slices.Clone(l.list), func(v *versionState) bool { return v.comebacks == 0 })
	return back[:min(len(back), toldOfEach)]
}

func (t *teller) tellStability(gaveUp bool) {
	window := Millis(t.Start.Criteria.StableFor)
	switch {
	case gaveUp:
		t.tell(t.Duration, EventStability, "gave up waiting for %s of quiet", window)
	case *t.Stability == Stable:
		t.tell(t.Duration, EventStability, "stable for %s", window)
	case *t.Stability == Unstable:
		t.tell(t.Duration, EventStability, "not stable in the last %s", window)
	default:
		t.tell(t.Duration, EventStability, "no error at the end, but stability is unverified")
	}
}
