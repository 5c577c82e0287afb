package traffic

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// MidRun is how long requests must have succeeded for a failure to have begun in mid-run.
const MidRun = 500 * time.Millisecond

// failureKinds counts failures by a name for people, such as "502" or "connection refused".
type failureKinds map[string]int64

// names returns the most frequent first.
func (k failureKinds) names() []string {
	return slices.SortedFunc(maps.Keys(k), func(a, b string) int {
		return cmp.Or(cmp.Compare(k[b], k[a]), cmp.Compare(a, b))
	})
}

// String says how many failed in each way: "502", or "3 × 502 and 1 × reset".
func (k failureKinds) String() string {
	names := k.names()
	if len(names) == 1 {
		return names[0]
	}
	for i, name := range names {
		names[i] = human.Count(k[name]) + " × " + name
	}
	return human.Abridge(names, 3)
}

// main names the most frequent kind, and the next if it has a tenth as many.
func (k failureKinds) main() string {
	names := k.names()
	if len(names) > 1 && 10*k[names[1]] >= k[names[0]] {
		return names[0] + " and " + names[1]
	}
	return names[0]
}

// describeOutage returns an outage's line of the story.
func describeOutage(o result.Outage, s *result.Summary) string {
	var text string
	switch toTheEnd := o.End >= s.Duration; {
	case lostCredentials(o, s) && toTheEnd:
		text = "credentials stopped working"
	case lostCredentials(o, s):
		text = human.Sprintf("credentials stopped working for %v", o.Length())
	case toTheEnd:
		text = human.Sprintf("outage to the end (%v)", o.Length())
	default:
		text = human.Sprintf("outage of %v", o.Length())
	}
	text += ": " + describeFailures(o)
	if o.Succeeded > 0 {
		text += human.Sprintf(", and %v between them succeeded", o.Succeeded)
	}
	return text
}

// lostCredentials reports whether requests had been succeeding, and then got only 401 or 403.
func lostCredentials(o result.Outage, s *result.Summary) bool {
	hadWorked := o.Start >= result.Millis(MidRun) && s.Counts.OK > o.Succeeded
	return hadWorked && o.Statuses[http.StatusUnauthorized]+o.Statuses[http.StatusForbidden] == o.Failed
}

func describeFailures(o result.Outage) string {
	switch failed := human.Plural(o.Failed, "request") + " failed"; {
	case o.Reasons[history.StaleConn] == o.Failed && o.Failed == 1:
		return "1 reused connection was closed"
	case o.Reasons[history.StaleConn] == o.Failed:
		return human.Count(o.Failed) + " reused connections were closed"
	case o.Reasons[timeline.UnknownReason] == o.Failed:
		return failed
	default:
		return failed + " (" + outageKinds(o).String() + ")"
	}
}

// outageKinds names failures by their status, or by their reason where there was no status.
func outageKinds(o result.Outage) failureKinds {
	kinds := failureKinds{}
	for reason, n := range o.Reasons {
		kinds[string(reason)] = n
	}
	for status, n := range o.Statuses {
		kinds[strconv.Itoa(status)] = n
		kinds[string(history.Status)] -= n
	}
	maps.DeleteFunc(kinds, func(_ string, n int64) bool { return n == 0 })
	return kinds
}

// FailedRequests says in one sentence what a run's failed requests came to.
func FailedRequests(s *result.Summary) *result.Finding {
	const (
		fewFailures = 5                      // up to this many are counted, and not called an outage
		briefOutage = 500 * time.Millisecond // likewise for a shorter one
	)
	kinds := failureKinds{}
	var addresses, classes []string
	for _, f := range s.Failures {
		if f.Outcome.Failed() && f.Count > f.Background {
			kinds[failureName(f)] += f.Count - f.Background
			addresses, classes = timeline.AppendNew(addresses, f.Address), timeline.AppendNew(classes, f.OnlyClass)
		}
	}
	if len(kinds) == 0 || len(s.Outages) == 0 { // they were all the service's own, or scattered
		return &result.Finding{Kind: result.KindFailed, Text: human.Sprintf("%v of %v failed",
			s.Counts.Errors(), human.Plural(s.Counts.Started(), "request"))}
	}
	longest := slices.MaxFunc(s.Outages, func(a, b result.Outage) int {
		return cmp.Or(cmp.Compare(a.Length(), b.Length()), cmp.Compare(a.Failed, b.Failed))
	})
	at, from := whenFailuresBegan(s)
	var text, share string
	if longest.Succeeded > 0 {
		share = human.Sprintf(", on %v of the %v then", longest.Failed,
			human.Plural(longest.Failed+longest.Succeeded, "request"))
	}
	switch toTheEnd := longest.End >= s.Duration; {
	case s.OutageCount > 1 && mostlySucceeded(s.Outages):
		text = human.Sprintf("%v now and then %v: %v of %v failed", kinds.main(), from,
			s.Counts.Errors(), human.Plural(s.Counts.Started(), "request"))
	case s.OutageCount > 1:
		text = human.Sprintf("%v in %v outages of up to %v, %v", kinds.main(), s.OutageCount, longest.Length(), from)
	case lostCredentials(longest, s):
		text = "credentials stopped working " + at
	case longest.Failed <= fewFailures && !toTheEnd || longest.Length() < briefOutage:
		text = human.Sprintf("%v lost %v (%v)", human.Plural(longest.Failed, "request"), at, kinds)
	case toTheEnd:
		text = kinds.main() + " " + from + " to the end" + share
	default:
		text = human.Sprintf("%v for %v %v%v", kinds.main(), longest.Length(), from, share)
	}
	if len(addresses) == 1 && addresses[0] != "" {
		text += ", all at " + addresses[0]
	} else if len(classes) == 1 && classes[0] != "" {
		text += ", all of " + classes[0]
	}
	return &result.Finding{Kind: result.KindFailed, Text: text}
}

// mostlySucceeded reports whether outages are only a rate of errors, which fell close enough to be joined.
func mostlySucceeded(outages []result.Outage) bool {
	const successesPerFailure = 2 // one dead replica in a pair is an outage
	var failed, succeeded int64
	for _, o := range outages {
		failed += o.Failed
		succeeded += o.Succeeded
	}
	return succeeded >= successesPerFailure*failed
}

func failureName(f result.Failure) string {
	switch status, isHealth := strings.CutPrefix(f.First.Detail, history.NotServing); {
	case isHealth:
		return "gRPC health " + status
	case f.Cause == history.InFlight:
		return "cut off in flight"
	case f.Cause == history.IdleClose:
		return "idle connection closed"
	case f.Cause == history.Race:
		return "connection dropped"
	default:
		return timeline.FailureKind(f.Reason, f.Status)
	}
}

// whenFailuresBegan dates the first outage, as a moment and as the start of a stretch.
func whenFailuresBegan(s *result.Summary) (at, from string) {
	const sameMoment = result.Millis(500 * time.Millisecond)
	switch began := s.Outages[0].Start; {
	case s.Deploy != nil && max(began-s.Deploy.Start, s.Deploy.Start-began) < sameMoment:
		return "at the moment the deploy began", "from the moment the deploy began"
	case began < sameMoment:
		return "at the start", "from the start"
	case s.Deploy == nil:
		at = began.String() + " into the run"
	case began < s.Deploy.Start:
		at = (s.Deploy.Start - began).String() + " before the deploy began"
	default:
		at = (began - s.Deploy.Start).String() + " after the deploy began"
	}
	return at, "from " + at
}
