package timeline

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/background"
)

// MaxFailures is how many failures a run can hold against its baseline.
const MaxFailures = 1 << 18

// Failure is a failed request of a run that has a baseline.
type Failure struct {
	background.Failure
	Outcome history.Outcome
	Took    time.Duration // as Request.ServerTime
	Ended   time.Duration
	early   bool // it had failed, or was long overdue, when the deploy command began
}

// Failures are a run's failed requests, told apart by its baseline.
type Failures struct {
	// Baseline holds the requests before the change, or the live service's. It is empty if nothing dates the change.
	Baseline background.Baseline
	// Added are the failures that the baseline does not explain, in order of due time.
	Added []Failure
	// Background counts the others, and Unlisted those past MaxFailures, which are neither.
	Background, Unlisted int64
	// MayBeBackground says that the baseline was too short to rule out that the added ones are the service's own.
	MayBeBackground bool
}

// Allows reports whether the service's own errors explain so many failures among other requests, such as logins.
func (f *Failures) Allows(failed, requests int64) bool {
	return len(f.Added) == 0 && f.Baseline.Recurring().Allows(failed, requests)
}

// IsAdded reports whether the request at a position is among the added failures.
func (f *Failures) IsAdded(position int64) bool {
	_, found := slices.BinarySearchFunc(f.Added, position, comparePosition)
	return found
}

// failureLog keeps the failures of a run that has a baseline, and counts the baseline's requests.
type failureLog struct {
	list     []Failure
	unlisted int64
	// unchanged counts the requests before the deploy command, or without one, before the first switch. Changing also
	// counts those up to the end of the change.
	unchanged, changing int64

	live        []background.Failure // those of Load.Against
	liveAnswers map[string]int64     // by class

	split    *Failures
	splitAt  [2]int // how many failures each side had when it was made
	splitDue time.Duration
}

// noteFailure takes every started request.
func (t *Timeline) noteFailure(r *Request) {
	l := &t.failures
	if t.HasDeploy() && !t.DeployBegun(r.Due) || !t.HasDeploy() && t.Switches.Count == 0 {
		l.unchanged++
	}
	if t.ChangeEnd(r.Due) >= r.Due {
		l.changing = t.Started.Count
	}
	switch {
	case !r.Outcome.Failed() || !t.HasBaseline():
	case len(l.list) == MaxFailures:
		l.unlisted++
	default:
		f := Failure{Outcome: r.Outcome, Took: r.ServerTime(), Ended: r.Ended()}
		f.Position, f.Due, f.Class, f.Kind = r.Position, r.Due, r.Class.Name, FailureKind(r.Reason, int(r.Status))
		inTroubleBy := r.Ended()
		if usual := t.Baselines.Of(r.Class); usual.Before.Count() >= EnoughBefore {
			inTroubleBy = min(inTroubleBy, r.Due+r.Lag+2*usual.SlowestBefore()+time.Second)
		}
		f.early = !t.DeployBegun(inTroubleBy)
		l.list = append(l.list, f)
	}
}

func (l *failureLog) addLive(a *history.BaselineAnswer) {
	if l.liveAnswers == nil {
		l.liveAnswers = map[string]int64{}
	}
	if a.Outcome == history.Unsent || l.liveAnswers[a.Class] == 0 && len(l.liveAnswers) > MaxClasses {
		return
	}
	l.liveAnswers[a.Class]++
	if a.Outcome.Failed() && len(l.live) < MaxFailures {
		kind := FailureKind(a.Reason, a.Status)
		l.live = append(l.live, background.Failure{
			Position: a.Seq, Due: time.Duration(a.Due), Class: a.Class, Kind: kind,
		})
	}
}

// SinceChange counts the requests since the change was over, and those of them that failed.
func (t *Timeline) SinceChange() (requests, failed int64) {
	l := &t.failures
	if t.Load.Against != "" {
		return t.Started.Count, int64(len(l.list)) + l.unlisted
	}
	before, _ := slices.BinarySearchFunc(l.list, l.changing, comparePosition)
	return t.Started.Count - l.changing, int64(len(l.list)-before) + l.unlisted
}

func comparePosition(f Failure, position int64) int { return cmp.Compare(f.Position, position) }

// Failures tells the failures so far apart. While the load goes on, it may leave out the latest 1% of them.
func (t *Timeline) Failures() *Failures {
	l := &t.failures
	now := [2]int{len(l.list) + int(l.unlisted), len(l.live)}
	isStale := 100*(now[0]+now[1]) > 101*(l.splitAt[0]+l.splitAt[1])
	if l.split == nil || isStale || t.Started.Last >= l.splitDue+time.Second {
		l.split, l.splitAt, l.splitDue = t.splitFailures(), now, t.Started.Last
	}
	return l.split
}

