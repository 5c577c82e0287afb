package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// run is what every checker may know of the history so far. Checkers only read it, so none of them
// depends on another.
type run struct {
	history.Start
	gates []gate.Gate // those that were written

	// classes and tally count requests as they arrive, so they are ahead of the checkers.
	classes classTable
	tally   tally
	// scheduled and started are the due times of the requests that the checkers have been given.
	scheduled, started sightings
	lastStarted        byClass[sightings]
	widestGap          time.Duration // between started requests
	outOfPlace         int64         // requests that break the order of the schedule

	versions  versionLog
	instances instanceLog
	paces     byClass[pace]

	deploy   *result.Deploy // nil until the command has begun
	end      *history.End   // nil until the end, or if the history is cut short
	deployed stack.Name     // what the command names
	failFast bool           // --fail-fast ended the load
}

// hasDeploy reports whether a deploy command ran, or was to run.
func (t *run) hasDeploy() bool { return t.Criteria.Deploy || t.deploy != nil }

// deployBegun reports whether the command had begun by a time. A mark may arrive after
// a record of the same instant, so the answer for that instant is "not yet".
func (t *run) deployBegun(at time.Duration) bool {
	return t.deploy != nil && result.Millis(at) > t.deploy.Start
}

// deployEnded reports whether the command had ended before a time.
func (t *run) deployEnded(at time.Duration) bool {
	return t.deploy != nil && t.deploy.End != nil && result.Millis(at) > *t.deploy.End
}

// endedEarly reports whether the history stops before the run would have. Ask
// it only in judge.
func (t *run) endedEarly() bool { return t.end == nil || t.end.Interrupted || t.failFast }

// onlyStreams reports whether the run was meant to schedule no request.
func (t *run) onlyStreams() bool { return len(t.Load.Streams) > 0 && len(t.Load.Classes) == 0 }

// pollIn returns the poll of the version that a mark holds, if it holds one. In a
// run with nothing else to go by, the opening of a stream serves as one.
func (t *run) pollIn(m *history.Mark) (poll history.VersionPoll, ok bool) {
	switch event := m.Event.(type) {
	case *history.VersionPoll:
		return *event, true
	case *history.StreamOpened:
		poll = history.VersionPoll{Due: history.Micros(m.At), Version: event.Version, Instance: event.Instance}
		return poll, t.versionFromStreams()
	default:
		return poll, false
	}
}

// versionFromStreams reports whether only the opening of streams shows the version.
func (t *run) versionFromStreams() bool { return t.onlyStreams() && t.Load.VersionURL == "" }

// opensConnections reports whether the run opens new connections throughout.
func (t *run) opensConnections() bool { return t.Load.Conn != "" && t.Load.Conn != history.Reuse }

// classesUnsentSince names the declared classes with no request due from a time on. A
// shard that is judged alone may miss a class that the other shards sent.
func (t *run) classesUnsentSince(at time.Duration) (names []string) {
	for _, declared := range t.Load.Classes {
		if !t.lastStarted.of(t.classes.get(declared.Name)).since(at) && t.Shard.Count <= 1 {
			names = append(names, declared.Name)
		}
	}
	return names
}

// hasGateOn reports whether a written gate names one of the metrics.
func (t *run) hasGateOn(metrics ...gate.Metric) bool {
	return slices.ContainsFunc(t.gates, func(g gate.Gate) bool { return slices.Contains(metrics, g.Metric) })
}

// measuresStalls reports whether a gate needs to know how long requests were held.
func (t *run) measuresStalls() bool { return t.Criteria.JudgesDeploy() || t.hasGateOn(gate.Stall) }

// slowest returns the longest latency so far.
func (t *run) slowest() (latency time.Duration) {
	for _, class := range t.classes.all {
		latency = max(latency, class.Latency.Max())
	}
	return latency
}

// classesOf returns the classes that a gate's subject covers.
func (t *run) classesOf(subject gate.Subject) []*class {
	if subject.Class == "" {
		return t.classes.all
	}
	if named := t.classes.byName[subject.Class]; named != nil {
		return []*class{named}
	}
	return nil
}

// countsOf returns the counts of the classes that a gate's subject covers.
func (t *run) countsOf(subject gate.Subject) (counts result.Counts) {
	for _, class := range t.classesOf(subject) {
		counts.Merge(class.Counts)
	}
	return counts
}
