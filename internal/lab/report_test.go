package lab

import (
	"slices"
	"testing"

	"github.com/loadcheck/loadcheck/validate/verdict"
)

func tallied(t *testing.T, expr string, trials ...*Trial) *Result {
	t.Helper()
	var c condition
	if err := c.UnmarshalText([]byte(expr)); err != nil {
		t.Fatal(err)
	}
	r := &Result{Columns: []Figure{"502", "confirmed"}, Trials: trials, Published: map[Figure]float64{"502": 1246}}
	r.tally(&Experiment{Cases: []variant{{Name: "only"}}, Expect: []condition{c}}, len(trials))
	return r
}

func trialWith(badGateways int64, confirmed *int64) *Trial {
	return &Trial{Case: "only", Summary: &verdict.Summary{
		Verdict: verdict.Fail, Statuses: map[int]int64{502: badGateways}, Retries: verdict.Retries{Confirmed: confirmed},
	}}
}

func TestTableShowsMedianRangeTotalAndPublished(t *testing.T) {
	got := tallied(t, "502>0", trialWith(1000, nil), trialWith(1, new(int64(7))), trialWith(4, nil), trialWith(3, nil)).Table()
	want := [][]string{
		{"case", "502", "confirmed", "verdict"},
		{"only", "3.5 (1–1,000)", "7 in 1 of 4", "fail"},
		{"all 4 runs", "1,008", "7 in 1 of 4", ""},
		{"published", "1,246", "", ""},
	}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
}

func TestConditionsJudgeRunsTogether(t *testing.T) {
	for expr, want := range map[string]verdict.Result{
		"502==5": verdict.Pass, "502<=5": verdict.Pass, "502 >= 5": verdict.Pass, "502>4.5": verdict.Pass, "502<6": verdict.Pass,
		"502==0": verdict.Fail, "502<5": verdict.Fail, "502>5": verdict.Fail,
		"confirmed==0": verdict.Fail, // one run could not tell
	} {
		if got := tallied(t, expr, trialWith(0, nil), trialWith(5, new(int64(0)))); got.Verdict != want {
			t.Errorf("%s: %s, want %s", expr, got.Conclusion(), want)
		}
	}
}

func TestARunWithAnErrorCountsForNothing(t *testing.T) {
	broken := trialWith(9, nil)
	broken.Error = "the reload never happened"
	if got := tallied(t, "502>0", trialWith(1, nil), broken); got.Verdict != verdict.Inconclusive || got.Total.Cells["502"].Overall != 1 {
		t.Errorf("got %s with %q", got.Verdict, got.Table())
	}
}
