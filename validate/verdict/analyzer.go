// Package verdict judges a run from its history: it counts outcomes, dates
// outages, stalls and version changes, weighs the evidence of hidden retries,
// and applies the gates. It uses no clock and no network, so a live run and a
// saved one are judged alike.
package verdict

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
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

	run      run
	order    sequencer
	checkers []checker // nil until Start
	// recorders are the checkers that need every record's own text as it arrives.
	recorders []recorder
	timeline  timeline
	output    outputLog

	arrived  request // kept here so that no record costs an allocation
	previous request // the latest of the schedule, in order of due time
}

// recorder is a checker that also takes the record of each started request, in
// the order of arrival.
type recorder interface {
	record(*history.Record, *class) error
}

// New returns an Analyzer. Close it when done.
func New(options Options) *Analyzer {
	return &Analyzer{options: options, run: run{tally: newTally()}}
}

// Start implements history.Sink. It fails if Check does.
func (a *Analyzer) Start(start history.Start) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.checkers != nil {
		return errors.New("the history has two starts")
	}
	var names []string
	for _, class := range start.Load.Classes {
		names = append(names, class.Name)
	}
	if a.run.gates, err = parseGates(start.Criteria, names); err != nil {
		return err
	}
	a.run.Start = start
	a.run.tally.declare(start, a.run.gates)
	a.order = newSequencer(start, &a.run.tally.classes, a.follow)
	a.timeline = newTimeline(&a.run, a.options.OnSecond)
	a.checkers = newCheckers(&a.run, a.options)
	for _, c := range a.checkers {
		if r, ok := c.(recorder); ok {
			a.recorders = append(a.recorders, r)
		}
	}
	return nil
}

func (a *Analyzer) ready() error {
	switch {
	case a.checkers == nil:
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
		if err := a.record(&records[i]); err != nil {
			return err
		}
	}
	return a.timeline.seconds.takeError()
}

func (a *Analyzer) record(record *history.Record) error {
	if record.Outcome < history.OK || record.Outcome > history.Unsent {
		return errors.New("a record has no outcome")
	}
	a.run.tally.add(record, &a.arrived)
	if record.Outcome != history.Unsent {
		for _, r := range a.recorders {
			if err := r.record(record, a.arrived.class); err != nil {
				return err
			}
		}
	}
	return a.order.add(&a.arrived)
}

// follow passes on the next request in order of due time.
func (a *Analyzer) follow(r *request) {
	if a.previous.outcome != 0 && !r.canFollow(&a.previous, a.order.numbered) {
		a.run.outOfPlace++
	}
	r.due = max(r.due, a.run.scheduled.last)
	if r.step == 0 {
		a.previous = *r
	}
	a.run.scheduled.add(r.due)
	if r.outcome != history.Unsent {
		for _, c := range a.checkers {
			c.request(r)
		}
		a.run.noteStarted(r)
	}
	a.timeline.add(r)
}

// Mark implements history.Sink.
func (a *Analyzer) Mark(mark history.Mark) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ready(); err != nil {
		return err
	}
	a.run.noteMark(&mark)
	a.output.add(&mark, a.run.Start)
	for _, c := range a.checkers {
		c.mark(&mark)
	}
	return nil
}

// End implements history.Sink.
func (a *Analyzer) End(end history.End) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.run.end = &end
	return nil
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
	a.order.catchUp()
	known := a.run.scheduled.last
	if a.run.onlyStreams() {
		known = now // no request is scheduled, so none is awaited
	}
	settled = !a.overdue(now - known)
	for _, c := range a.checkers {
		if c.waitsFor(known).reason != nil {
			settled = false
		}
	}
	if settled {
		return true, ""
	}
	for _, c := range a.checkers {
		if w := c.waitsFor(now); w.trouble {
			return false, w.reason.Text
		}
	}
	return false, ""
}

// overdue reports whether a request has been awaited for longer than any took,
// so that it may still fail after the load has ended.
func (a *Analyzer) overdue(awaited time.Duration) bool {
	var slowest time.Duration
	for _, class := range a.run.tally.classes.all {
		slowest = max(slowest, class.latency.Max())
	}
	return awaited > 2*slowest+a.run.widestGap+time.Second && !a.order.journeyOpen(a.order.next)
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
	if err := a.order.drain(); err != nil {
		return nil, err
	}
	s := &result.Summary{Schema: schema, Start: a.run.Start, Deploy: a.run.deploy, Duration: result.Millis(a.run.scheduled.last)}
	if a.run.end != nil {
		s.Duration = max(s.Duration, result.Millis(a.run.end.At))
	}
	a.run.tally.fill(s)
	a.timeline.fill(s)
	a.conclude(s)
	return s, a.timeline.seconds.takeError()
}

// Close removes the temporary files.
func (a *Analyzer) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.order.sorter.Close()
	for _, c := range a.checkers {
		if closer, ok := c.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}
