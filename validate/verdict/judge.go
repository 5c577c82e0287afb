package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
)

// judge applies every gate and gives the verdict.
func (a *Analyzer) judge(s *Summary) {
	gaps := a.gaps()
	s.Complete = len(gaps) == 0

	s.Asserts = []Assert{}
	for _, g := range slices.Concat(a.gates, a.impliedGates()) {
		s.Asserts = append(s.Asserts, a.apply(&g, s))
	}
	s.Asserts = append(s.Asserts, a.deployGates(s)...)

	var broken, unknown []string
	for _, assert := range s.Asserts {
		switch line := assert.Expr + ": " + assert.Detail; {
		case assert.Result == Fail:
			broken = append(broken, line)
		// An implied gate on a run that sent nothing has nothing to add.
		case assert.Result == Inconclusive && (!assert.Implied || s.Counts.Started() > 0):
			unknown = append(unknown, line)
		}
	}
	s.Why = slices.Concat(broken, gaps, a.unsent(s), unchecked(s), unknown)
	switch {
	case len(broken) > 0:
		s.Verdict = Fail
	case len(s.Why) > 0:
		s.Verdict = Inconclusive
	default:
		s.Verdict, s.Why = Pass, []string{}
	}
}

// endedEarly reports whether the history stops before the run would have.
func (a *Analyzer) endedEarly() bool {
	return a.end == nil || a.end.Interrupted || a.marks.failFast != nil
}

// gaps says why the history is not the whole of one run, if it is not.
func (a *Analyzer) gaps() []string {
	gaps := slices.Concat(a.marks.gaps, a.shardGaps())
	seen := a.tally.counts.Scheduled
	switch {
	case a.end == nil && len(gaps) == 0:
		gaps = append(gaps, "the history is cut short after "+human.Plural(seen, "request")+": the run's end is missing")
	case a.end == nil:
	case a.end.Interrupted:
		gaps = append(gaps, "the run was interrupted after "+Millis(a.end.At).String())
	case a.marks.failFast != nil:
		gaps = append(gaps, "--fail-fast ended the run after "+Millis(a.end.At).String())
	}
	if a.end != nil && a.end.Scheduled != seen {
		gaps = append(gaps, fmt.Sprintf("the run scheduled %s, but its history holds %s",
			human.Plural(a.end.Scheduled, "request"), human.Count(seen)))
	} else if n := a.course.disordered; n > 0 {
		gaps = append(gaps, "the history holds "+human.Plural(n, "request")+" twice or out of place")
	}
	return gaps
}

// shardGaps names the shards that have each fault.
func (a *Analyzer) shardGaps() (gaps []string) {
	byFault := map[string][]string{}
	for _, index := range slices.Sorted(maps.Keys(a.marks.shardFaults)) {
		fault := a.marks.shardFaults[index]
		byFault[fault] = append(byFault[fault], strconv.Itoa(index))
	}
	for _, fault := range slices.Sorted(maps.Keys(byFault)) {
		format := "shards %s of %d are %s"
		if len(byFault[fault]) == 1 {
			format = "shard %s of %d is %s"
		}
		gaps = append(gaps, fmt.Sprintf(format, abridge(byFault[fault], 10), a.start.Merged, fault))
	}
	return gaps
}

// unsent says which requests the target was never asked.
func (a *Analyzer) unsent(s *Summary) []string {
	unsent := s.Counts.Unsent
	if a.end != nil && a.end.Interrupted {
		unsent -= s.Reasons[validate.Interrupted]
	}
	switch {
	case unsent > 0:
		return []string{fmt.Sprintf("%s of %s went unsent, so the load was lighter than asked",
			human.Count(s.Counts.Unsent), human.Plural(s.Counts.Scheduled, "request"))}
	case s.Counts.Started() == 0 && s.Counts.Scheduled > 0:
		return []string{"no request was seen to its end"}
	case s.Counts.Started() == 0:
		return []string{"no request was sent"}
	}
	return nil
}

// unchecked says where a check that the user asked for could not be made. The id
// and the version are too large to check only when they were required.
func unchecked(s *Summary) (why []string) {
	for check := range (validate.CheckExpect | validate.CheckID | validate.CheckVersion).All() {
		if n := s.TooLarge[check]; n > 0 {
			what := "the required " + check.String()
			if check == validate.CheckExpect {
				what = "your expectations"
			}
			why = append(why, fmt.Sprintf("%s could not be checked in %s: the body was too large", what, human.Plural(n, "response")))
		}
	}
	return why
}
