// Package timeline turns a history, whose records come in any order, into what every checker may
// know: the requests in order of due time, the deploy, which versions and instances answered, and
// each class's usual latency. It judges nothing.
package timeline

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Timeline is what every checker may know of the history so far. Checkers only read it, so none of them
// depends on another.
type Timeline struct {
	history.Start
	Gates []gate.Gate // those that were written

	// Classes and tally count requests as they arrive, so they are ahead of the checkers.
	Classes ClassTable
	Tally   tally
	// Scheduled and started are the due times of the requests that the checkers have been given.
	Scheduled, Started Occurrences
	classStarted       ByClass[Occurrences]
	WidestGap          time.Duration // between started requests
	OutOfPlace         int64         // requests that break the order of the schedule

	Versions  versionLog
	Instances instanceLog
	Baselines ByClass[LatencyBaseline]
	// Switches are the due times of the requests that showed another version or a new instance, or that
	// fell in a cluster's rollout.
	Switches Occurrences
	rollout  rolloutSpan
	failures failureLog

	Deploy   *result.Deploy // nil until the command has begun
	End      *history.End   // nil until the end, or if the history is cut short
	Stack    stack.Name     // what the command names
	FailFast bool           // --fail-fast ended the load
}

// HasDeploy reports whether a deploy command ran, or was to run.
func (t *Timeline) HasDeploy() bool { return t.Criteria.Deploy || t.Deploy != nil }

// DeployBegun reports whether the command had begun by a time. A mark may arrive after
// a record of the same instant, so the answer for that instant is "not yet".
func (t *Timeline) DeployBegun(at time.Duration) bool {
	return t.Deploy != nil && result.Millis(at) > t.Deploy.Start
}

// DeployEnded reports whether the command had ended before a time.
func (t *Timeline) DeployEnded(at time.Duration) bool {
	return t.Deploy != nil && t.Deploy.End != nil && result.Millis(at) > *t.Deploy.End
}

// LaterDeploy is the advice for a baseline that was too short, in a run that has a deploy.
func (t *Timeline) LaterDeploy() string {
	if t.Criteria.Awaited {
		return "the load more time before the deploy"
	}
	return "a later --deploy-at"
}

// undatedBaseline is the most of a run that serves as its baseline if nothing dates the deploy.
const undatedBaseline = 10 * time.Second

// BaselineEnd returns the time before which the service was as the deploy found it, in a run that has
// lasted until end. That is when the command began, or else when a new version or instance first
// answered. If nothing dates the deploy, the run's beginning stands in.
func (t *Timeline) BaselineEnd(end time.Duration) time.Duration {
	switch {
	case t.Deploy != nil:
		return time.Duration(t.Deploy.Start)
	case t.HasDeploy():
		return end
	case t.Switches.Count > 0:
		return t.Switches.First
	default:
		return min(undatedBaseline, end/3)
	}
}

// ChangeEnd returns the time from which the service was as the deploy left it: the command had ended,
// and no further version or instance came.
func (t *Timeline) ChangeEnd(end time.Duration) time.Duration {
	last := max(t.BaselineEnd(end), t.Switches.Last)
	switch {
	case t.Deploy == nil:
		return last
	case t.Deploy.End == nil:
		return end
	default:
		return min(end, max(last, time.Duration(*t.Deploy.End)))
	}
}

// EndedEarly reports whether the history stops before the run would have. Ask
// it only in Judge.
func (t *Timeline) EndedEarly() bool { return t.End == nil || t.End.Interrupted || t.FailFast }

// OnlyStreams reports whether the run was meant to schedule no request.
func (t *Timeline) OnlyStreams() bool { return len(t.Load.Streams) > 0 && len(t.Load.Classes) == 0 }

// PollIn returns the poll of the version that a mark holds, if it holds one. In a
// run with nothing else to go by, the opening of a stream serves as one.
func (t *Timeline) PollIn(m *history.Mark) (poll history.VersionPoll, ok bool) {
	switch event := m.Event.(type) {
	case *history.VersionPoll:
		return *event, true
	case *history.StreamOpened:
		poll = history.VersionPoll{Due: history.Micros(m.At), Version: event.Version, Instance: event.Instance}
		return poll, t.VersionFromStreams()
	default:
		return poll, false
	}
}

// VersionFromStreams reports whether only the opening of streams shows the version.
func (t *Timeline) VersionFromStreams() bool { return t.OnlyStreams() && t.Load.VersionURL == "" }

// OpensConnections reports whether the run opens new connections throughout.
func (t *Timeline) OpensConnections() bool { return t.Load.Conn != "" && t.Load.Conn != history.Reuse }

// ClassesUnsentSince names the declared classes with no request due from a time on. A
// shard that is judged alone may miss a class that the other shards sent.
func (t *Timeline) ClassesUnsentSince(at time.Duration) (names []string) {
	for _, declared := range t.Load.Classes {
		if !t.classStarted.Of(t.Classes.get(declared.Name)).Since(at) && t.Shard.Count <= 1 {
			names = append(names, declared.Name)
		}
	}
	return names
}

// HasGateOn reports whether a written gate names one of the metrics.
func (t *Timeline) HasGateOn(metrics ...gate.Metric) bool {
	return slices.ContainsFunc(t.Gates, func(g gate.Gate) bool { return slices.Contains(metrics, g.Metric) })
}

// MeasuresStalls reports whether a gate needs to know how long requests were held.
func (t *Timeline) MeasuresStalls() bool { return t.Criteria.JudgesDeploy() || t.HasGateOn(gate.Stall) }

// Slowest returns the longest latency so far.
func (t *Timeline) Slowest() (latency time.Duration) {
	for _, class := range t.Classes.All {
		latency = max(latency, class.Latency.Max())
	}
	return latency
}

// ClassesOf returns the classes that a gate's subject covers.
func (t *Timeline) ClassesOf(subject gate.Subject) []*Class {
	if subject.Class == "" {
		return t.Classes.All
	}
	if named := t.Classes.byName[subject.Class]; named != nil {
		return []*Class{named}
	}
	return nil
}

// CountsOf returns the counts of the classes that a gate's subject covers.
func (t *Timeline) CountsOf(subject gate.Subject) (counts result.Counts) {
	for _, class := range t.ClassesOf(subject) {
		counts.Merge(class.Counts)
	}
	return counts
}
