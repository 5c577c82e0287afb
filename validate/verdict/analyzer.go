// Package verdict judges a run from its history: it counts outcomes, dates
// outages, stalls and version changes, weighs the evidence of hidden retries,
// and applies the gates. It uses no clock and no network, so a live run and a
// saved one are judged alike.
package verdict

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// schema is the version of the summary's JSON form.
const schema = 1

// Options connect an Analyzer to the world. All are optional.
type Options struct {
	// OpenLog opens one of Criteria.BackendLogs, after the history's end.
	OpenLog func(name string) (io.ReadCloser, error)
	// OnSecond receives a row for each class and each second in which any
	// request was due, in order of time. The last rows come during Summary.
	OnSecond func(result.Second) error
}

// Analyzer is a history.Sink that makes a Summary. Its memory is bounded, and
// its result does not depend on the order in which records arrive. It is safe
// for concurrent use.
type Analyzer struct {
	mu       sync.Mutex
	options  Options
	finished bool

	timeline  *timeline.Builder // nil until Start
	checkers  []check.Checker
	recorders []check.RecordChecker // those of the checkers that need whole records

	// These gather figures, and judge nothing.
	failures failureLog
	output   outputLog
	overview overview
	seconds  secondRows
}

// New returns an Analyzer. Close it when done.
func New(options Options) *Analyzer {
	return &Analyzer{options: options, failures: failureLog{groups: map[failureKey]*failureGroup{}}}
}

// Start implements history.Sink. It fails if Check does.
func (a *Analyzer) Start(start history.Start) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timeline != nil {
		return errors.New("the history has two starts")
	}
	var names []string
	for _, class := range start.Load.Classes {
		names = append(names, class.Name)
	}
	gates, err := parseGates(start.Criteria, names)
	if err != nil {
		return err
	}
	a.timeline = timeline.NewBuilder(start, gates, a.addRequest)
	a.seconds = secondRows{deliver: a.options.OnSecond, classes: &a.timeline.Classes}
	a.checkers = newCheckers(a.timeline.Timeline, a.options)
	for _, c := range a.checkers {
		if r, ok := c.(check.RecordChecker); ok {
			a.recorders = append(a.recorders, r)
		}
	}
	return nil
}

func (a *Analyzer) ready() error {
	switch {
	case a.timeline == nil:
		return errors.New("the history has no start")
	case a.finished:
		return errors.New("the history has been summed up already")
	}
	return nil
}

// Records implements history.Sink.
func (a *Analyzer) Records(records []history.Record) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ready(); err != nil {
		return err
	}
	for i := range records {
		if err := a.addRecord(&records[i]); err != nil {
			return err
		}
	}
	return a.seconds.takeError()
}

func (a *Analyzer) addRecord(record *history.Record) error {
	r, err := a.timeline.AddRecord(record)
	if err != nil {
		return err
	}
	a.failures.add(record, r)
	for _, c := range a.recorders {
		if record.Outcome != history.Unsent {
			err = errors.Join(err, c.AddRecord(record, r.Class))
		}
	}
	return err
}

// addRequest takes the next request in order of due time.
func (a *Analyzer) addRequest(r *timeline.Request) {
	a.overview.add(r)
	a.seconds.add(r)
	if r.Outcome != history.Unsent {
		for _, c := range a.checkers {
			c.AddRequest(r)
		}
	}
}

// Mark implements history.Sink.
func (a *Analyzer) Mark(mark history.Mark) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ready(); err != nil {
		return err
	}
	a.timeline.AddMark(&mark)
	a.output.add(&mark, a.timeline.Start)
	for _, c := range a.checkers {
		c.AddMark(&mark)
	}
	return nil
}

// End implements history.Sink.
func (a *Analyzer) End(end history.End) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timeline != nil {
		a.timeline.End = &end
	}
	return nil
}

// NeedsBaseline reports whether the run so far is too short to judge a deploy against.
func (a *Analyzer) NeedsBaseline(now time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ready() != nil {
		return false
	}
	a.timeline.KnownUntil(now)
	return slices.ContainsFunc(a.checkers, func(c check.Checker) bool {
		comparer, compares := c.(check.BaselineChecker)
		return compares && comparer.NeedsBaseline(now)
	})
}

// RollingUntil returns the last time, up to now, at which a rollout was under way, or zero: a cluster's that was going
// well, or an awaited deploy's long canary.
func (a *Analyzer) RollingUntil(now time.Duration) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ready() != nil {
		return 0
	}
	for _, c := range a.checkers {
		if follower, ok := c.(check.RolloutChecker); ok && follower.IsRolling() {
			return now
		}
	}
	return a.timeline.RollingUntil(now)
}

// ChangeEnd returns the time, up to now, since which the deploy has been over and no new version or instance has come.
func (a *Analyzer) ChangeEnd(now time.Duration) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ready() != nil {
		return 0
	}
	return a.timeline.ChangeEnd(now)
}

// Settled reports whether a run that follows its deploy can end now, which is a
// time on the run's clock. If it cannot, trouble says how the service is not at
// rest. It is empty if the run only needs more time.
func (a *Analyzer) Settled(now time.Duration) (settled bool, trouble string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ready() != nil {
		return false, ""
	}
	// The checkers know the history only up to the oldest request in flight, so
	// time that a request spends waiting never counts as quiet.
	known, overdue := a.timeline.KnownUntil(now)
	settled = !overdue
	for _, c := range a.checkers {
		if c.WaitsFor(known).Reason != nil {
			settled = false
		}
	}
	if settled {
		return true, ""
	}
	for _, c := range a.checkers {
		if w := c.WaitsFor(now); w.Trouble {
			return false, w.Reason.Text
		}
	}
	return false, ""
}

// Summary judges the history so far, which is cut short if it had no End. It
// can be called once. If OnSecond fails, the summary comes with that error.
func (a *Analyzer) Summary() (*result.Summary, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ready(); err != nil {
		return nil, err
	}
	a.finished = true
	s := &result.Summary{Schema: schema}
	if err := a.timeline.Finish(s); err != nil {
		return nil, err
	}
	a.seconds.flush()
	s.Overview = a.overview.until(time.Duration(s.Duration))
	a.conclude(s)
	return s, a.seconds.takeError()
}

// Close removes the temporary files.
func (a *Analyzer) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timeline == nil {
		return nil
	}
	err := a.timeline.Close()
	for _, c := range a.checkers {
		if closer, ok := c.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}
