package timeline

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Builder makes a timeline from a history. Only the analyzer has one.
type Builder struct {
	*Timeline
	order  sequencer
	phases phaseLog
	next   func(*Request)

	arrived    Request  // kept here so that no record costs an allocation
	previous   Request  // the latest of the schedule, in order of due time
	usualKinds []string // of the failures before the deploy command
	changed    bool     // the deploy has begun, or without a command, something has shown a change
}

// NewBuilder returns a builder that passes each request to next, in order of due time, once the
// timeline has taken it. Close it when done.
func NewBuilder(start history.Start, gates []gate.Gate, next func(*Request)) *Builder {
	t := &Timeline{Start: start, Gates: gates, Classes: newClassTable(start, gates), Tally: newTally(start)}
	t.Versions, t.Instances = newVersionLog(start), newInstanceLog(t)
	b := &Builder{Timeline: t, phases: phaseLog{Timeline: t}, next: next}
	b.order = newSequencer(start, &t.Classes, b.release)
	return b
}

// AddRecord takes a record in any order. The request that it returns is valid until the next call.
func (b *Builder) AddRecord(record *history.Record) (*Request, error) {
	if record.Outcome < history.OK || record.Outcome > history.Unsent {
		return nil, errors.New("a record has no outcome")
	}
	b.Tally.add(record, b.Classes.get(record.Class), &b.arrived)
	return &b.arrived, b.order.add(&b.arrived)
}

// release takes the next request in order of due time.
func (b *Builder) release(r *Request) {
	if b.previous.Outcome != 0 && !r.canFollow(&b.previous, b.order.numbered) {
		b.OutOfPlace++
	}
	r.Due = max(r.Due, b.Scheduled.Last)
	if r.Step == 0 {
		b.previous = *r
	}
	b.Scheduled.Add(r.Due)
	if r.Outcome != history.Unsent {
		b.addStarted(r)
	}
	b.phases.add(r)
	b.next(r)
}

func (b *Builder) addStarted(r *Request) {
	if b.Started.Count > 0 {
		b.WidestGap = max(b.WidestGap, r.Due-b.Started.Last)
	}
	r.Position = b.Started.Count
	b.Started.Add(r.Due)
	b.classStarted.Of(r.Class).Add(r.Due)

	newVersion := b.Versions.addRequest(r)
	newInstance := r.Instance != 0 && b.Instances.add(r.Instance, r.Due, r.Ended(), r.Conn == history.NewConn)
	rolling := b.rollout.covers(r.Due)
	if newVersion || newInstance || rolling {
		b.Switches.Add(r.Due)
	}
	b.noteFailure(r)
	r.ShowsChange = r.Outcome.Failed() && b.isNewKind(r) || newVersion || newInstance || rolling
	b.changed = b.changed || b.DeployBegun(r.Due) || r.ShowsChange && !b.HasDeploy()
	if r.Outcome == history.OK {
		b.addLatency(r)
	}
}

// isNewKind reports whether the service had not failed in this way before the deploy command.
func (b *Builder) isNewKind(r *Request) bool {
	if !b.HasDeploy() {
		return true
	}
	kind := FailureKind(r.Reason, int(r.Status))
	if !b.DeployBegun(r.Ended()) {
		b.usualKinds = AppendNew(b.usualKinds, kind)
	}
	return !slices.Contains(b.usualKinds, kind)
}

// addLatency sorts a successful request into before the change, or since.
func (b *Builder) addLatency(r *Request) {
	p := b.Baselines.Of(r.Class)
	if !r.Warmup {
		p.Stalls.add(r)
	}
	switch {
	case !b.MeasuresStalls():
	case b.changed:
		p.addSince(r)
	case b.DeployBegun(r.Ended()):
		p.addSince(r)
		p.unfinished = max(p.unfinished, time.Duration(b.Deploy.Start)-r.Due-r.Lag)
	case !r.Warmup:
		p.addBefore(r)
	}
}

// AddMark takes the next mark.
func (b *Builder) AddMark(m *history.Mark) {
	switch m.Kind {
	case history.DeployStart:
		b.Deploy = cmp.Or(b.Deploy, &result.Deploy{Start: result.Millis(m.At)})
		b.Deploy.Start = min(b.Deploy.Start, result.Millis(m.At))
		b.Stack = cmp.Or(b.Stack, stack.In(m.Text))
	case history.DeployEnd:
		b.endDeploy(m)
	case history.FailFast:
		b.FailFast = true
	}
	if n, ok := m.Event.(*history.DeployNoticed); ok && b.Deploy == nil {
		seen := result.Millis(max(m.At, time.Duration(n.Seen)))
		b.Deploy = &result.Deploy{Start: result.Millis(m.At), End: &seen, Noticed: &result.Noticed{Sign: n.Sign}}
	}
	if rollout, ok := m.Event.(*history.Rollout); ok {
		b.rollout.add(rollout, m.At)
	}
	if answer, ok := m.Event.(*history.BaselineAnswer); ok {
		b.failures.addLive(answer)
	}
	if poll, ok := b.PollIn(m); ok {
		b.Versions.addPoll(poll, m.At)
		if poll.Instance != "" {
			b.Instances.add(InstanceHash(poll.Instance), time.Duration(poll.Due), m.At, true)
		}
	}
}

// endDeploy keeps the latest end and the first failure, since each shard of a merged run may have
// run the command.
func (b *Builder) endDeploy(m *history.Mark) {
	b.Deploy = cmp.Or(b.Deploy, &result.Deploy{Start: result.Millis(m.At)})
	d := b.Deploy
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

// KnownUntil returns the time up to which the timeline is whole, which is that of the oldest request
// in flight. It also reports whether that request has been awaited for longer than any took, so that
// it may still fail after the load has ended.
func (b *Builder) KnownUntil(now time.Duration) (known time.Duration, overdue bool) {
	b.order.catchUp()
	if b.OnlyStreams() {
		return now, false // no request is scheduled, so none is awaited
	}
	patience := 2*b.Slowest() + b.WidestGap + time.Second
	return b.Scheduled.Last, now-b.Scheduled.Last > patience && !b.order.journeyOpen(b.order.next)
}

// Finish releases the requests that still wait, and puts the timeline's figures in the summary.
func (b *Builder) Finish(s *result.Summary) error {
	if err := b.order.drain(); err != nil {
		return err
	}
	b.failures.split = nil // so that the last word is on all of them
	s.Start, s.Deploy, s.Duration = b.Start, b.Deploy, result.Millis(b.Scheduled.Last)
	if b.End != nil {
		s.Duration = max(s.Duration, result.Millis(b.End.At))
	}
	b.Tally.fill(s, b.Classes.Listed())
	b.phases.fill(s)
	b.Versions.fill(s)
	s.Restarts = b.Instances.finish()
	return nil
}

// Close removes the temporary files.
func (b *Builder) Close() error { return b.order.sorter.Close() }
