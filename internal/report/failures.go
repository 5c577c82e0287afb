package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Kind names a way to fail: "http 502", "transport refused".
func Kind(outcome validate.Outcome, reason validate.Reason, status int) string {
	switch {
	case outcome == validate.HTTP && status != 0 && (reason == validate.Status || reason == ""):
		return fmt.Sprintf("http %d", status)
	case reason == "":
		return outcome.String()
	default:
		return outcome.String() + " " + string(reason)
	}
}

func failureSection(s *verdict.Summary) Section {
	var problems Problems
	advised := map[string]bool{}
	for _, group := range failureGroups(s.Failures) {
		problem := group.problem(clock{s})
		if !advised[group.Advice] {
			advised[group.Advice] = true
			problem.Advice = group.Advice
		}
		problems = append(problems, problem)
	}
	return Section{Title: "Failures", Label: "Failures", Blocks: []Block{problems}}
}

// failureGroup is one or more of the summary's groups of failures.
type failureGroup struct {
	verdict.Failure
	onReused, onNew int64
}

// failureGroups returns the groups to show, the most frequent first. It joins
// those of one status, to which the kind of connection makes no difference.
func failureGroups(failures []verdict.Failure) []*failureGroup {
	var groups []*failureGroup
	for _, f := range failures {
		i := slices.IndexFunc(groups, func(g *failureGroup) bool { return g.takes(f) })
		if i < 0 {
			i = len(groups)
			groups = append(groups, &failureGroup{Failure: f})
			groups[i].Count = 0
		}
		groups[i].add(f)
	}
	slices.SortStableFunc(groups, func(a, b *failureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

func (g *failureGroup) takes(f verdict.Failure) bool {
	return f.Outcome == validate.HTTP && g.Outcome == f.Outcome && g.Reason == f.Reason && g.Status == f.Status
}

func (g *failureGroup) add(f verdict.Failure) {
	g.Count += f.Count
	if f.First.Due < g.First.Due {
		g.First = f.First
	}
	switch {
	case f.Reused == nil:
	case *f.Reused:
		g.onReused += f.Count
	default:
		g.onNew += f.Count
	}
}

func (g *failureGroup) problem(c clock) Problem {
	title := human.Count(g.Count) + " " + Kind(g.Outcome, g.Reason, g.Status) + g.connections()
	problem := Problem{
		Title:   Cell{Text: title, Tone: Bad},
		Detail:  g.First.Detail,
		Example: fmt.Sprintf("first at %s, %s", c.offset(g.First.Due), g.First.Class),
		ID:      g.First.ID,
	}
	if g.Outcome == validate.Unsent {
		problem.Title.Tone = Warn
	}
	return problem
}

// connections says which kind of connection carried the group's requests.
func (g *failureGroup) connections() string {
	var kind string
	switch {
	case g.onNew+g.onReused == 0:
		return ""
	case g.onNew == g.Count:
		kind = "new"
	case g.onReused == g.Count:
		kind = "reused"
	default:
		return fmt.Sprintf(" (%s on reused connections, %s on new)", human.Count(g.onReused), human.Count(g.onNew))
	}
	if g.Count == 1 {
		return " on a " + kind + " connection"
	}
	return " on " + kind + " connections"
}
