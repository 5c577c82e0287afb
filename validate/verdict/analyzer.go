// Package verdict judges a run from its history: it counts outcomes, dates
// outages, stalls and version changes, weighs the evidence of hidden retries,
// and applies the gates. It uses no clock and no network, so a live run and a
// saved one are judged alike.
package verdict

import (
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// schema is the version of the summary's JSON form.
const schema = 1

// Options connect an Analyzer to the world. All are optional.
type Options struct {
	// OpenLog opens one of Criteria.BackendLogs, after the history's end.
	OpenLog func(name string) (io.ReadCloser, error)
	// OnSecond receives a row for each class and each second in which any
	// request was due, in order of time. The last rows come during Summary.
	OnSecond func(Second) error
}

// Analyzer is a history.Sink that makes a Summary. Its memory is bounded, and
// its result does not depend on the order in which records arrive. It is not
// safe for concurrent use.
type Analyzer struct {
	start    history.Start
	end      *history.End
	finished bool
	gates    []gate

	tally   tally
	marks   markLog
	order   sequencer
	course  course
	retries retryEvidence
	point   point // kept here so that no record costs an allocation
}

// New returns an Analyzer. Close it when done.
func New(options Options) *Analyzer {
	return &Analyzer{
		tally:   newTally(),
		marks:   markLog{shardFaults: map[int]string{}},
		course:  newCourse(options.OnSecond),
		retries: retryEvidence{openLog: options.OpenLog},
	}
}

// Start implements history.Sink. It fails if Check does.
func (a *Analyzer) Start(start history.Start) (err error) {
	if a.order.release != nil {
		return errors.New("the history has two starts")
	}
	var names []string
	for _, class := range start.Load.Classes {
		names = append(names, class.Name)
	}
	if a.gates, err = parseGates(start.Criteria, names); err != nil {
		return err
	}
	// However many classes there are, those that gates name are kept apart.
	for _, g := range a.gates {
		if g.class != "" {
			a.tally.classes.get(g.class)
		}
	}
	for _, name := range names {
		a.tally.classes.get(name).listed = true
	}
	a.start, a.order = start, newSequencer(start, a.follow)
	a.tally.merged = int64(start.Merged)
	a.course.versions.expect = start.Criteria.ExpectVersion
	return nil
}

func (a *Analyzer) ready() error {
	switch {
	case a.order.release == nil:
		return errors.New("the history has no start")
	case a.finished:
		return errors.New("the history has been summed up already")
	}
	return nil
}

// Records implements history.Sink.
func (a *Analyzer) Records(records []history.Record) error {
	if err := a.ready(); err != nil {
		return err
	}
	matchLogs := len(a.start.Criteria.BackendLogs) > 0
	for i := range records {
		r := &records[i]
		if r.Outcome < validate.OK || r.Outcome > validate.Unsent {
			return errors.New("a record has no outcome")
		}
		a.tally.add(r, &a.point)
		if matchLogs && r.Outcome != validate.Unsent {
			if err := a.retries.executions.Add(r.ID, int(a.point.class), r.Outcome == validate.OK); err != nil {
				return err
			}
		}
		if err := a.order.add(&a.point); err != nil {
			return err
		}
	}
	return a.course.seconds.takeError()
}

// Mark implements history.Sink.
func (a *Analyzer) Mark(mark history.Mark) error {
	a.marks.add(mark)
	return nil
}

// End implements history.Sink.
func (a *Analyzer) End(end history.End) error {
	a.end = &end
	return nil
}

// Summary judges the history so far, which is cut short if it had no End. It
// can be called once. If OnSecond fails, the summary comes with that error.
func (a *Analyzer) Summary() (*Summary, error) {
	if err := a.ready(); err != nil {
		return nil, err
	}
	a.finished = true
	if err := a.order.drain(); err != nil {
		return nil, err
	}
	a.course.seconds.flush(&a.tally.classes)

	s := &Summary{Schema: schema, Start: a.start, Deploy: a.marks.deploy, Duration: Millis(a.course.points.last)}
	if a.end != nil {
		s.Duration = max(s.Duration, Millis(a.end.At))
	}
	a.tally.fill(s)
	s.Shards = a.shardRows()
	slowdowns := a.course.finish(s, a.tally.classes.listed())
	a.retries.finish(s, &a.tally)
	a.judge(s)
	for i := range s.Failures {
		s.Failures[i].Advice = advise(&s.Failures[i], s)
	}
	s.Story, s.Warnings, s.Caveats = a.story(s, slowdowns), a.warnings(s), a.caveats(s)
	return s, a.course.seconds.takeError()
}

func (a *Analyzer) shardRows() (rows []Shard) {
	for index := range a.marks.shardFaults {
		a.tally.shard(index)
	}
	for index := range a.start.Merged {
		a.tally.shard(index)
	}
	for _, index := range slices.Sorted(maps.Keys(a.tally.shards)) {
		shard := a.tally.shards[index]
		rows = append(rows, Shard{index, shard.figures(), percentiles(&shard.lag), a.marks.shardFaults[index]})
	}
	return rows
}

// Close removes the temporary files.
func (a *Analyzer) Close() error {
	return errors.Join(a.order.sorter.Close(), a.retries.executions.Close())
}
