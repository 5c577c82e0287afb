package verdict_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestARolloutNeedsNoExpectedVersion(t *testing.T) {
	t.Parallel()
	upgraded := func() *historytest.Run { return deploy().Change(6*sec, 20*sec, version("v2")) }
	waited := func(run *historytest.Run) *historytest.Run {
		return edited(run, func(r *historytest.Run) { r.Start.Criteria.StableFor = 4 * sec })
	}
	inBody := func(r *history.Record) { r.VersionGuessed = true }
	documents := func(of func(seq int64) int64) *historytest.Run {
		own := func(r *history.Record) { r.Version = fmt.Sprint(of(r.Seq)) }
		return waited(deploy().Change(0, 20*sec, own).Change(0, 20*sec, inBody))
	}
	checkCases(t, nil, []evidenceCase{
		{"finished", waited(upgraded()), "", result.Pass, ""},
		{"finished by degrees", waited(upgraded().Change(6*sec, 12*sec, only(3, version("v1")))), "", result.Pass, ""},
		{"finished just before the end", deploy().Change(19500*ms, 20*sec, version("v2")), "", result.Pass, ""},
		{"a reload that changes no version", waited(deploy()), "", result.Pass, ""},
		{"two versions all along", waited(deploy().Change(0, 20*sec, only(3, version("b")))), "", result.Pass, ""},
		{"another service stays as it was", waited(upgraded().Change(0, 20*sec, inClass("slow", version("7")))), "", result.Pass, ""},

		{"rolled back", deploy().Change(6*sec, 8*sec, version("v2")), "", result.Fail, "rolled_back"},
		{"a canary was", deploy().Change(6*sec, 7*sec, only(10, version("v2"))), "", result.Fail, "rolled_back"},
		{"by the JSON field", deploy().Change(6*sec, 8*sec, version("v2")).Change(0, 20*sec, inBody), "", result.Fail, "rolled_back"},
		{"to a version with no name", deploy().Change(0, 20*sec, version("")).Change(6*sec, 8*sec, version("v2")), "", result.Fail, "rolled_back"},
		{"by the polls", polled(func(n int) string { return []string{"v2", "v1"}[n/200] }), "", result.Fail, "rolled_back"},
		{"unfinished", waited(upgraded().Change(6*sec, 20*sec, only(3, version("v1")))), "", result.Fail, "rollout_unfinished"},
		{"unfinished, in a short run", upgraded().Change(6*sec, 20*sec, only(3, version("v1"))), "", result.Inconclusive, "rollout_unfinished"},
		{"no deploy is judged", historytest.Steady(20, 20*sec).Change(6*sec, 8*sec, version("v2")), "", result.Pass, ""},

		{"documents have versions of their own", documents(func(seq int64) int64 { return seq * seq % 7 }), "", result.Pass, ""},
		{"each write raises one", documents(func(seq int64) int64 { return seq / 3 }), "", result.Pass, ""},
		{"a rare one is first met after the deploy", documents(func(seq int64) int64 { return seq % 130 / 129 }), "", result.Pass, ""},
	})
}

func TestDocumentsWithVersionsOfTheirOwnPass(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		rare := []float64{0.003, 0.01, 0.03, 0.3}[seed%4]
		run := deploy().Change(0, 20*sec, func(r *history.Record) {
			if r.Version, r.VersionGuessed = "1", true; random.Float64() < rare {
				r.Version = fmt.Sprint(2 + random.IntN(3))
			}
		})
		if s := judged(t, run); s.Verdict != result.Pass {
			t.Errorf("seed %d: %s", seed, s.Headline)
		}
	}
}

// restarted returns a deploy whose slow requests take 2 s, and all begin again at 5.5 s.
func restarted() *historytest.Run {
	return deploy().Change(0, 20*sec, func(r *history.Record) {
		if r.Seq%4 < 2 {
			r.Class, r.Latency = "fast", r.Latency%(100*ms)
			return
		}
		r.Class, r.Latency = "slow", 2*sec+r.Latency%(100*ms)
		if r.Due < 5500*ms && r.Due+r.Latency > 5500*ms {
			r.Latency += 5500*ms - r.Due
		}
	})
}

