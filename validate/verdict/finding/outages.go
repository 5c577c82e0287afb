package finding

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// NoOutage is what an outage gate finds in a run without failures.
const NoOutage Fixed = "there was no outage"

// UnknownReason stands in for the reason of a failure whose record gives none.
const UnknownReason history.Reason = "unknown"

// Outage is a stretch of failures.
type Outage struct {
	Length    time.Duration
	ToTheEnd  bool
	MidRun    bool // requests had succeeded before it
	Succeeded int64
	Failed    int64
	Reasons   map[history.Reason]int64
	Statuses  map[int]int64
}

func (f Outage) String() string {
	text := "outage of " + span(f.Length)
	if f.ToTheEnd {
		text = "outage to the end (" + span(f.Length) + ")"
	}
	if f.lostCredentials() {
		text = "credentials stopped working"
		if !f.ToTheEnd {
			text += " for " + span(f.Length)
		}
	}
	text += ": " + f.failures()
	if f.Succeeded > 0 {
		text += ", and " + count(f.Succeeded) + " between them succeeded"
	}
	return text
}

func (f Outage) lostCredentials() bool {
	return f.MidRun && f.Statuses[http.StatusUnauthorized]+f.Statuses[http.StatusForbidden] == f.Failed
}

// kinds counts the failures by status, or by reason where there was no status.
// It returns their names, the most frequent first.
func (f Outage) kinds() (names []string, counts map[string]int64) {
	counts = map[string]int64{}
	for reason, n := range f.Reasons {
		counts[string(reason)] = n
	}
	for status, n := range f.Statuses {
		counts[strconv.Itoa(status)] = n
		counts[string(history.Status)] -= n
	}
	maps.DeleteFunc(counts, func(_ string, n int64) bool { return n == 0 })
	return mostFrequentFirst(counts), counts
}

func mostFrequentFirst(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

func (f Outage) failures() string {
	names, counts := f.kinds()
	failed := plural(f.Failed, "request") + " failed"
	switch {
	case len(names) > 1:
		for i, name := range names {
			names[i] = count(counts[name]) + " × " + name
		}
		if len(names) > 3 {
			names = append(names[:2], human.Plural(len(names)-2, "other kind"))
		}
		return failed + " (" + human.List(names) + ")"
	case names[0] == string(history.StaleConn) && f.Failed == 1:
		return "1 reused connection was closed"
	case names[0] == string(history.StaleConn):
		return count(f.Failed) + " reused connections were closed"
	case names[0] == string(UnknownReason):
		return failed
	default:
		return failed + " (" + names[0] + ")"
	}
}

// MoreOutages stands for the outages that the story has no room for.
type MoreOutages struct{ Outages, Failed int64 }

func (f MoreOutages) String() string {
	return fmt.Sprintf("the first of %s more outages, in which %s failed", count(f.Outages), plural(f.Failed, "request"))
}

// OutageUnended is an outage that was still going on when the run ended.
type OutageUnended struct {
	Class string // empty unless other classes were succeeding
	For   time.Duration
}

func (f OutageUnended) String() string {
	outage := "the last outage"
	if f.Class != "" {
		outage += " of " + f.Class
	}
	return fmt.Sprintf("%s had no end: it began %s before the run's end, and may have gone on", outage, span(f.For))
}
