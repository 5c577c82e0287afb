package verdict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

var serverError = historytest.Fail(history.HTTP, history.Status, 500)

// every applies a change to one request in n. The offset keeps it off the class slow, unless n is 1.
func every(n int64, change func(*history.Record)) func(*history.Record) {
	return func(r *history.Record) {
		if (r.Seq+3)%n == 0 {
			change(r)
		}
	}
}

func taking(latency time.Duration) func(*history.Record) {
	return func(r *history.Record) { r.Lag, r.Latency = 0, latency }
}

func ofClass(class string, change func(*history.Record)) func(*history.Record) {
	return func(r *history.Record) {
		if r.Class == class {
			change(r)
		}
	}
}

// deployed returns 100 s at 20 requests a second, which take 30 ms, with a deploy from 60 to 61 s.
func deployed() *historytest.Run {
	run := historytest.Steady(20, 100*sec).Deploy(60*sec, 61*sec, 0).Change(0, 100*sec, taking(30*ms))
	run.Start.Criteria.StableFor = 15 * sec
	return run
}

// noisy returns the same, with 1% of errors all along.
func noisy() *historytest.Run { return deployed().Change(0, 100*sec, every(101, serverError)) }

type baselineCase struct {
	name  string
	run   *historytest.Run
	gates []string
	want  result.Verdict
	kind  result.Kind // of a finding that it must have
}

func judgeAll(t *testing.T, cases []baselineCase) {
	t.Helper()
	for _, c := range cases {
		s := judged(t, c.run, c.gates...)
		if s.Verdict != c.want || c.kind != "" && s.Find(c.kind) == nil {
			t.Errorf("%s: %s with %+v, want %s with %s", c.name, s.Verdict, s.Findings, c.want, c.kind)
		}
	}
}

func TestErrorsAreJudgedAgainstTheBaseline(t *testing.T) {
	t.Parallel()
	const end = 100 * sec
	timeOut := func(r *historytest.Run) *historytest.Run {
		return r.Change(0, end, every(101, func(r *history.Record) {
			historytest.Fail(history.Transport, history.Timeout, 0)(r)
			r.Latency = 30 * sec
		}))
	}
	judgeAll(t, []baselineCase{
		{"one 502", deployed().Change(60500*ms, 60550*ms, badGateway), nil, result.Fail, result.KindFailed},
		{"one that may be its own", deployed().Change(70*sec, 70050*ms, badGateway), nil, result.Fail, result.KindBaselineTooShort},
		{"its own errors", noisy(), nil, result.Pass, result.KindBackground},
		{"its own timeouts", timeOut(deployed()), nil, result.Pass, result.KindBackground},
		{"a written zero counts them", noisy(), []string{"errors==0"}, result.Fail, "requests_failed"},
		{"so does one on their outcome", noisy(), []string{"http==0"}, result.Fail, "requests_failed"},
		{"they are no outage", noisy(), []string{"outage==0s"}, result.Pass, ""},
		{"a new kind", noisy().Change(60500*ms, 60550*ms, badGateway), nil, result.Fail, "requests_failed"},
		{"a new kind, tolerated", noisy().Change(90*sec, 90050*ms, badGateway), []string{"added_errors<=1"}, result.Pass, ""},
		{"a tolerance for another outcome", noisy().Change(61*sec, 61050*ms, refused), []string{"http<5%"}, result.Fail, ""},
		{"a burst", noisy().Change(60500*ms, 60750*ms, serverError), nil, result.Fail, "requests_failed"},
		{"one replica of two, briefly", noisy().Change(61*sec, 62*sec, every(2, serverError)), nil, result.Fail, ""},
		{"a higher rate", noisy().Change(61*sec, end, every(17, serverError)), nil, result.Fail, "errors_rose"},
		{"a broken class", noisy().Change(61*sec, end, ofClass("slow", serverError)), nil, result.Fail, ""},
		{"an earlier outage excuses none", deployed().Change(20*sec, 22*sec, badGateway).Change(60*sec+ms, 61*sec, badGateway),
			nil, result.Fail, "requests_failed"},
		{"nor is it the deploy's", deployed().Change(20*sec, 22*sec, badGateway), nil, result.Pass, ""},
		{"a cold start excuses nothing", deployed().Change(0, 100*ms, badGateway).Change(61*sec, 61050*ms, badGateway),
			nil, result.Fail, "requests_failed"},
		{"broken all along", deployed().Change(0, end, every(11, serverError)), nil, result.Fail, "still_failing"},
		{"down all along", deployed().Change(0, end, refused), nil, result.Fail, "still_failing"},
		{"broken, and said to be", deployed().Change(0, end, every(11, serverError)), []string{"errors<20%"}, result.Pass, ""},
		{"broken under a count", deployed().Change(61*sec, end, every(7, serverError)), []string{"errors<=1000"},
			result.Fail, "still_failing"},
		{"repaired", deployed().Change(0, 60*sec, serverError).Change(60*sec, 61*sec, badGateway), nil, result.Pass,
			result.KindRepaired},
		{"a class repaired", deployed().Change(0, 61*sec, ofClass("slow", serverError)), nil, result.Pass, result.KindRepaired},
	})
}

