package lab

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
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

const unknown = history.Unknown

// trialWith judges a run that has so many 502s and retried requests. Each of
// its requests takes 1.5 s.
func trialWith(t *testing.T, badGateways, retried int) *Trial {
	t.Helper()
	records := make([]history.Record, badGateways+max(retried, 0)+1)
	for i := range records {
		records[i] = history.Record{
			Seq: int64(i), Class: "slow", Due: time.Duration(i) * time.Millisecond, Latency: 1500 * time.Millisecond,
			Outcome: history.OK, Status: 200, Retries: min(retried, 0),
		}
		if i < badGateways {
			records[i].Outcome = history.HTTP
			records[i].Status = 502
		} else if i < badGateways+retried {
			records[i].Retries = 1
		}
	}
	return &Trial{Case: "only", Summary: analyze(t, records)}
}

func TestTableShowsMedianRangeTotalAndPublished(t *testing.T) {
	table := tallied(t, "502>0",
		trialWith(t, 1000, unknown), trialWith(t, 1, 7), trialWith(t, 4, unknown), trialWith(t, 3, unknown),
	).table("verdict", Row.verdicts)
	got := make([][]string, 1+len(table.Rows))
	for i, column := range table.Columns {
		got[0] = append(got[0], column.Name)
		for j, row := range table.Rows {
			got[j+1] = append(got[j+1], row[i].Text)
		}
	}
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
	for expr, want := range map[string]result.Verdict{
		"502==5": result.Pass, "502<=5": result.Pass, "502 >= 5": result.Pass,
		"502>4.5": result.Pass, "502<6": result.Pass, "502!=0": result.Pass,
		"slow.ok==2": result.Pass, "slow.errors==5": result.Pass, "other.errors==0": result.Pass,
		"p99>1.4": result.Pass, "max<1.6": result.Pass, "slow.p99.9<1600ms": result.Pass,
		"p50<1.4": result.Fail, "max>2s": result.Fail, "other.max<9": result.Fail,
		"502==0": result.Fail, "502<5": result.Fail, "502>5": result.Fail,
		"confirmed==0": result.Fail, // one run could not tell
	} {
		if got := tallied(t, expr, trialWith(t, 0, unknown), trialWith(t, 5, 0)); got.Verdict != want {
			t.Errorf("%s: %s, want %s", expr, got.conclusion(), want)
		}
	}
}

func TestARunWithAnErrorCountsForNothing(t *testing.T) {
	broken := trialWith(t, 9, unknown)
	broken.Error = "the reload never happened"
	got := tallied(t, "502>0", trialWith(t, 1, unknown), broken)
	if got.Verdict != result.Inconclusive || got.Total.Cells["502"].Overall != 1 {
		t.Errorf("got %s with %+v", got.Verdict, got.Total.Cells["502"])
	}
}

func analyze(t *testing.T, records []history.Record) *result.Summary {
	t.Helper()
	analyzer := verdict.New(verdict.Options{})
	defer analyzer.Close()
	err := errors.Join(
		analyzer.Start(history.Start{Load: history.Load{Classes: []history.Class{{Name: "slow", Weight: 1}}}}),
		analyzer.Records(records),
		analyzer.End(history.End{At: 2 * time.Second, Scheduled: int64(len(records))}),
	)
	if err != nil {
		t.Fatal(err)
	}
	summary, err := analyzer.Summary()
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestWhatLostNothingNamesItsStreamsAndWrites(t *testing.T) {
	trial := trialWith(t, 0, unknown)
	trial.Summary.Streams, trial.Summary.Writes = &result.Streams{Opened: 20}, &result.Writes{Acknowledged: 7}
	why := tallied(t, "502==0", trial).Rows[0].Why
	if !strings.Contains(why, "none of 20 streams got cut") || !strings.Contains(why, "none of 7 writes got lost") {
		t.Errorf("the evidence is %q", why)
	}
}
