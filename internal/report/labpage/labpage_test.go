package labpage_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/internal/report/labpage"
	"github.com/loadcheck/loadcheck/internal/report/reporttest"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

func TestPageShowsEachCaseAndWhatProvedNothing(t *testing.T) {
	t.Parallel()
	trial := func(name string, repeat int, run *reporttest.Run) *lab.Trial {
		summary, plot := run.Analyze(t)
		return &lab.Trial{Case: name, Repeat: repeat, Summary: summary, Plot: plot}
	}
	report := &lab.Report{Repeat: 2, Verdict: verdict.Inconclusive, Results: []*lab.Result{{
		Name: "recreate", Title: reporttest.Hostile, Verdict: verdict.Inconclusive, Columns: []lab.Figure{"errors"},
		Rows: []lab.Row{
			{Case: "a", Runs: 2, Cells: map[lab.Figure]*lab.Cell{"errors": {Runs: 2, Median: 40, Max: 80}}},
			{Case: reporttest.Hostile, Runs: 1},
		},
		Trials: []*lab.Trial{
			trial("a", 1, reporttest.Clean()), trial("a", 2, reporttest.Recreate()), trial(reporttest.Hostile, 1, reporttest.Clean()),
			{Case: reporttest.Hostile, Repeat: 2, Error: "v2 never answered"},
		},
	}}}
	var out bytes.Buffer
	if err := labpage.Write(&out, report); err != nil {
		t.Fatal(err)
	}
	page := reporttest.Browse(t, out.Bytes())
	if drawn := page.Drawn(); !slices.Equal(drawn, []int{2, 1200, 1200}) || len(page.Texts("img")) > 0 {
		t.Errorf("the charts drew %v marks, and there are %d images", drawn, len(page.Texts("img")))
	}
	for _, want := range []string{"INCONCLUSIVE", "40 (0–80)", "a: run 2, with the most errors", "run 2 proved nothing: v2 never answered"} {
		if !strings.Contains(page.Texts("header")[0]+page.Texts("main")[0], want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
