package verdict

import (
	"cmp"
	"fmt"
	"time"
)

// deployGates judges the deploy command, the version and the stability, where
// the criteria ask for them.
func (a *Analyzer) deployGates(s *Summary) (asserts []Assert) {
	criteria := a.start.Criteria
	if criteria.Deploy || s.Deploy != nil {
		result, detail := judgeDeploy(s)
		asserts = append(asserts, Assert{Expr: "deploy", Result: result, Implied: true, Detail: detail})
	}
	if criteria.ExpectVersion != "" {
		result, detail := a.judgeVersion(s)
		asserts = append(asserts, Assert{Expr: "expect-version " + criteria.ExpectVersion, Result: result, Detail: detail})
	}
	if criteria.StableFor > 0 || a.marks.gaveUp != nil {
		stability, result, detail := a.judgeStability(s)
		s.Stability = &stability
		asserts = append(asserts, Assert{
			Expr: "stable-for " + criteria.StableFor.String(), Result: result, Implied: criteria.StableImplied, Detail: detail,
		})
	}
	return asserts
}

func judgeDeploy(s *Summary) (Result, string) {
	switch d := s.Deploy; {
	case d == nil:
		return Inconclusive, "the command never began"
	case d.End == nil:
		return Inconclusive, "the command did not finish"
	case d.TimedOut:
		return Inconclusive, "the command timed out, and was ended after " + (*d.End - d.Start).String()
	case d.ExitCode == nil:
		return Inconclusive, "the command was killed, or could not be started"
	case *d.ExitCode != 0:
		return Inconclusive, fmt.Sprintf("the command exited with status %d", *d.ExitCode)
	case *d.End > s.Duration:
		return Inconclusive, "the load ended " + (*d.End - s.Duration).String() + " before the command did"
	default:
		return Pass, "the command succeeded in " + (*d.End - d.Start).String()
	}
}

func (a *Analyzer) judgeVersion(s *Summary) (Result, string) {
	v, window := &a.course.versions, cmp.Or(a.start.Criteria.StableFor, time.Second)
	from := time.Duration(s.Duration) - window
	switch {
	case a.endedEarly():
		return Inconclusive, "the run ended too early to tell"
	case v.other.since(from) && v.expected.count == 0:
		return Fail, fmt.Sprintf("%s never answered; %s did to the end", v.expect, v.lastOther)
	case v.other.since(from):
		return Fail, fmt.Sprintf("%s still answered %s before the end", v.lastOther, s.Duration-Millis(v.other.last))
	case v.responses == 0:
		return Inconclusive, "no response named a version; see --version-header"
	case !v.expected.since(from):
		return Inconclusive, "no response named a version in the last " + Millis(window).String()
	case (a.start.Criteria.Deploy || s.Deploy != nil) && a.beganOnExpected(s.Deploy):
		return Inconclusive, v.expect + " answered before the deploy too, so this shows nothing"
	default:
		return Pass, fmt.Sprintf("only %s answered in the last %s", v.expect, Millis(window))
	}
}

// beganOnExpected reports whether the expected version alone was there before
// the deploy. One that begins at once is held to the run's first second.
func (a *Analyzer) beganOnExpected(deploy *Deploy) bool {
	v, before := &a.course.versions, a.course.started.first
	if deploy != nil {
		before = max(before, time.Duration(deploy.Start))
	}
	if v.other.count > 0 && v.other.first < max(before, time.Second) {
		return false
	}
	// The old version may be one that does not say which it is.
	first := a.course.firstOKVersion
	return v.expected.first <= before && (first == nil || *first != "")
}

func (a *Analyzer) judgeStability(s *Summary) (Stability, Result, string) {
	c, window := &a.course, a.start.Criteria.StableFor
	from, last := time.Duration(s.Duration)-window, "in the last "+Millis(window).String()
	var unrest string
	failed := c.outages.count > 0 && c.outages.lastFailure >= from
	switch restarted := c.instances.restarts.since(from); {
	case restarted && (!failed || c.instances.restarts.last >= c.outages.lastFailure):
		unrest = fmt.Sprintf("a new instance appeared %s before the end", s.Duration-Millis(c.instances.restarts.last))
	case failed:
		unrest = fmt.Sprintf("a request failed %s before the end", s.Duration-Millis(c.outages.lastFailure))
	}
	// The clock of a CSV may have been running before its first request.
	var begin time.Duration
	if a.start.Time.IsZero() {
		begin = c.points.first
	}
	switch {
	case a.marks.gaveUp != nil:
		return Unstable, Fail, "it never settled" + prefixed(": ", cmp.Or(unrest, a.marks.gaveUp.Text))
	case a.endedEarly():
		return Unverified, Inconclusive, "the run ended too early to tell"
	case unrest != "":
		return Unstable, Fail, unrest
	case from < begin:
		return Unverified, Inconclusive, fmt.Sprintf("the run lasted only %s", s.Duration-Millis(begin))
	case !c.started.since(from):
		return Unverified, Inconclusive, "no request was sent " + last
	case c.instances.seen.since(from):
		return Stable, Pass, "no error and no new instance " + last
	case a.start.Criteria.StableImplied:
		return Unverified, Pass, "no error " + last + "; restarts could not be seen"
	default:
		return Unverified, Inconclusive, "no instance ids, so restarts cannot be seen; see --instance-header"
	}
}

// prefixed puts prefix before text, unless there is none.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
