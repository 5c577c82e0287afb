package lab

import (
	"fmt"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Outcome is what a case's rollout did to its users.
type Outcome string

// The outcomes.
const (
	LostNothing   Outcome = "lost_nothing"
	LostSomething Outcome = "lost_something"
	NotKnown      Outcome = "not_known" // nothing was seen to be lost, but the runs do not prove it
)

// losses are the figures that count harm, with how to say each.
var losses = []struct {
	figure       Figure
	noun, phrase string
}{
	{"unstable", "run", "never became stable"},
	{"errors", "request", "failed"},
	{"executed_twice", "request", "ran twice"},
	{"writes_duplicated", "write", "got stored twice"},
	{"writes_lost", "write", "got lost"},
	{"streams_cut", "stream", "got cut"},
	{"messages_missed", "message", "never came"},
}

// judgeOutcome returns the outcome of a case's valid runs, and why. If incomplete,
// the case had other runs that ended in an error.
func judgeOutcome(trials []*Trial, incomplete bool) (Outcome, string) {
	if lost := describeLosses(trials); lost != "" {
		return LostSomething, lost
	}
	withVerdict := func(result result.Verdict) int {
		return slices.IndexFunc(trials, func(t *Trial) bool { return t.Summary.Verdict == result })
	}
	if i := withVerdict(result.Fail); i >= 0 {
		return LostSomething, trials[i].Summary.Headline
	}
	if slices.ContainsFunc(trials, func(t *Trial) bool { return t.NotDeployed }) {
		return NotKnown, "nothing was deployed: the new version never answered"
	}
	if i := withVerdict(result.Inconclusive); i >= 0 {
		return NotKnown, trials[i].Summary.Headline
	}
	if incomplete {
		return NotKnown, "a run ended in an error"
	}
	return LostNothing, "none of " + human.Plural(total("requests", trials), "request") + " failed or ran twice"
}

func describeLosses(trials []*Trial) string {
	var phrases []string
	for _, loss := range losses {
		count := total(loss.figure, trials)
		if count == 0 {
			continue
		}
		phrase := fmt.Sprint(human.Plural(count, loss.noun), " ", loss.phrase)
		if loss.figure == "unstable" && slices.ContainsFunc(trials, keptRestarting) {
			phrase += " (a crash loop)"
		}
		phrases = append(phrases, phrase)
	}
	return human.List(phrases)
}

// keptRestarting reports whether new instances went on appearing after the deploy.
func keptRestarting(t *Trial) bool {
	restarts, deploy := t.Summary.Restarts, t.Summary.Deploy
	return len(restarts) > 1 && deploy != nil && deploy.End != nil && restarts[len(restarts)-2] > *deploy.End
}

// total adds up a count over the runs that measured it.
func total(f Figure, trials []*Trial) int64 {
	if cell := measure(f, trials); cell != nil {
		return int64(cell.Overall)
	}
	return 0
}
