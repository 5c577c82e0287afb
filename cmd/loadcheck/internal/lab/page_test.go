package lab_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func trial(t *testing.T, repeat int, run *reporttest.Run) *lab.Trial {
	summary, plot := run.Analyze(t)
	return &lab.Trial{Repeat: repeat, Summary: summary, Plot: plot}
}

func write(t *testing.T, report *lab.Report) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := lab.WriteHTML(&out, report); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestPageOpensWithTheOutcomesAndShowsEachCase(t *testing.T) {
	t.Parallel()
	recipe := func(config string) lab.Recipe {
		return lab.Recipe{Files: []lab.File{{Name: "nginx.conf", Text: config}}, Steps: []string{"nginx -s reload"}}
	}
	harmful := lab.Row{
		Case: "a", Runs: 2, Cells: map[lab.Figure]*lab.Cell{"errors": {Runs: 2, Median: 40, Max: 80}},
		Outcome: lab.LostSomething, Why: "80 requests failed", Recipe: recipe("events {}"),
		Trials: []*lab.Trial{trial(t, 1, reporttest.Clean()), trial(t, 2, reporttest.Recreate())},
	}
	clean := lab.Row{
		Case: reporttest.Hostile, Runs: 1, Outcome: lab.LostNothing, Recipe: recipe(reporttest.Hostile),
		Trials: []*lab.Trial{trial(t, 1, reporttest.Clean())},
	}
	page := reporttest.Browse(t, write(t, &lab.Report{
		Repeat: 2, Verdict: result.Inconclusive,
		Skipped: []lab.Skipped{{Name: "puma-nginx", Missing: []string{"puma is not on PATH"}}},
		Results: []*lab.Result{{
			Name: "recreate", Title: reporttest.Hostile, Verdict: result.Inconclusive, Columns: []lab.Figure{"errors"},
			Rows: []lab.Row{harmful, clean}, Trials: []*lab.Trial{{Case: "a", Repeat: 3, Error: "v2 never answered"}},
		}},
	}))

	if drawn := page.Drawn(); !slices.Equal(drawn, []int{1200, 1200}) || len(page.Texts("img")) > 0 {
		t.Errorf("the charts drew %v marks, and there are %d images", drawn, len(page.Texts("img")))
	}
	text := page.Texts("body")[0]
	for _, want := range []string{
		"INCONCLUSIVE", "Of 2 rollouts, 1 lost nothing and 1 did harm", "Skipped puma-nginx", "80 requests failed",
		"40 (0–80)", "a: run 2, with the most errors", "run 3 proved nothing: v2 never answered", "nginx.conf (a)",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if n := strings.Count(text, "nginx -s reload"); n != 1 {
		t.Errorf("the steps that both cases share are shown %d times", n)
	}
}

func TestHarmThatWasExpectedIsNotGreen(t *testing.T) {
	t.Parallel()
	row := lab.Row{
		Case: "killed", Runs: 1, Verdicts: map[result.Verdict]int{result.Pass: 1}, Outcome: lab.LostSomething,
		Why: "30 requests ran twice", Trials: []*lab.Trial{trial(t, 1, reporttest.HiddenRetry())},
	}
	page := string(write(t, &lab.Report{Repeat: 1, Verdict: result.Pass, Results: []*lab.Result{
		{Name: "rolling", Verdict: result.Pass, Rows: []lab.Row{row}},
	}}))
	for _, green := range []string{`class="good"`, `class="verdict-good"`, ">pass<"} {
		if strings.Contains(page, green) {
			t.Errorf("the page has %s", green)
		}
	}
	if !strings.Contains(page, `class="bad">30 requests ran twice`) {
		t.Error("the page does not show the harm")
	}
}

func TestARolloutIsAsHarmfulAsItsWorstClient(t *testing.T) {
	t.Parallel()
	row := func(name, client, step string, outcome lab.Outcome) lab.Row {
		return lab.Row{
			Case: name, Client: client, Recipe: lab.Recipe{Steps: []string{step}}, Outcome: outcome,
			Why: "why " + name, Trials: []*lab.Trial{trial(t, 1, reporttest.Clean())},
		}
	}
	page := reporttest.Parse(t, write(t, &lab.Report{Results: []*lab.Result{{Name: "x", Rows: []lab.Row{
		row("fresh", "connects anew", "reload", lab.LostNothing),
		row("reuse", "reuses", "reload", lab.LostSomething),
		row("drained", "reuses", "drain", lab.LostNothing),
	}}}}))
	sections := page.Texts("section")
	if safe := sections[0]; !strings.Contains(safe, "x, drained") || strings.Contains(safe, "fresh") {
		t.Errorf("what lost nothing: %s", safe)
	}
	const harm = "For a client that reuses (reuse): why reuse. Other clients lost nothing (fresh)."
	if !strings.Contains(sections[1], harm) {
		t.Errorf("what did harm: %s", sections[1])
	}
	if !strings.Contains(sections[2], "fresh is a client that connects anew") {
		t.Errorf("the experiment: %s", sections[2])
	}
}

func TestATotalStandsBelowOnlyWhatItCounts(t *testing.T) {
	t.Parallel()
	row := func(name string, rollback bool) lab.Row {
		run := trial(t, 1, reporttest.Clean())
		run.Rollback = rollback
		return lab.Row{Case: name, Trials: []*lab.Trial{run}}
	}
	page := reporttest.Parse(t, write(t, &lab.Report{Results: []*lab.Result{{
		Rows: []lab.Row{row("a", false), row("back", true), row("b", false)}, Total: lab.Row{Runs: 2},
	}}}))
	if got := strings.Join(strings.Fields(page.Texts("tbody")[1]), " "); got != "a b all 2 runs back" {
		t.Errorf("the rows are %q", got)
	}
}