func TestBackgroundErrorsAreCountedApart(t *testing.T) {
	t.Parallel()
	s := judged(t, noisy().Change(60500*ms, 60600*ms, badGateway))
	want := []result.Regression{{Class: "fast", Kind: result.RegressedErrors, Path: "502", Before: "0 failed", After: "2 added"}}
	if *s.BackgroundErrors != 19 || s.Counts.Errors() != 21 || !slices.Equal(s.Regressions, want) {
		t.Errorf("%d of %d are background, with %+v", *s.BackgroundErrors, s.Counts.Errors(), s.Regressions)
	}
	if len(s.Outages) != 1 || s.Outages[0].Failed != 2 || s.Outages[0].Length() != 100*ms {
		t.Errorf("outages: %+v", s.Outages)
	}
	for _, f := range s.Failures {
		if (f.Status == 500) != (f.Background == f.Count) {
			t.Errorf("%+v", f)
		}
	}
}

func TestADeployWithoutACommandHasABaselineToo(t *testing.T) {
	t.Parallel()
	switched := func() *historytest.Run {
		run := historytest.Steady(20, 100*sec).Change(0, 100*sec, taking(30*ms)).Change(60*sec, 100*sec, version("v2"))
		run.Start.Criteria.ExpectVersion = "v2"
		return run
	}
	undated := historytest.Steady(20, 100*sec).Change(0, 100*sec, every(101, serverError))
	undated.Start.Criteria.StableFor = 15 * sec
	judgeAll(t, []baselineCase{
		{"its own errors", switched().Change(0, 100*sec, every(101, serverError)), nil, result.Pass, result.KindBackground},
		{"an outage before the switch", switched().Change(20*sec, 60*sec, badGateway), nil, result.Fail, "requests_failed"},
		{"half an outage before it", switched().Change(10*sec, 60*sec, every(2, badGateway)), nil, result.Fail, ""},
		{"slower", switched().Change(60*sec, 100*sec, taking(90*ms)), nil, result.Fail, "slowdown"},
		{"nothing dates it", undated, nil, result.Fail, "requests_failed"},
	})
}

func TestSpeedIsJudgedAgainstTheBaseline(t *testing.T) {
	t.Parallel()
	after := func(change func(*history.Record)) *historytest.Run { return deployed().Change(61*sec, 100*sec, change) }
	fading := func(r *history.Record) { r.Latency = 30*ms + (120*sec-r.Due)/100 }
	judgeAll(t, []baselineCase{
		{"the same", deployed(), nil, result.Pass, ""},
		{"three times", after(taking(90 * ms)), nil, result.Fail, "slowdown"},
		{"in one class", after(ofClass("slow", taking(90*ms))), nil, result.Fail, "slowdown"},
		{"in the tail", after(every(13, taking(300*ms))), nil, result.Fail, "slowdown"},
		{"by three quarters", after(taking(52 * ms)), nil, result.Pass, "slightly_slower"},
		{"by that, against a gate", after(taking(52 * ms)), []string{"fast.slowdown<1.2x"}, result.Fail, "slowdown"},
		{"allowed", after(taking(90 * ms)), []string{"slowdown<4x"}, result.Pass, "slightly_slower"},
		{"under a latency gate", after(taking(90 * ms)), []string{"p99<1s"}, result.Pass, "slightly_slower"},
		{"beside another class's", after(taking(90 * ms)), []string{"slow.p99<1s"}, result.Fail, "slowdown"},
		{"by under 20 ms", after(taking(15*ms)).Change(0, 61*sec, taking(ms)), nil, result.Pass, "slightly_slower"},
		{"a long warm-up", deployed().Change(61*sec, 90*sec, taking(150*ms)), nil, result.Pass, ""},
		{"one that is not over", after(fading), nil, result.Inconclusive, "still_warming_up"},
		{"a stall at the end", historytest.Steady(50, 12*sec).Deploy(10*sec, 10010*ms, 0).
			Change(10*sec, 12*sec, func(r *history.Record) { r.Latency = 14*sec - r.Due }), nil, result.Inconclusive, ""},
		{"a late hiccup", deployed().Change(88*sec, 91*sec, taking(300*ms)), nil, result.Pass, ""},
		{"our own lag", after(func(r *history.Record) { r.Lag, r.Latency = 60*ms, 90*ms }), nil, result.Pass, ""},
		{"no baseline", historytest.Steady(20, 20*sec).Deploy(100*ms, sec, 0), nil, result.Pass, "speed_unchecked"},
		{"none, and a gate", historytest.Steady(20, 20*sec).Deploy(100*ms, sec, 0), []string{"slowdown<2x"},
			result.Inconclusive, "speed_unchecked"},
	})
	s := judged(t, after(ofClass("fast", taking(90*ms))))
	want := result.Regression{Class: "fast", Kind: result.RegressedLatency, Path: "p50", Before: "30 ms", After: "90 ms"}
	sides := s.Classes["fast"].Baseline
	if got := fmt.Sprint(*sides.Before.Latency.P50, *sides.After.Latency.P50); len(s.Regressions) != 1 ||
		s.Regressions[0] != want || got != "30 ms 90 ms" {
		t.Errorf("%+v, %s", s.Regressions, got)
	}
}

