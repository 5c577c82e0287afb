package verdict

import (
	"cmp"
	"errors"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// builder makes a timeline from a history. Only the analyzer has one.
type builder struct {
	*run
	order  sequencer
	phases phaseLog
	next   func(*request)

	arrived  request // kept here so that no record costs an allocation
	previous request // the latest of the schedule, in order of due time
	changed  bool    // the deploy has begun, or without a command, something has shown a change
}

// newBuilder returns a builder that passes each request to next, in order of due time, once the
// timeline has taken it. Close it when done.
func newBuilder(start history.Start, gates []gate.Gate, next func(*request)) *builder {
	t := &run{Start: start, gates: gates, classes: newClassTable(start, gates), tally: newTally(start)}
	t.versions, t.instances = newVersionLog(start), newInstanceLog(t)
	b := &builder{run: t, phases: phaseLog{run: t}, next: next}
	b.order = newSequencer(start, &t.classes, b.release)
	return b
}

// addRecord takes a record in any order. The request that it returns is valid until the next call.
func (b *builder) addRecord(record *history.Record) (*request, error) {
	if record.Outcome < history.OK || record.Outcome > history.Unsent {
		return nil, errors.New("a record has no outcome")
	}
	b.tally.add(record, b.classes.get(record.Class), &b.arrived)
	return &b.arrived, b.order.add(&b.arrived)
}

// release takes the next request in order of due time.
func (b *builder) release(r *request) {
	if b.previous.outcome != 0 && !r.canFollow(&b.previous, b.order.numbered) {
		b.outOfPlace++
	}
	r.due = max(r.due, b.scheduled.last)
	if r.step == 0 {
		b.previous = *r
	}
	b.scheduled.add(r.due)
	if r.outcome != history.Unsent {
		b.addStarted(r)
	}
	b.phases.add(r)
	b.next(r)
}

func (b *builder) addStarted(r *request) {
	if b.started.count > 0 {
		b.widestGap = max(b.widestGap, r.due-b.started.last)
	}
	b.started.add(r.due)
	b.lastStarted.of(r.class).add(r.due)

	newVersion := b.versions.addRequest(r)
	newInstance := r.instance != 0 && b.instances.add(r.instance, r.due, r.ended(), r.conn == history.NewConn)
	r.showsChange = r.outcome.Failed() || newVersion || newInstance
	b.changed = b.changed || b.deployBegun(r.due) || r.showsChange && !b.hasDeploy()
	if r.outcome == history.OK {
		b.addLatency(r)
	}
}

// addLatency sorts a successful request into before the change, or since.
func (b *builder) addLatency(r *request) {
	p := b.paces.of(r.class)
	if !r.warmup {
		p.finder.add(r)
	}
	switch {
	case !b.measuresStalls():
	case b.changed:
		p.addSince(r)
	case b.deployBegun(r.ended()):
		p.addSince(r)
		p.unfinished = max(p.unfinished, time.Duration(b.deploy.Start)-r.due-r.lag)
	case !r.warmup:
		p.addBefore(r)
	}
}

// addMark takes the next mark.
func (b *builder) addMark(m *history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		b.deploy = cmp.Or(b.deploy, &result.Deploy{Start: result.Millis(m.At)})
		b.deploy.Start = min(b.deploy.Start, result.Millis(m.At))
		b.deployed = cmp.Or(b.deployed, stack.In(m.Text))
	case history.DeployEnd:
		b.endDeploy(m)
	case history.FailFast:
		b.failFast = true
	}
	if poll, ok := b.pollIn(m); ok {
		b.versions.addPoll(poll, m.At)
		if poll.Instance != "" {
			b.instances.add(instanceHash(poll.Instance), time.Duration(poll.Due), m.At, true)
		}
	}
}

// endDeploy keeps the latest end and the first failure, since each shard of a merged run may have
// run the command.
func (b *builder) endDeploy(m *history.Mark) {
	b.deploy = cmp.Or(b.deploy, &result.Deploy{Start: result.Millis(m.At)})
	d := b.deploy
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

// knownUntil returns the time up to which the timeline is whole, which is that of the oldest request
// in flight. It also reports whether that request has been awaited for longer than any took, so that
// it may still fail after the load has ended.
func (b *builder) knownUntil(now time.Duration) (known time.Duration, overdue bool) {
	b.order.catchUp()
	if b.onlyStreams() {
		return now, false // no request is scheduled, so none is awaited
	}
	patience := 2*b.slowest() + b.widestGap + time.Second
	return b.scheduled.last, now-b.scheduled.last > patience && !b.order.journeyOpen(b.order.next)
}

// finish releases the requests that still wait, and puts the timeline's figures in the summary.
func (b *builder) finish(s *result.Summary) error {
	if err := b.order.drain(); err != nil {
		return err
	}
	s.Start, s.Deploy, s.Duration = b.Start, b.deploy, result.Millis(b.scheduled.last)
	if b.end != nil {
		s.Duration = max(s.Duration, result.Millis(b.end.At))
	}
	b.tally.fill(s, b.classes.listed())
	b.phases.fill(s)
	b.versions.fill(s)
	s.Restarts = b.instances.finish()
	return nil
}

// Close removes the temporary files.
func (b *builder) Close() error { return b.order.sorter.Close() }
