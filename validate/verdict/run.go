package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// run is what every checker may know of the history so far. Checkers only read it.
type run struct {
	history.Start
	gates []gate.Gate // those that were written

	// tally counts requests as they arrive, so it is ahead of the checkers.
	tally tally
	// scheduled and started are the due times of the requests that the checkers
	// have been given.
	scheduled, started sightings
	lastStarted        byClass[sightings]
	widestGap          time.Duration // between started requests
	outOfPlace         int64         // requests that break the order of the schedule

	deploy   *result.Deploy // nil until the command has begun
	end      *history.End   // nil until the end, or if the history is cut short
	deployed stack.Name     // what the command names
	failFast bool           // --fail-fast ended the load
}

// noteStarted follows the checkers, for each request that they were given.
func (r *run) noteStarted(started *request) {
	if r.started.count > 0 {
		r.widestGap = max(r.widestGap, started.due-r.started.last)
	}
	r.started.add(started.due)
	r.lastStarted.of(started.class).add(started.due)
}

func (r *run) noteMark(m *history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		if r.deploy == nil {
			r.deploy = &result.Deploy{Start: result.Millis(m.At)}
		}
		r.deployed = cmp.Or(r.deployed, stack.In(m.Text))
		r.deploy.Start = min(r.deploy.Start, result.Millis(m.At))
	case history.DeployEnd:
		r.endDeploy(m)
	case history.FailFast:
		r.failFast = true
	}
}

// endDeploy keeps the latest end and the first failure, since each shard of a
// merged run may have run the command.
func (r *run) endDeploy(m *history.Mark) {
	if r.deploy == nil {
		r.deploy = &result.Deploy{Start: result.Millis(m.At)}
	}
	d := r.deploy
	if d.End == nil || d.Succeeded() {
		d.TimedOut, d.Output = m.TimedOut, m.Text
		d.ExitCode = nil
		if m.ExitCode >= 0 {
			d.ExitCode = new(m.ExitCode)
		}
	}
	if d.End == nil || result.Millis(m.At) > *d.End {
		d.End = new(result.Millis(m.At))
	}
}

// hasDeploy reports whether a deploy command ran, or was to run.
func (r *run) hasDeploy() bool { return r.Criteria.Deploy || r.deploy != nil }

// deployBegun reports whether the command had begun by t. A mark may arrive after
// a record of the same instant, so the answer for that instant is "not yet".
func (r *run) deployBegun(t time.Duration) bool {
	return r.deploy != nil && result.Millis(t) > r.deploy.Start
}

// deployEnded reports whether the command had ended before t.
func (r *run) deployEnded(t time.Duration) bool {
	return r.deploy != nil && r.deploy.End != nil && result.Millis(t) > *r.deploy.End
}

// endedEarly reports whether the history stops before the run would have. Ask
// it only in judge.
func (r *run) endedEarly() bool { return r.end == nil || r.end.Interrupted || r.failFast }

// onlyStreams reports whether the run was meant to schedule no request.
func (r *run) onlyStreams() bool { return len(r.Load.Streams) > 0 && len(r.Load.Classes) == 0 }

// pollIn returns the poll of the version that a mark holds, if it holds one. In a
// run with nothing else to go by, the opening of a stream serves as one.
func (r *run) pollIn(m *history.Mark) (poll history.VersionPoll, ok bool) {
	switch event := m.Event.(type) {
	case *history.VersionPoll:
		return *event, true
	case *history.StreamOpened:
		poll = history.VersionPoll{Due: history.Micros(m.At), Version: event.Version, Instance: event.Instance}
		return poll, r.sightedByStreams()
	default:
		return poll, false
	}
}

// sightedByStreams reports whether only the opening of streams shows the version.
func (r *run) sightedByStreams() bool { return r.onlyStreams() && r.Load.VersionURL == "" }

// opensConnections reports whether the run opens new connections throughout.
func (r *run) opensConnections() bool { return r.Load.Conn != "" && r.Load.Conn != history.Reuse }

// classesUnsentSince names the declared classes with no request due from t on. A
// shard that is judged alone may miss a class that the other shards sent.
func (r *run) classesUnsentSince(t time.Duration) (names []string) {
	for _, declared := range r.Load.Classes {
		if !r.lastStarted.of(r.tally.classes.get(declared.Name)).since(t) && r.Shard.Count <= 1 {
			names = append(names, declared.Name)
		}
	}
	return names
}

func (r *run) hasGateOn(metrics ...gate.Metric) bool {
	return slices.ContainsFunc(r.gates, func(g gate.Gate) bool { return slices.Contains(metrics, g.Metric) })
}

// classesOf returns the classes that a gate's subject covers.
func (r *run) classesOf(subject gate.Subject) []*class {
	if subject.Class == "" {
		return r.tally.classes.all
	}
	if named := r.tally.classes.byName[subject.Class]; named != nil {
		return []*class{named}
	}
	return nil
}

// countsOf returns the counts of the classes that a gate's subject covers.
func (r *run) countsOf(subject gate.Subject) (counts result.Counts) {
	for _, class := range r.classesOf(subject) {
		counts.Merge(class.counts)
	}
	return counts
}

// sightings are how often something was seen, and when first and last.
type sightings struct {
	count       int64
	first, last time.Duration
}

func (s *sightings) add(at time.Duration) {
	if s.count == 0 {
		s.first = at
	}
	s.count++
	s.last = max(s.last, at)
}

// since reports whether it was seen at or after t.
func (s sightings) since(t time.Duration) bool { return s.count > 0 && s.last >= t }
