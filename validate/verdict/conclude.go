package verdict

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/internal/report/finding"
)

// conclude gathers the checkers' judgements and the gates into the verdict.
func (a *Analyzer) conclude(s *Summary) {
	var all judgement
	for _, c := range a.checkers {
		all.merge(c.judge(s))
	}
	s.measured = a.measureAll()

	s.Asserts = []Assert{}
	for _, g := range a.allGates() {
		s.Asserts = append(s.Asserts, a.apply(g))
	}
	for _, c := range all.checks {
		s.Asserts = append(s.Asserts, Assert{Expr: c.name, Result: c.result, Implied: c.implied, Detail: c.found.String()})
	}
	s.decide(all.missing)

	s.Warnings = sentences(all.warnings)
	s.Caveats = sentences(all.caveats)
	s.Story = story(all.story)
}

func (j *judgement) merge(other judgement) {
	j.checks = append(j.checks, other.checks...)
	j.missing = append(j.missing, other.missing...)
	j.proved = append(j.proved, other.proved...)
	j.unchecked = append(j.unchecked, other.unchecked...)
	j.caveats = append(j.caveats, other.caveats...)
	j.warnings = append(j.warnings, other.warnings...)
	j.story = append(j.story, other.story...)
}

// decide gives the gravest result of the asserts and of the missing evidence.
func (s *Summary) decide(missing []finding.Finding) {
	var broken, unknown []string
	// A run that sent nothing says so once, and not again for each implied gate.
	saidAlready := s.Counts.Started() == 0 && len(missing) > 0
	for _, assert := range s.Asserts {
		line := assert.Expr + ": " + assert.Detail
		switch {
		case assert.Result == Pass:
		case assert.Result == Fail:
			broken = append(broken, line)
		case !assert.Implied || !saidAlready:
			unknown = append(unknown, line)
		}
	}
	s.Why = slices.Concat(broken, sentences(missing), unknown)
	switch {
	case len(broken) > 0:
		s.Verdict = Fail
	case len(s.Why) > 0:
		s.Verdict = Inconclusive
	default:
		s.Verdict, s.Why = Pass, []string{}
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
func story(moments []moment) []Event {
	order := []EventKind{EventDeploy, EventOutage, EventStall, EventRetry, EventVersion, EventInstance, EventNote, EventStability}
	rank := func(kind EventKind) int {
		if !slices.Contains(order, kind) {
			kind = EventNote
		}
		return slices.Index(order, kind)
	}
	slices.SortStableFunc(moments, func(a, b moment) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(rank(a.kind), rank(b.kind)))
	})
	events := []Event{}
	for _, m := range moments {
		events = append(events, Event{At: Millis(m.at), Kind: m.kind, Text: m.found.String()})
	}
	return events
}
