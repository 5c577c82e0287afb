package verdict

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// toldBy names the kind of event in the story that dates each kind of finding.
var toldBy = map[result.Kind]result.EventKind{
	result.KindFailed:      result.EventOutage,
	result.KindIdleCloses:  result.EventOutage,
	result.KindErrorsRose:  result.EventOutage,
	traffic.KindStall:      result.EventStall,
	"executed_twice":       result.EventRetry,
	"crash_loop":           result.EventInstance,
	"sessions_lost":        result.EventSession,
	"logins_failed":        result.EventSession,
	"writes_lost":          result.EventWrite,
	"writes_duplicated":    result.EventWrite,
	"assets_broken":        result.EventAsset,
	"asset_fetches_failed": result.EventAsset,
	"pod_crashed":          result.EventCluster,
	"out_of_memory":        result.EventCluster,
	"streams_cut":          result.EventStream,
}

// evidenceOf dates a failure by the story, and gives an example of it if there is one. It is nil for a failure that has
// no moment, such as a slowdown.
func evidenceOf(f result.Finding, s *result.Summary) *result.Evidence {
	var e *result.Evidence
	kind := toldBy[f.Kind]
	i := slices.IndexFunc(s.Story, func(event result.Event) bool { return event.Text == f.Text })
	if i < 0 {
		i = slices.IndexFunc(s.Story, func(event result.Event) bool {
			isHarm := event.Harm || kind == result.EventStall || kind == result.EventRetry || kind == result.EventInstance
			return event.Kind == kind && isHarm
		})
	}
	if i >= 0 {
		e = &result.Evidence{At: s.Story[i].At, Output: s.Story[i].Output}
	}
	switch main := mainFailure(s); {
	case kind == result.EventOutage && main != nil:
		e = cmp.Or(e, &result.Evidence{At: main.First.At})
		e.Detail = main.First.Detail
		if main.Background == 0 { // or else the first may be one of the service's own
			e.At, e.ID = main.First.At, main.First.ID
		}
	case e != nil && f.Kind == "executed_twice" && len(s.Retries.ExecutedTwiceIDs) > 0:
		e.ID = s.Retries.ExecutedTwiceIDs[0]
	}
	if e != nil {
		e.Time = s.Time(e.At)
	}
	return e
}

// mainFailure returns the most frequent of the most severe failures, or nil. Those that only show lost sessions
// come last.
func mainFailure(s *result.Summary) *result.Failure {
	if len(s.Failures) == 0 {
		return nil
	}
	severity := func(f result.Failure) int {
		switch {
		case showsLostSession(f, s):
			return min(1, f.Severity())
		case f.Reason == history.Refused && f.Severity() > 0:
			return math.MaxInt8 // whatever else failed with it, the process was gone
		default:
			return f.Severity()
		}
	}
	return new(slices.MaxFunc(s.Failures, func(a, b result.Failure) int { return severity(a) - severity(b) }))
}

// showsLostSession reports whether requests were turned away in a run that has found sessions lost.
func showsLostSession(f result.Failure, s *result.Summary) bool {
	isTurnedAway := f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden || f.Status/100 == 3
	return isTurnedAway && s.Sessions != nil && s.Sessions.Lost > 0
}
