package verdict

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/advice"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/traffic"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// conclude gathers the checkers' judgements and the gates into the verdict.
func (a *Analyzer) conclude(s *result.Summary) {
	var j check.Judgement
	for _, c := range a.checkers {
		c.Judge(s, &j)
	}
	var checks []check.Condition
	for _, g := range a.allGates() {
		checks = append(checks, a.apply(g))
	}
	checks = append(checks, j.Checks...)
	s.Metrics = a.measureAll()
	s.Story = story(s, j.Events)

	a.output.index()
	adviser := advice.Adviser{Summary: s, Steps: a.output.steps(), Command: a.timeline.Stack, Server: a.failures.server}
	adviser.OnStreams()
	a.failures.fill(s, a.timeline.Failures(), &a.output, adviser)
	a.output.fill(s)

	decide(s, checks, atLevel(j.Findings, result.LevelInconclusive))
	if s.Verdict == result.Pass {
		j.Findings = append(j.Findings, j.Suggestions...)
	}
	for i, f := range s.Findings {
		if f.Level == result.LevelFail {
			s.Findings[i].Evidence = evidenceOf(f, s)
		}
		s.Findings[i].Next = adviser.OnFinding(s.Findings[i])
	}
	s.Findings = adviser.WithClusterCauses(s.Findings)
	addRemarks(s, j.Findings)
	setHeadline(s)
}

// decide sets the verdict to the most severe result of the checks and of the missing evidence, and
// lists the reasons for it.
func decide(s *result.Summary, checks []check.Condition, missing []result.Finding) {
	// A run that sent nothing says so once, and not again for each implied gate.
	saidAlready := s.Counts.Started() == 0 && len(missing) > 0
	var failed, unknown []check.Condition
	s.Asserts = []result.Assert{}
	for _, c := range checks {
		s.Asserts = append(s.Asserts, result.Assert{
			Expr: c.Name, Value: c.Value, Result: c.Verdict, Implied: c.Implied, Detail: c.Finding.Text,
		})
		switch {
		case c.Verdict == result.Fail:
			failed = append(failed, c)
		case c.Verdict == result.Inconclusive && (!c.Implied || !saidAlready):
			unknown = append(unknown, c)
		}
	}
	s.Why = append([]string{}, slices.Concat(reasons(failed), texts(missing), reasons(unknown))...)
	s.Findings = append(failures(s, failed), missing...)
	for _, c := range unknown {
		s.Findings = timeline.AppendNew(s.Findings, c.Finding.At(result.LevelInconclusive))
	}
	switch {
	case len(failed) > 0:
		s.Verdict = result.Fail
	case len(s.Why) > 0:
		s.Verdict = result.Inconclusive
	default:
		s.Verdict = result.Pass
	}
	if s.Verdict == result.Fail && onlyIdleCloses(s) {
		s.Why = append(s.Why, idleCloses(s).Text)
	}
}

// failures returns a finding for each thing that failed, the most severe first. Failed requests are
// one finding, however many gates they broke. If they were only idle closes, they come last.
func failures(s *result.Summary, failed []check.Condition) []result.Finding {
	var first, rest, last []result.Finding
	hasCause := slices.ContainsFunc(failed, func(c check.Condition) bool { return !c.IsSymptom })
	for _, c := range failed {
		switch {
		case c.IsSymptom && hasCause:
		case c.Headline != nil:
			first = timeline.AppendNew(first, c.Headline.At(result.LevelFail))
		case !c.LimitsFailures || s.Counts.Errors() == 0:
			rest = timeline.AppendNew(rest, c.Finding.At(result.LevelFail))
		case showsLostSession(*mainFailure(s), s) && slices.ContainsFunc(failed, isAboutSessions):
		case onlyIdleCloses(s):
			last = []result.Finding{idleCloses(s).WithNext(mainAdvice(s)).At(result.LevelFail)}
		default:
			rest = timeline.AppendNew(rest, traffic.FailedRequests(s).WithNext(mainAdvice(s)).At(result.LevelFail))
		}
	}
	// The cluster and the responses may each have shown one thing.
	rest = slices.DeleteFunc(rest, func(f result.Finding) bool {
		return slices.ContainsFunc(first, func(other result.Finding) bool { return other.Kind == f.Kind })
	})
	return append([]result.Finding{}, slices.Concat(first, rest, last)...)
}

func isAboutSessions(c check.Condition) bool { return c.Finding.Kind == "sessions_lost" }

// onlyIdleCloses reports whether requests failed, and all of them on connections that had been
// closed before we wrote.
func onlyIdleCloses(s *result.Summary) bool {
	return s.AddedErrors() > 0 && !slices.ContainsFunc(s.Failures, func(f result.Failure) bool {
		return f.Outcome.Failed() && f.Count > f.Background && f.Cause != history.IdleClose
	})
}

