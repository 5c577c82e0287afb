package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// A checker watches a history and judges one thing about it. Embed noChecks to
// write only some of the methods.
type checker interface {
	// request takes each request that was started, in order of due time.
	request(*request)
	// mark takes each mark as it arrives. Marks are in order of time within a
	// shard, and may be ahead of the requests.
	mark(*history.Mark)

	// implies returns the gates that apply unless written ones cover them.
	implies() []gate.Gate
	// measure returns a metric's value so far, if this checker measures it. It
	// is asked during the run, for --fail-fast, and again after judge.
	measure(gate.Subject) (m measurement, measured bool)
	// waitsFor says why the load should not end at this time, if it should not.
	// The history is whole up to that time.
	waitsFor(end time.Duration) wait
	// judge puts the checker's figures in the summary, and adds to the judgement.
	// It is called once, at the end.
	judge(*result.Summary, *judgement)
}

// recorder is a checker that also takes the record of each started request, in
// the order of arrival.
type recorder interface {
	record(*history.Record, *class) error
}

// noChecks is a checker that has nothing to say.
type noChecks struct{}

func (noChecks) request(*request)                         {}
func (noChecks) mark(*history.Mark)                       {}
func (noChecks) implies() []gate.Gate                     { return nil }
func (noChecks) measure(gate.Subject) (measurement, bool) { return measurement{}, false }
func (noChecks) waitsFor(time.Duration) wait              { return wait{} }
func (noChecks) judge(*result.Summary, *judgement)        {}