func TestSuspectedRetriesNeedClearing(t *testing.T) {
	t.Parallel()
	refused := func(r *history.Record) { r.Retries = 1 }
	checkCases(t, nil, []evidenceCase{
		{"nothing clears them", restarted(), "", result.Inconclusive, "retries_suspected"},
		{"a gate allows them", restarted(), "suspected_retries<=100%", result.Pass, ""},
		{"for another class", restarted(), "fast.retries<=5", result.Inconclusive, "retries_suspected"},
		{"no deploy is judged", edited(restarted(), func(r *historytest.Run) { r.Marks, r.Start.Criteria.Deploy = nil, false }), "", result.Pass, ""},
		{"a refused connection was retried", deploy().Change(5*sec, 6*sec, refused), "", result.Pass, ""},
	})
}

func TestABackendLogImpliesItsGate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lines   func(history.Record) string
		asserts []string
		want    result.Verdict
	}{
		"once each clears the suspicion": {func(r history.Record) string { return "start " + r.ID + "\n" }, nil, result.Pass},
		"two lines each":                 {func(r history.Record) string { return "start " + r.ID + "\ndone " + r.ID + "\n" }, nil, result.Pass},
		"some twice":                     {someTwice, nil, result.Fail},
		"which a gate allows":            {someTwice, []string{"executed_twice<=40"}, result.Pass},
		"the wrong log":                  {func(history.Record) string { return "nothing\n" }, nil, result.Inconclusive},
	} {
		run := restarted()
		run.Start.Criteria.BackendLogs, run.Start.Criteria.Asserts = []string{"log"}, c.asserts
		var log strings.Builder
		for _, r := range run.Records {
			log.WriteString(c.lines(r))
		}
		open := func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(log.String())), nil }
		analyzer := verdict.New(verdict.Options{OpenLog: open})
		if err := run.Play(analyzer); err != nil {
			t.Fatal(err)
		}
		if s, err := analyzer.Summary(); err != nil || s.Verdict != c.want {
			t.Errorf("%s: %s %q, %v", name, s.Verdict, s.Why, err)
		}
	}
}

func someTwice(r history.Record) string {
	if r.Seq%10 == 0 {
		return "start " + r.ID + "\nstart " + r.ID + "\n"
	}
	return "start " + r.ID + "\n"
}

func TestWhatWasAskedForAndNeverSeenIsInconclusive(t *testing.T) {
	t.Parallel()
	silent := func(ask func(*history.Load)) *historytest.Run {
		run := deploy().Change(0, 20*sec, func(r *history.Record) { r.Version, r.Instance = "", "" })
		run.Start.Criteria.StableFor = 5 * sec
		ask(&run.Start.Load)
		return run
	}
	tooLarge := func(r *history.Record) { r.TooLarge = history.CheckJSON }
	checkCases(t, nil, []evidenceCase{
		{"nothing was asked", silent(func(*history.Load) {}), "", result.Pass, ""},
		{"an instance id", silent(func(l *history.Load) { l.InstanceSource = "--instance-header" }), "", result.Inconclusive, ""},
		{"a version", silent(func(l *history.Load) { l.VersionSource = "--version-regex" }), "", result.Inconclusive, ""},
		{"a version's URL", silent(func(l *history.Load) { l.VersionURL = "http://127.0.0.1/v" }), "", result.Inconclusive, ""},
		{"the proxy's attempts", silent(func(l *history.Load) { l.AttemptsHeader = "X-Upstream" }), "", result.Inconclusive, ""},
		{"a body", deploy().Change(7*sec, 8*sec, tooLarge), "", result.Inconclusive, "bodies_unchecked"},
	})
}

func TestHarmFailsADeployOfFixedLength(t *testing.T) {
	t.Parallel()
	instanceEvery := func(life time.Duration) func(*history.Record) {
		return func(r *history.Record) { r.Instance = fmt.Sprint("b", int64((r.Due-6*sec)/life)) }
	}
	slower := edited(deploy().Change(6*sec, 20*sec, func(r *history.Record) { r.Latency += 2 * sec }),
		func(r *historytest.Run) { r.Start.Criteria.StableFor = 5 * sec })
	checkCases(t, nil, []evidenceCase{
		{"a crash loop", deploy().Change(6*sec, 20*sec, instanceEvery(2*sec)), "", result.Fail, "crash_loop"},
		{"one restart", deploy().Change(6*sec, 20*sec, instanceEvery(time.Hour)), "", result.Pass, ""},
		{"held to the end", slower, "", result.Fail, ""},
		{"which a gate allows", slower, "p99<3s", result.Pass, ""},
	})
}
