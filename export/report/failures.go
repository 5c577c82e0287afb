package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Kind names a way to fail: "http 502", "transport refused".
func Kind(outcome history.Outcome, reason history.Reason, status int) string {
	switch {
	case outcome == history.HTTP && status != 0 && (reason == history.Status || reason == ""):
		return fmt.Sprintf("http %d", status)
	case reason == "":
		return outcome.String()
	default:
		return outcome.String() + " " + string(reason)
	}
}

func failureSection(s *result.Summary, plot *Plot) Section {
	var problems Problems
	for _, group := range failureGroups(s.Failures) {
		problems = append(problems, group.problem(s))
	}
	problems = append(problems, streamProblems(s)...)
	// Advice that has been given once is not repeated.
	given := map[string]bool{}
	for i, problem := range problems {
		if given[problem.Advice] {
			problems[i].Advice = ""
		}
		given[problem.Advice] = true
	}
	return Section{
		Title:  "Failures",
		Label:  "Failures",
		Blocks: []Block{problems, clientFacts(s), from(Page, failedRequests(s, plot))},
	}
}

// clientFacts says which clients would have noticed, if the kind makes a difference.
func clientFacts(s *result.Summary) Facts {
	c := s.Clients
	if c == nil || c.Simple == c.Resending {
		return nil
	}
	return Facts{{"Clients", Cells(Plain,
		"a simple one would have lost "+human.Count(c.Simple),
		"one that looks before it writes, "+human.Count(c.Careful),
		"one that also resends, "+human.Count(c.Resending),
	)}}
}

// failedRequests lists the first failures with their ids, for those who cannot
// point at the chart.
func failedRequests(s *result.Summary, plot *Plot) Listing {
	const maxListed = 1000
	if plot == nil {
		return Listing{}
	}
	c := clock{s}
	dots := slices.DeleteFunc(plot.Dots(), func(dot Dot) bool { return !dot.Outcome.Failed() })
	slices.SortStableFunc(dots, func(a, b Dot) int { return cmp.Compare(failedAt(a), failedAt(b)) })
	listing := Listing{Title: "Every failed request, with its id"}
	for _, dot := range dots[:min(len(dots), maxListed)] {
		when := cmp.Or(c.wall(failedAt(dot)), c.offset(failedAt(dot)))
		listing.Lines = append(listing.Lines, strings.Join([]string{when, dot.ID, dot.Class, dotKind(dot)}, "  "))
	}
	if listed := len(listing.Lines); int64(listed) < s.Counts.Errors() {
		listing.Title = fmt.Sprintf("%s of the %s failed requests, with their ids (--csv has all)",
			human.Count(listed), human.Count(s.Counts.Errors()))
	}
	return listing
}

// failureGroup is one or more of the summary's groups of failures.
type failureGroup struct {
	result.Failure
	onReused, onNew int64
}

// failureGroups returns the groups to show, the gravest first. It joins
// those of one status, to which the kind of connection makes no difference.
func failureGroups(failures []result.Failure) []*failureGroup {
	var groups []*failureGroup
	for _, f := range failures {
		i := slices.IndexFunc(groups, func(g *failureGroup) bool { return g.takes(f) })
		if i < 0 {
			i = len(groups)
			groups = append(groups, &failureGroup{Failure: f})
			groups[i].Count, groups[i].Background = 0, 0
		}
		groups[i].add(f)
	}
	slices.SortStableFunc(groups, func(a, b *failureGroup) int {
		return cmp.Or(cmp.Compare(b.Severity(), a.Severity()), cmp.Compare(b.Count, a.Count))
	})
	return groups
}

func (g *failureGroup) takes(f result.Failure) bool {
	return f.Outcome == history.HTTP && g.Outcome == f.Outcome &&
		g.Reason == f.Reason && g.Status == f.Status && g.Address == f.Address
}

func (g *failureGroup) add(f result.Failure) {
	g.Count, g.Background = g.Count+f.Count, g.Background+f.Background
	if f.First.At < g.First.At {
		g.First, g.Advice = f.First, f.Advice
	}
	g.Output = cmp.Or(g.Output, f.Output)
	switch {
	case f.Reused == nil:
	case *f.Reused:
		g.onReused += f.Count
	default:
		g.onNew += f.Count
	}
}

func (g *failureGroup) problem(s *result.Summary) Problem {
	c := clock{s}
	causes := map[history.Cause]string{
		history.IdleClose: ": closed while idle",
		history.Race:      ": closed as the request went out",
		history.InFlight:  ": cut off in flight",
	}
	title := human.Count(g.Count) + " " + Kind(g.Outcome, g.Reason, g.Status)
	title += ifTrue(" at "+g.Address, g.Address != "") + g.connections() + causes[g.Cause]
	problem := Problem{
		Title:   Cell{Text: title, Tone: Bad, Zoom: c.zoom(g.First.At, g.First.At)},
		Detail:  g.First.Detail,
		Example: "first at " + c.both(g.First.At) + ifTrue(", "+g.First.Class, len(s.Classes) > 1),
		ID:      g.First.ID,
		Output:  excerpt(s, g.Output),
		Advice:  g.Advice,
	}
	if g.Outcome == history.Unsent || g.Background == g.Count {
		problem.Title.Tone = Warn
	}
	if g.Background > 0 {
		problem.Title.Text += ", of which the baseline explains " + human.Count(g.Background)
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