func TestAFewMillisecondsAreNoWarning(t *testing.T) {
	t.Parallel()
	s := judged(t, deployed().Change(0, 61*sec, taking(ms)).Change(61*sec, 100*sec, taking(6*ms)))
	if f := s.Find("slightly_slower"); f != nil {
		t.Errorf("%+v", f)
	}
}

func TestASlowTailIsToldAsOne(t *testing.T) {
	t.Parallel()
	s := judged(t, deployed().Change(61*sec, 100*sec, every(7, ofClass("fast", taking(300*ms)))))
	if f := s.Find("slowdown"); !strings.HasPrefix(f.Text, "the tail of fast is 10.0x") || !strings.Contains(f.Next, "<15x") {
		t.Errorf("%+v", f)
	}
}

func TestACandidateIsJudgedAgainstTheLiveService(t *testing.T) {
	t.Parallel()
	plain := func() *historytest.Run { return historytest.Steady(20, 60*sec).Change(0, 60*sec, taking(30*ms)) }
	with := func(change func(*history.Record)) *historytest.Run { return plain().Change(0, 60*sec, change) }
	against := func(target, live *historytest.Run) *historytest.Run {
		target.Start.Load.Against = "http://live.test/"
		for _, r := range live.Records {
			answer := &history.BaselineAnswer{
				Seq: r.Seq, Class: r.Class, Due: history.Micros(r.Due), Latency: history.Micros(r.Latency),
				Outcome: r.Outcome, Reason: r.Reason, Status: r.Status,
			}
			target.Marks = append(target.Marks, history.Mark{At: r.Due + r.Latency, Kind: answer.Kind(), Event: answer})
		}
		return target
	}
	hiccup := func() *historytest.Run { return plain().Change(20*sec, 21*sec, serverError) }
	judgeAll(t, []baselineCase{
		{"alike", against(plain(), plain()), nil, result.Pass, ""},
		{"both noisy", against(with(every(97, serverError)), with(every(101, serverError))), nil, result.Pass,
			result.KindBackground},
		{"both down together", against(hiccup(), hiccup()), nil, result.Pass, ""},
		{"only the target down", against(hiccup(), plain()), nil, result.Fail, "requests_failed"},
		{"noisier", against(with(every(17, serverError)), with(every(101, serverError))), nil, result.Fail, "errors_rose"},
		{"slower", against(with(taking(90*ms)), plain()), nil, result.Fail, "slowdown"},
		{"quicker", against(plain(), with(taking(90*ms))), nil, result.Pass, ""},
		{"the live one is not there", against(plain(), with(refused)), nil, result.Inconclusive, "no_live_baseline"},
		{"neither is", against(with(refused), with(refused)), nil, result.Fail, "requests_failed"},
		{"a path that is new", against(plain(), with(ofClass("slow", serverError))), nil, result.Pass, "live_class_fails"},
	})
}
