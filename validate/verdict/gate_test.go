package verdict_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestBadGatesNameTheirFault(t *testing.T) {
	t.Parallel()
	for expr, want := range map[string]string{
		"":                "METRIC OP VALUE",
		"p99":             "in quotes",
		"p99<":            "METRIC OP VALUE",
		"p99=<1s":         "not a comparison",
		"latency<1s":      "not a metric",
		"p999<1s":         "p99.9",
		"p0<1s":           "not a percentile",
		"p99<500":         "with its unit",
		"outage<-1s":      "with its unit",
		"max<5%":          "with its unit",
		"errors<1s":       "count or a percentage",
		"errors<NaN":      "count or a percentage",
		"errors<Inf":      "count or a percentage",
		"errors<-1":       "count or a percentage",
		"errors<0.01":     "such as 1%",
		"errors<101%":     "more than all",
		"0<errors<5":      "not a metric",
		"slw.p99<1s":      `no class "slw"; the run has slow and a.b`,
		"a.b.c.errors==0": `no class "a.b.c"`,
	} {
		if err := verdict.Check(history.Criteria{Asserts: []string{expr}}, []string{"slow", "a.b"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expr, err, want)
		}
	}
	good := []string{"a.b.p99.9<1s", " slow.P50 <= 3.5 s ", "p99.99<1m", "errors = 0", "errors<0.1 %", "outage==0", "p100>=1ms", "http!=3"}
	if err := verdict.Check(history.Criteria{Asserts: good}, []string{"slow", "a.b"}); err != nil {
		t.Error(err)
	}
}

func TestGates(t *testing.T) {
	t.Parallel()
	// Of 1,000 requests, two fast ones get a 502 and one slow one is reset.
	run := historytest.Steady(100, 10*sec).Change(sec, 1020*ms, badGateway).
		Change(5090*ms, 5100*ms, historytest.Fail(history.Transport, history.Reset, 0))
	for asserts, want := range map[string]result.Verdict{
		"":                                result.Fail,
		"transport<=1":                    result.Fail,
		"transport<=1 http<=100%":         result.Pass,
		"errors<=3":                       result.Pass,
		"errors<3":                        result.Fail,
		"errors<=0.3%":                    result.Pass,
		"errors<0.3%":                     result.Fail,
		"errors==3 errors>2 errors!=4":    result.Pass,
		"errors>=4":                       result.Fail,
		"fast.errors<=2":                  result.Fail,
		"fast.http<=2 slow.transport<=1%": result.Pass,
		"slow.http<=2 fast.transport<=1":  result.Fail,
		"outage<=20ms":                    result.Pass,
		"outage<20ms":                     result.Fail,
		"errors<9 slow.outage<=100ms":     result.Pass,
		"errors<9 slow.outage<100ms":      result.Fail,
		"p99<1s":                          result.Fail,
		"errors<9 p90<2ms fast.max<2ms":   result.Pass,
		"errors<9 p90.2<2ms":              result.Fail,
		"errors<9 max<300ms":              result.Fail,
		"errors<9 retries==0":             result.Inconclusive,
		"errors<9 executed_twice==0":      result.Inconclusive,
		"errors<9 suspected_retries==0":   result.Pass,
		"retries==0":                      result.Fail,

		"errors<9 fast.suspected_retries==0": result.Inconclusive,
	} {
		if s := judged(t, run, strings.Fields(asserts)...); s.Verdict != want {
			t.Errorf("%q: %s, want %s: %q", asserts, s.Verdict, want, s.Why)
		}
	}
}

func TestAGateWithNoSamplesIsInconclusive(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(5, sec) // too short for a slow request
	if s := judged(t, run, "fast.errors==0"); s.Verdict != result.Inconclusive || s.Asserts[0].Result != result.Pass {
		t.Errorf("an empty class that no gate names: %q", s.Why)
	}
	run.Change(0, sec, func(r *history.Record) { r.Warmup = true })
	for _, expr := range []string{"slow.p99<1s", "slow.errors==0", "p50<1s", "max<1s"} {
		if s := judged(t, run, expr); s.Verdict != result.Inconclusive || s.Asserts[0].Value != nil {
			t.Errorf("%s: %s", expr, asJSON(t, s.Asserts[0]))
		}
	}
	run.Start.Load.Classes = nil
	wantFinding(t, judged(t, run, "other.errors==0"), result.LevelInconclusive, "no_such_class")
}

func TestBrokenOnlyForGood(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 3*sec).Change(sec, 3*sec, badGateway)
	run.End = nil
	for asserts, want := range map[string]bool{
		"": true, "http<=39": true, "http<=40": false, "http==50": false, "http>50": false, "errors<1%": false, "errors==0%": true,
		"outage<1s": true, "outage<5s": false, "fast.errors<99": true, "errors<99 p50<1us": false, "errors<99 max<1ms": true,
		"errors<99 retries==0 suspected_retries==0": false,
	} {
		a := verdict.New(verdict.Options{})
		run.Start.Criteria.Asserts = strings.Fields(asserts)
		if err := run.Play(a); err != nil || a.Broken() != want {
			t.Errorf("%q: broken is %v, error %v", asserts, a.Broken(), err)
		}
		if s, _ := a.Summary(); want && s.Verdict != result.Fail {
			t.Errorf("%q was broken for good, yet the verdict is %s", asserts, s.Verdict)
		}
	}
}

