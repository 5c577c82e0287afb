package verdict

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// conclude gathers the checkers' judgements and the gates into the verdict.
func (a *Analyzer) conclude(s *result.Summary) {
	var all judgement
	for _, c := range a.checkers {
		all.merge(c.judge(s))
	}
	s.Metrics = a.measureAll()

	s.Asserts = []result.Assert{}
	var gates []check
	for _, g := range a.allGates() {
		gates = append(gates, a.apply(g))
	}
	all.checks = append(gates, all.checks...)
	for _, c := range all.checks {
		assert := result.Assert{Expr: c.name, Value: c.value, Result: c.result, Implied: c.implied, Detail: c.found.String()}
		s.Asserts = append(s.Asserts, assert)
	}
	decide(s, all.missing)

	s.Proved = sentences(all.proved)
	if s.Verdict == result.Pass {
		all.unchecked = append(all.unchecked, all.furtherChecks...)
	}
	s.NotChecked = []result.Unchecked{}
	for _, skipped := range all.unchecked {
		s.NotChecked = appendNew(s.NotChecked, result.Unchecked{What: skipped.String(), Flag: skipped.Flag()})
	}
	s.Warnings = sentences(all.warnings)
	s.Caveats = sentences(all.caveats)
	s.Story = story(s, all.story)

	a.output.index()
	deployed := cmp.Or(a.run.deployed, stack.In(a.run.tally.failures.server))
	a.run.tally.failures.fill(s, &a.output, deployed)
	a.output.fill(s)
	main := a.run.headline(s, all)
	s.Headline = main.String()
	if actionable, ok := main.(finding.Actionable); ok {
		s.Next = actionable.Next()
	}
	if _, isStall := main.(finding.Held); isStall {
		s.Next = stack.WithRecipe(s.Next, deployed)
	}
	if s.Verdict == result.Fail && onlyIdleCloses(s) {
		s.Why = append(s.Why, finding.OnlyIdleCloses{Requests: s.Counts.Errors()}.String())
	}
}

func (j *judgement) merge(other judgement) {
	j.checks = append(j.checks, other.checks...)
	j.missing = append(j.missing, other.missing...)
	j.proved = append(j.proved, other.proved...)
	j.unchecked = append(j.unchecked, other.unchecked...)
	j.furtherChecks = append(j.furtherChecks, other.furtherChecks...)
	j.caveats = append(j.caveats, other.caveats...)
	j.warnings = append(j.warnings, other.warnings...)
	j.story = append(j.story, other.story...)
}

// decide gives the gravest result of the asserts and of the missing evidence.
func decide(s *result.Summary, missing []finding.Finding) {
	var broken, unknown []string
	// A run that sent nothing says so once, and not again for each implied gate.
	saidAlready := s.Counts.Started() == 0 && len(missing) > 0
	for _, assert := range s.Asserts {
		line := assert.Expr + ": " + assert.Detail
		switch {
		case assert.Result == result.Pass:
		case assert.Result == result.Fail:
			broken = append(broken, line)
		case !assert.Implied || !saidAlready:
			unknown = append(unknown, line)
		}
	}
	s.Why = slices.Concat(broken, sentences(missing), unknown)
	switch {
	case len(broken) > 0:
		s.Verdict = result.Fail
	case len(s.Why) > 0:
		s.Verdict = result.Inconclusive
	default:
		s.Verdict, s.Why = result.Pass, []string{}
	}
}

// sentences words each finding once. The result is never nil.
func sentences(findings []finding.Finding) []string {
	texts := []string{}
	for _, found := range findings {
		texts = appendNew(texts, found.String())
	}
	return texts
}

// story puts moments in order of time. At one instant, causes come before their
// effects.
func story(s *result.Summary, moments []moment) []result.Event {
	order := []result.EventKind{result.EventDeploy, result.EventOutage, result.EventStall, result.EventRetry, result.EventVersion, result.EventInstance, result.EventNote,
		result.EventStability}
	rank := func(kind result.EventKind) int {
		if !slices.Contains(order, kind) {
			kind = result.EventNote
		}
		return slices.Index(order, kind)
	}
	slices.SortStableFunc(moments, func(a, b moment) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(rank(a.kind), rank(b.kind)))
	})
	events := []result.Event{}
	for _, m := range moments {
		events = append(events, result.Event{
			At: result.Millis(m.at), Time: s.Time(result.Millis(m.at)), End: result.Millis(m.until),
			Kind: m.kind, Text: m.found.String(), Harm: m.harm,
		})
	}
	return events
}
