package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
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
	// judge puts the checker's figures in the summary, and gives its judgement.
	// It is called once, at the end.
	judge(*result.Summary) judgement
}

// newCheckers returns the checkers that a run needs. A checker may rely on those
// before it: on what they note in a request, and on their figures in the summary.
func newCheckers(r *run, options Options) []checker {
	paces := &byClass[pace]{} // the stall checker keeps these, and two others consult them
	checkers := []checker{
		newWholeness(r),
		newRequestChecker(r),
		newDeployChecker(r),
		newOutageChecker(r, paces),
		newVersionChecker(r),
		newStabilityChecker(r, paces),
		newRetryChecker(r, options.OpenLog),
		newStallChecker(r, paces),
		newCacheChecker(r),
	}
	checkers = append(checkers, userCheckers(r)...)
	checkers = append(checkers, streamCheckers(r)...)
	return append(checkers, newReachChecker(r))
}

// judgement is all that a checker concludes. The zero value is a pass that
// says nothing.
type judgement struct {
	// checks are the checker's own conditions, which are listed after the gates.
	checks []check
	// missing is the evidence that a pass needs and the run lacks.
	missing []finding.Finding

	proved        []finding.Finding   // what the run showed to be so
	unchecked     []finding.Unchecked // what it did not look at
	furtherChecks []finding.Unchecked // likewise, but worth saying only of a pass
	caveats       []finding.Finding   // how finely it looked
	warnings      []finding.Finding
	story         []moment
}

// check is a named condition and how it went.
type check struct {
	name       string
	implied    bool // nobody asked for it
	result     result.Verdict
	found      finding.Finding
	value      *float64 // of a gate
	onFailures bool     // it is a gate that limits failed requests
	// headline, if the check fails, says what happened better than any gate can.
	headline finding.Finding
}

// moment is a line of the story.
type moment struct {
	at    time.Duration
	kind  result.EventKind
	found finding.Finding
	until time.Duration // zero for an instant
	harm  bool
}

func (j *judgement) tell(at time.Duration, kind result.EventKind, found finding.Finding) {
	j.story = append(j.story, moment{at: at, kind: kind, found: found})
}

// tellHarm is for something that harmed users. For an instant, until is zero.
func (j *judgement) tellHarm(at, until time.Duration, kind result.EventKind, found finding.Finding) {
	j.story = append(j.story, moment{at: at, kind: kind, found: found, until: until, harm: true})
}

func (j *judgement) warn(found finding.Finding) { j.warnings = append(j.warnings, found) }

func (j *judgement) skip(found finding.Unchecked) { j.unchecked = append(j.unchecked, found) }

func (j *judgement) lack(found finding.Finding) { j.missing = append(j.missing, found) }

// measurement is the value of a metric.
type measurement struct {
	value int64 // a count, or nanoseconds
	total int64 // what a percentage is taken of

	unknown finding.Finding // why there is no value, if there is none
	doubt   finding.Finding // why the value may be too low, if it may
	found   finding.Finding // replaces the sentence that the metric's row makes
	// headline, if its gate fails, says what happened better than failed requests do.
	headline finding.Finding
}

// wait is a reason for the load to go on. The zero value is no reason.
type wait struct {
	reason finding.Finding
	// trouble says that the service itself is not at rest, so that giving up
	// fails the run. Otherwise the run only lacks evidence.
	trouble bool
}

// noChecks is a checker that has nothing to say.
type noChecks struct{}

func (noChecks) request(*request)                         {}
func (noChecks) mark(*history.Mark)                       {}
func (noChecks) implies() []gate.Gate                     { return nil }
func (noChecks) measure(gate.Subject) (measurement, bool) { return measurement{}, false }
func (noChecks) waitsFor(time.Duration) wait              { return wait{} }
func (noChecks) judge(*result.Summary) judgement          { return judgement{} }