func (t *Timeline) splitFailures() *Failures {
	split := &Failures{Unlisted: t.failures.unlisted}
	var later []background.Failure
	var usual background.Baseline
	var change background.Change
	if t.Load.Against != "" {
		split.Baseline, usual = t.liveBaseline()
		later = t.failuresWhere(func(Failure) bool { return true })
	} else {
		split.Baseline, later = t.ownBaseline()
		usual = split.Baseline.Recurring()
		aSecond := t.Started.Count * int64(time.Second) / int64(max(t.Started.Last, time.Second))
		change = background.Change{From: int64(usual.Requests), To: t.failures.changing + aSecond}
		later = later[split.Baseline.Continuing(later):]
	}
	added := usual.Added(later, change)
	for _, f := range t.failures.list {
		if len(split.Added) < len(added) && added[len(split.Added)].Position == f.Position {
			split.Added = append(split.Added, f)
		}
	}
	split.Background = int64(len(t.failures.list) - len(added))
	split.MayBeBackground = usual.Requests > 0 && usual.CouldHide(added, change.From) &&
		slices.ContainsFunc(split.Added, func(f Failure) bool { return !isSwitchFailure(f, change) })
	return split
}

// isSwitchFailure reports whether a request lost its server during the change, which is what a careless deploy does.
func isSwitchFailure(f Failure, change background.Change) bool {
	lostServer := f.Outcome == history.Transport || f.Kind == FailureKind(history.Status, http.StatusBadGateway)
	return lostServer && f.Position <= change.To
}

func (t *Timeline) failuresWhere(wanted func(Failure) bool) (failures []background.Failure) {
	for _, f := range t.failures.list {
		if wanted(f) {
			failures = append(failures, f.Failure)
		}
	}
	return failures
}

// ownBaseline splits the failures at the start of the deploy command. Without one, a deploy may do harm well before
// its first switch, so only the first half of that time serves, and only if it failed steadily.
func (t *Timeline) ownBaseline() (b background.Baseline, later []background.Failure) {
	b.Requests, b.Length = float64(t.failures.unchanged), t.BaselineEnd(t.Started.Last)
	b.Shares = map[string]float64{}
	for _, class := range t.Classes.All {
		b.Shares[class.Name] = float64(t.classStarted.Of(class).Count) / float64(max(t.Started.Count, 1))
	}
	isEarly := func(f Failure) bool { return f.early }
	if !t.HasDeploy() {
		b.Requests, b.Length = b.Requests/2, b.Length/2
		isEarly = func(f Failure) bool { return float64(f.Position) < b.Requests }
	}
	b.Failures = t.failuresWhere(isEarly)
	isDown := float64(len(b.Failures)) >= b.Requests
	isDoubtful := !isDown && (!b.IsSteady() || len(b.Recurring().Failures) < len(b.Failures))
	if !t.HasDeploy() && (t.Switches.Count == 0 || isDoubtful) {
		b, isEarly = background.Baseline{}, func(Failure) bool { return false }
	}
	return b, t.failuresWhere(func(f Failure) bool { return !isEarly(f) })
}

// liveBaseline returns what the live service did, and the part of that which can explain the target's failures. A
// class that mostly fails there explains nothing: the URL or the path may be wrong.
func (t *Timeline) liveBaseline() (all, usual background.Baseline) {
	l := &t.failures
	slices.SortStableFunc(l.live, func(a, b background.Failure) int { return cmp.Compare(a.Position, b.Position) })
	failed := map[string]int64{}
	for _, f := range l.live {
		failed[f.Class]++
	}
	all = background.Baseline{Failures: l.live, Length: t.Started.Last}
	usual = background.Baseline{Length: t.Started.Last, Shares: map[string]float64{}}
	var ours float64 // the target's requests of the classes that serve
	for _, class := range t.Classes.All {
		answers := l.liveAnswers[class.Name]
		all.Requests += float64(answers)
		if 2*failed[class.Name] < answers {
			usual.Requests += float64(answers)
			usual.Shares[class.Name] = float64(t.classStarted.Of(class).Count) / float64(max(t.Started.Count, 1))
			ours += usual.Shares[class.Name]
		}
	}
	usual.Requests /= cmp.Or(ours, 1) // positions count the other classes too
	usual.Failures = slices.DeleteFunc(slices.Clone(l.live), func(f background.Failure) bool {
		return usual.Shares[f.Class] == 0
	})
	return all, usual
}

// Tolerates reports whether a written gate allows some failures like this one.
func (t *Timeline) Tolerates(class string, outcome history.Outcome) bool {
	return slices.ContainsFunc(t.Gates, func(g gate.Gate) bool { return g.Tolerates(class, outcome) })
}