func idleCloses(s *result.Summary) *result.Finding {
	return check.Findingf(result.KindIdleCloses, "%v failed only because the server had closed an idle connection; "+
		"browsers would have lost nothing, and --stale redial acts as they do",
		human.Plural(s.AddedErrors(), "request"))
}

func mainAdvice(s *result.Summary) string { return cmp.Or(mainFailure(s), &result.Failure{}).Advice }

// gapOrder ranks what a run may leave unchecked, the most valuable first. The empty kind stands for all that it lacks,
// which are particular to a run.
var gapOrder = []result.Kind{
	"change_unchecked", "", "stability_unchecked", "rollout_unchecked", "version_barely_seen",
	"new_connections_unchecked", "draining_unchecked", "restarts_unchecked", "speed_unchecked", "shape_not_compared",
	"features_unchecked", "reuse_unchecked", "simple_clients_unchecked",
}

func gapRank(kind result.Kind) int {
	if !slices.Contains(gapOrder, kind) {
		kind = ""
	}
	return slices.Index(gapOrder, kind)
}

// addRemarks adds the findings that do not change the verdict.
func addRemarks(s *result.Summary, findings []result.Finding) {
	warnings, unchecked := atLevel(findings, result.LevelWarning), atLevel(findings, result.LevelUnchecked)
	slices.SortStableFunc(unchecked, func(a, b result.Finding) int {
		return gapRank(a.Kind) - gapRank(b.Kind)
	})
	caveats, proved := atLevel(findings, result.LevelCaveat), atLevel(findings, result.LevelProved)
	hasCause := s.Rollout != nil && len(s.Rollout.Causes) > 0
	if hasCause || len(atLevel(s.Findings, result.LevelFail)) > 1 { // a longer baseline would not change the verdict
		warnings = slices.DeleteFunc(warnings, func(f result.Finding) bool {
			return f.Kind == result.KindBaselineTooShort
		})
	}
	s.Findings = append(s.Findings, warnings...)
	s.Scope = slices.Concat(unchecked, caveats, proved)
	s.Warnings, s.Caveats, s.Proved = texts(warnings), texts(caveats), texts(proved)
	s.NotChecked = []result.Unchecked{}
	for _, f := range unchecked {
		s.NotChecked = append(s.NotChecked, result.Unchecked{Kind: f.Kind, What: f.Text, Flag: f.Next})
	}
}

// setHeadline says in one sentence what happened, and what to do about it.
func setHeadline(s *result.Summary) {
	requests := human.Plural(s.Counts.Started(), "request")
	switch {
	case s.Verdict != result.Pass:
		main := &s.Findings[0]
		main.Next = cmp.Or(main.Next, mainAdvice(s))
		s.Headline, s.Next = main.Text, main.Next
	case s.Counts.Started() == 0:
		s.Headline = "every gate on the streams held"
	case s.AddedErrors() > 0:
		s.Headline = human.Sprintf("%v of %v failed, which the gates tolerate", s.Counts.Errors(), requests)
	case s.Find(result.KindRepaired) != nil:
		s.Headline = s.Find(result.KindRepaired).Text
	case s.Find(result.KindBackground) != nil:
		s.Headline = "no failure was added to the service's own: " + s.Find(result.KindBackground).Text
	case s.Start.Load.Against != "":
		s.Headline = "the target did no worse than the live service on " + requests
	case s.Counts.Errors() > 0:
		s.Headline = "the deploy added no failure to " + requests
	case s.Deploy != nil:
		s.Headline = "the deploy lost none of " + requests
	default:
		s.Headline = human.Sprintf("%v of %v succeeded", s.Counts.Started(), requests)
	}
}

func atLevel(findings []result.Finding, level result.Level) []result.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f result.Finding) bool { return f.Level != level })
}

// texts never returns nil.
func texts(findings []result.Finding) []string {
	texts := []string{}
	for _, f := range findings {
		texts = append(texts, f.Text)
	}
	return texts
}

func reasons(checks []check.Condition) (texts []string) {
	for _, c := range checks {
		texts = append(texts, c.Name+": "+c.Finding.Text)
	}
	return texts
}

// eventOrder puts causes before their effects, among the events of one instant. The kinds that it
// lacks rank as notes.
var eventOrder = []result.EventKind{
	result.EventDeploy, result.EventOutage, result.EventStall, result.EventRetry,
	result.EventVersion, result.EventInstance, result.EventNote, result.EventStability,
}

// story dates events by the wall clock, and puts them in order of time.
func story(s *result.Summary, events []result.Event) []result.Event {
	rank := func(kind result.EventKind) int {
		if !slices.Contains(eventOrder, kind) {
			kind = result.EventNote
		}
		return slices.Index(eventOrder, kind)
	}
	slices.SortStableFunc(events, func(a, b result.Event) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(rank(a.Kind), rank(b.Kind)))
	})
	for i := range events {
		events[i].Time = s.Time(events[i].At)
	}
	return append([]result.Event{}, events...)
}
