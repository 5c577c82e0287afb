// Package check says what a checker is, and what it can conclude.
package check

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// A Checker watches a history and judges one thing about it. Embed Base to
// write only some of the methods.
type Checker interface {
	// AddRequest takes each request that was started, in order of due time.
	AddRequest(*timeline.Request)
	// AddMark takes each mark as it arrives. Marks are in order of time within a
	// shard, and may be ahead of the requests.
	AddMark(*history.Mark)

	// ImpliedGates returns the gates that apply unless written ones cover them.
	ImpliedGates() []gate.Gate
	// Measure returns a metric's value so far, if this checker measures it. It
	// is asked during the run, for --fail-fast, and again after Judge.
	Measure(gate.Subject) (m Measurement, measured bool)
	// WaitsFor says why the load should not end at this time, if it should not.
	// The history is whole up to that time.
	WaitsFor(end time.Duration) Wait
	// Judge puts the checker's figures in the summary, and adds to the judgement.
	// It is called once, at the end.
	Judge(*result.Summary, *Judgement)
}

// RecordChecker is a checker that also takes the record of each started request, in
// the order of arrival.
type RecordChecker interface {
	AddRecord(*history.Record, *timeline.Class) error
}

// BaselineChecker is a checker that compares the time after the change with the time before.
type BaselineChecker interface {
	// NeedsBaseline reports whether a longer baseline would let it tell what it now could not.
	NeedsBaseline(now time.Duration) bool
}

// RolloutChecker is a checker that can tell that a deploy with no command is not over.
type RolloutChecker interface {
	IsRolling() bool
}

// Base is a checker that has nothing to say.
type Base struct{}

// AddRequest ignores the request.
func (Base) AddRequest(*timeline.Request) {}

// AddMark ignores the mark.
func (Base) AddMark(*history.Mark) {}

// ImpliedGates implies none.
func (Base) ImpliedGates() []gate.Gate { return nil }

// Measure measures nothing.
func (Base) Measure(gate.Subject) (Measurement, bool) { return Measurement{}, false }

// WaitsFor waits for nothing.
func (Base) WaitsFor(time.Duration) Wait { return Wait{} }

// Judge says nothing.
func (Base) Judge(*result.Summary, *Judgement) {}