func TestConfirmedRetries(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 5*sec)
	run.Start.Load.AttemptsHeader = "X-Upstream"
	wantFinding(t, judged(t, run), result.LevelInconclusive, "attempts_unseen")

	run.Change(0, 4*sec, func(r *history.Record) { r.Retries = 0 })
	if s := judged(t, run, "retries==0"); s.Verdict != result.Inconclusive || *s.Retries.Confirmed != 0 {
		t.Errorf("with the header on some responses: %s", asJSON(t, s.Asserts[0]))
	}
	run.Change(4*sec, 5*sec, func(r *history.Record) { r.Retries = 0 }).Change(sec, 1100*ms, func(r *history.Record) { r.Retries = 2 })
	s := judged(t, run, "slow.retries==0")
	if s.Verdict != result.Pass || *s.Retries.Confirmed != 2 || s.Retries.ConfirmedIDs[1] != run.Records[21].ID {
		t.Error(s.Why, asJSON(t, s.Retries))
	}
	wantFinding(t, judged(t, run, "retries==0"), result.LevelFail, "retries")
}

func TestExecutedTwice(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 5*sec)
	logOf := func(records ...history.Record) (text string) {
		for _, r := range records {
			text += "start " + r.ID + "\n"
		}
		return text
	}
	logs := map[string]string{"all": logOf(run.Records...), "half": logOf(run.Records[:50]...), "again": logOf(run.Records[9])}
	options := verdict.Options{OpenLog: func(name string) (io.ReadCloser, error) {
		if logs[name] == "" {
			return nil, os.ErrNotExist
		}
		return io.NopCloser(strings.NewReader(logs[name])), nil
	}}
	for _, c := range []struct {
		logs, gate string
		want       result.Verdict
	}{
		{"all", "executed_twice==0", result.Pass},
		{"all again", "executed_twice==0", result.Fail},
		{"all again", "fast.executed_twice==0", result.Fail},
		{"all again", "slow.executed_twice<=1", result.Pass},
		{"all again", "slow.executed_twice==0", result.Fail},
		{"half", "executed_twice==0", result.Inconclusive},
		{"half again", "executed_twice==0", result.Fail},
		{"all all", "executed_twice==0", result.Inconclusive},
		{"all gone", "executed_twice==0", result.Inconclusive},
	} {
		run.Start.Criteria = history.Criteria{BackendLogs: strings.Fields(c.logs), Asserts: []string{c.gate}}
		s := summarize(t, options, run.Play)
		if s.Verdict != c.want {
			t.Errorf("%+v: %s, %q, %q", c, s.Verdict, s.Why, s.Warnings)
		}
	}
}

func TestSuspicionFailsOnlyAGateThatAsks(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 20*sec).Change(0, 20*sec, func(r *history.Record) {
		r.Class, r.Latency = "slow", 3*sec+r.Latency%ms
		if killed := 10 * sec; r.Seq%2 == 0 && r.Due < killed && r.Due+r.Latency > killed {
			r.Latency += killed - r.Due
		}
	})
	run.Start.Load.Classes = run.Start.Load.Classes[1:]
	s := judged(t, run)
	if n := s.Retries.Suspected; s.Verdict != result.Pass || n == nil || *n < 28 || *n > 30 || len(s.Retries.SuspectedIDs) != int(*n) {
		t.Fatal(s.Why, asJSON(t, s.Retries))
	}
	if story := s.Story; len(story) != 1 || story[0].Kind != result.EventRetry {
		t.Errorf("story: %v", story)
	}
	if s := judged(t, run, "suspected_retries==0"); s.Verdict != result.Fail {
		t.Error(s.Verdict)
	}
}

func TestANoisyClassLeavesSuspicionOpen(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(100, 20*sec).Change(0, 20*sec, func(r *history.Record) {
		if r.Class == "fast" {
			r.Latency = time.Duration(300+r.Seq*r.Seq*7919%4001) * ms
		}
	})
	s := judged(t, run, "suspected_retries==0", "slow.suspected_retries==0")
	if s.Asserts[0].Result != result.Inconclusive || s.Asserts[1].Result != result.Pass {
		t.Error(asJSON(t, s.Asserts), asJSON(t, s.Retries))
	}
}

func TestMisuseIsAnError(t *testing.T) {
	t.Parallel()
	a := verdict.New(verdict.Options{})
	if s, err := a.Summary(); s != nil || err == nil {
		t.Error("a summary of nothing")
	}
	if err := errors.Join(a.Start(history.Start{}), a.Records(make([]history.Record, 1))); err == nil {
		t.Error("a record with no outcome was taken")
	}
}

func TestAllowingEverySuspectNeedsNoEvidence(t *testing.T) {
	t.Parallel()
	for gate, want := range map[string]result.Verdict{"<=100%": result.Pass, "<=50%": result.Inconclusive} {
		if s := judged(t, historytest.Steady(20, sec), "suspected_retries"+gate); s.Verdict != want {
			t.Errorf("%s: %s, %q", gate, s.Verdict, s.Why)
		}
	}
}
