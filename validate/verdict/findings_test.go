package verdict_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

var refused = historytest.Fail(history.Transport, history.Refused, 0)

func version(name string) func(*history.Record) {
	return func(r *history.Record) { r.Version = name }
}

func instance(name string) func(*history.Record) {
	return func(r *history.Record) { r.Instance = name }
}

func TestTheStoryOfADeploy(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 30*sec).Deploy(10*sec, 10500*ms, 0).
		Change(2*sec, 2050*ms, badGateway).
		Change(10200*ms, 10300*ms, historytest.Fail(history.Transport, history.StaleConn, 0)).
		Change(11100*ms, 30*sec, func(r *history.Record) { r.Version, r.Instance = "v2", "b" })
	run.Start.Criteria.ExpectVersion, run.Start.Criteria.StableFor = "v2", 15*sec
	s := judged(t, run, "outage<=100ms")
	golden.Assert(t, strings.Join(storyOf(s), "\n")+"\n", t.Name()+".golden")
	if s.Verdict != result.Pass || len(s.Findings) > 0 {
		t.Errorf("findings: %v", s.Findings)
	}
	if got := asJSON(t, s.Change); got != `{"start_ms":10000,"end_ms":11100}` {
		t.Errorf("the change was %s", got)
	}
	if p := s.Classes["fast"].Phases; p.Before.Counts.HTTP != 1 || p.During.Counts.Transport != 2 || p.During.Counts.Scheduled != 21 {
		t.Error(asJSON(t, p))
	}
	if got := asJSON(t, s.Versions[0]); !strings.HasPrefix(got, `{"version":"v1","first_ms":0,"last_ms":11050,"count":219,"counts":{"scheduled":219,`) {
		t.Error(got)
	}
}

func TestADeployComesBeforeWhatItDidToRequestsInFlight(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 10*sec).Deploy(6*sec, 7*sec, 0).
		Change(4*sec, 4100*ms, func(r *history.Record) { r.Version, r.Instance, r.Latency = "v2", "b", 9*sec-r.Due }).
		Change(5*sec, 5100*ms, func(r *history.Record) { badGateway(r); r.Latency = 6100*ms - r.Due }).
		Change(sec, 1100*ms, func(r *history.Record) { r.Latency = 1200 * ms }).
		Change(6500*ms, 10*sec, func(r *history.Record) { r.Version, r.Instance = "v2", "b" })
	s := judged(t, run)
	s.Story = slices.DeleteFunc(s.Story, func(e result.Event) bool { return e.Kind == result.EventStall })
	want := []string{"6 s: deploy", "6.1 s: outage", "6.5 s: version", "6.5 s: instance", "7 s: deploy"}
	if got, p := eventsOf(s), s.Classes["fast"].Phases; !slices.Equal(got, want) || p.Before.Counts.Errors() != 0 || p.During.Counts.HTTP != 2 {
		t.Errorf("story %q, phases %s", got, asJSON(t, p))
	}
}

func TestADeployBetweenTwoRequestsStillSplitsTheRun(t *testing.T) {
	t.Parallel()
	s := judged(t, historytest.Steady(20, 4*sec).Deploy(1010*ms, 1012*ms, 3))
	if p := s.Classes["fast"].Phases; p.Before.Counts.OK != 19 || p.During.Counts.OK != 0 || p.After.Counts.OK != 53 {
		t.Error(asJSON(t, p))
	}
}

func TestOutagesJoin(t *testing.T) {
	t.Parallel()
	everySecond := func(r *history.Record) {
		if r.Seq%2 == 0 {
			badGateway(r)
		}
	}
	unsent := historytest.Fail(history.Unsent, history.Saturated, 0)
	for want, run := range map[string]*historytest.Run{
		"2 s-4.95 s":          historytest.Steady(20, 10*sec).Change(2*sec, 5*sec, everySecond),
		"2 s-7 s":             historytest.Steady(1, 10*sec).Change(2*sec, 7*sec, everySecond),
		"1 s-2 s 5 s-10 s":    historytest.Steady(20, 10*sec).Change(sec, 2*sec, badGateway).Change(5*sec, 10*sec, badGateway),
		"1 s-2 s 3.05 s-4 s":  historytest.Steady(20, 10*sec).Change(sec, 2*sec, badGateway).Change(3050*ms, 4*sec, badGateway),
		"2 s-6 s":             historytest.Steady(20, 10*sec).Change(sec, 6*sec, unsent).Change(2*sec, 2050*ms, badGateway),
		"unsent is no outage": historytest.Steady(20, 10*sec).Change(sec, 6*sec, unsent),
	} {
		var spans []string
		for _, o := range judged(t, run).Outages {
			spans = append(spans, fmt.Sprint(o.Start, "-", o.End))
		}
		if got := strings.Join(spans, " "); got != strings.TrimPrefix(want, "unsent is no outage") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func heldUntil(release time.Duration, oneIn int64) func(*history.Record) {
	return func(r *history.Record) {
		if r.Seq%oneIn == 0 {
			r.Latency += release - r.Due
		}
	}
}

func TestStallsAreFound(t *testing.T) {
	t.Parallel()
	for _, rps := range []float64{5, 20, 1000} {
		for _, oneIn := range []int64{1, 2} {
			run := historytest.Steady(rps, 40*sec).Change(10*sec, 14*sec, heldUntil(14*sec, oneIn)).Change(20*sec, 24*sec, heldUntil(24*sec, oneIn))
			s := judged(t, run)
			if len(s.Stalls) != 2 || s.Verdict != result.Pass {
				t.Errorf("%v rps, 1 in %d held: %v", rps, oneIn, s.Stalls)
				continue
			}
			if first := s.Stalls[0]; first.Start != result.Millis(10*sec) || (time.Duration(first.End)-14*sec).Abs() > 10*ms {
				t.Errorf("%v rps, 1 in %d held: %v", rps, oneIn, first)
			}
			wantText(t, "story", eventsOf(s), "10 s: stall")
		}
	}
	if s := judged(t, historytest.Steady(20, 10*sec).Change(8*sec, 10*sec, heldUntil(10*sec, 1))); len(s.Stalls) != 1 {
		t.Errorf("a stall at the very end: %v", s.Stalls)
	}
}

func TestWhatIsNoStall(t *testing.T) {
	t.Parallel()
	slower := judged(t, historytest.Steady(20, 30*sec).Change(10*sec, 30*sec, func(r *history.Record) { r.Latency += 2 * sec }))
	wantText(t, "story", eventsOf(slower), "10 s: note")
	lagging := judged(t, historytest.Steady(20, 30*sec).Change(10*sec, 12*sec, func(r *history.Record) {
		r.Lag, r.Latency = r.Lag+12*sec-r.Due, r.Latency+12*sec-r.Due
	}))
	wantFinding(t, lagging, result.LevelWarning, "started_late")
	if len(slower.Stalls)+len(lagging.Stalls) > 0 {
		t.Error(slower.Stalls, lagging.Stalls)
	}

	seed := rand.NewPCG(0, 0)
	random := rand.New(seed)
	lognormal := func(median time.Duration, sigma float64) func() time.Duration {
		return func() time.Duration { return time.Duration(float64(median) * math.Exp(sigma*random.NormFloat64())) }
	}
	sometimes := func(share float64) func() time.Duration {
		return func() time.Duration { return 5*ms + time.Duration(min(1, math.Floor(share/random.Float64())))*2*sec }
	}
	for name, latency := range map[string]func() time.Duration{
		"3 s, σ 0.4": lognormal(3*sec, 0.4), "200 ms, σ 1": lognormal(200*ms, 1), "50 ms, σ 2": lognormal(50*ms, 2),
		"1% slow": sometimes(0.01), "10% slow": sometimes(0.1), "30% slow": sometimes(0.3),
	} {
		seed.Seed(1, 2) // for each kind, since they come in any order
		for i := range 12 {
			run := historytest.Steady([]float64{5, 20, 100}[i%3], 30*sec).Change(0, 30*sec, func(r *history.Record) { r.Latency = latency().Round(ms) })
			if s := judged(t, run); len(s.Stalls) > 0 || strings.Contains(fmt.Sprint(eventsOf(s)), "note") {
				t.Errorf("%s, run %d: %q", name, i, storyOf(s))
			}
		}
	}
}

func TestExpectVersion(t *testing.T) {
	t.Parallel()
	steady := func() *historytest.Run { return historytest.Steady(20, 20*sec) }
	for _, c := range []struct {
		name string
		run  *historytest.Run
		want result.Verdict
	}{
		{"it arrived", steady().Deploy(5*sec, 6*sec, 0).Change(6*sec, 20*sec, version("v2")), result.Pass},
		{"it arrived just in time", steady().Change(19*sec, 20*sec, version("v2")), result.Pass},
		{"it arrived too late", steady().Change(19050*ms, 20*sec, version("v2")), result.Fail},
		{"it never came", steady().Deploy(5*sec, 6*sec, 0), result.Fail},
		{"it was there, with no deploy", steady().Change(0, 20*sec, version("v2")), result.Pass},
		{"it was there before the deploy", steady().Deploy(5*sec, 6*sec, 0).Change(0, 20*sec, version("v2")), result.Inconclusive},
		{"it was there before a deploy at 0", steady().Deploy(0, sec, 0).Change(0, 20*sec, version("v2")), result.Inconclusive},
		{"it was one of two before", steady().Deploy(5*sec, 6*sec, 0).Change(0, 3*sec, version("v2")).Change(4*sec, 20*sec, version("v2")), result.Pass},
		{"the old one had no name", steady().Deploy(5*sec, 6*sec, 0).Change(0, 20*sec, version("v2")).Change(0, 6*sec, version("")), result.Pass},
		{"none is named at the end", steady().Change(5*sec, 20*sec, version("v2")).Change(18*sec, 20*sec, version("")), result.Inconclusive},
		{"a failure named the old one", steady().Change(5*sec, 20*sec, version("v2")).Change(19500*ms, 19550*ms, func(r *history.Record) {
			badGateway(r)
			r.Version = "v1"
		}), result.Fail},
		{"the list is full", steady().Change(0, 20*sec, version("v2")).Change(0, 15*sec, func(r *history.Record) { r.Version = r.ID }), result.Pass},
		{"the list is full of others", steady().Change(sec, 20*sec, func(r *history.Record) { r.Version = r.ID }).Change(0, sec, version("v2")), result.Fail},
	} {
		c.run.Start.Criteria.ExpectVersion = "v2"
		if s := judged(t, c.run, "errors<=100%"); s.Verdict != c.want || len(s.Versions) > 101 {
			t.Errorf("%s: %s, %q", c.name, s.Verdict, s.Why)
		}
	}
	interrupted := steady().Deploy(5*sec, 6*sec, 0)
	interrupted.Start.Criteria.ExpectVersion, interrupted.End.Interrupted = "v2", true
	if s := judged(t, interrupted); s.Verdict != result.Inconclusive {
		t.Errorf("interrupted while the old version answered: %s", s.Verdict)
	}
}

func TestOnlyARealComebackIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := judged(t, historytest.Steady(20, 20*sec).Change(5*sec, 7*sec, version("v2")))
	wantFinding(t, s, result.LevelWarning, "version_came_back")

	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		rollout := historytest.Steady(20, 40*sec).Change(0, 40*sec, func(r *history.Record) {
			if replica := random.IntN(10); r.Due > time.Duration(replica+1)*3*sec {
				r.Version = "v2"
			}
		})
		if s := judged(t, rollout); len(s.Warnings) > 0 {
			t.Errorf("a rolling deploy: %q", s.Warnings)
		}
	}
	twoServices := historytest.Steady(5, 20*sec).Change(0, 20*sec, func(r *history.Record) { r.Version = r.Class })
	if s := judged(t, twoServices); len(s.Warnings)+len(s.Story) > 0 || s.Change != nil {
		t.Errorf("two services behind one address: %q %q %v", s.Warnings, storyOf(s), s.Change)
	}
}

func TestStability(t *testing.T) {
	t.Parallel()
	steady := func() *historytest.Run { return historytest.Steady(20, 20*sec) }
	random := rand.New(rand.NewPCG(5, 6))
	crashLoop := func(r *history.Record) { r.Instance = fmt.Sprint(r.Due / (2500 * ms)) }
	with := func(run *historytest.Run, change func(*historytest.Run)) *historytest.Run { change(run); return run }
	for _, c := range []struct {
		name string
		run  *historytest.Run
		want string
	}{
		{"quiet", steady(), "stable pass"},
		{"an early restart", steady().Change(9950*ms, 20*sec, instance("b")), "stable pass"},
		{"a late restart", steady().Change(10*sec, 20*sec, instance("b")), "unstable fail"},
		{"a late extra replica", steady().Change(15*sec, 15050*ms, instance("b")), "unstable fail"},
		{"a known replica again", steady().Change(sec, 15*sec, instance("b")), "stable pass"},
		{"a tolerated error", steady().Change(15*sec, 15050*ms, badGateway), "stable pass"},
		{"an error of another kind", steady().Change(15*sec, 15050*ms, refused), "unstable fail"},
		{"a crash loop", steady().Change(0, 20*sec, crashLoop), "unstable fail"},
		{"a crash loop at a low rate", historytest.Steady(1, 12*sec).Change(0, 20*sec, crashLoop), "unstable fail"},
		{"a crash loop beside a healthy replica", steady().Change(0, 20*sec, func(r *history.Record) {
			if r.Seq%2 == 0 {
				crashLoop(r)
			}
		}), "unstable fail"},
		{"a restart after more instances than are remembered", historytest.Steady(2000, 40*sec).
			Change(0, 20*sec, func(r *history.Record) { r.Instance = r.ID }).Change(39*sec, 40*sec, instance("z")), "unstable fail"},
		{"quiet after more instances than are remembered", historytest.Steady(2000, 40*sec).
			Change(0, 20*sec, func(r *history.Record) { r.Instance = r.ID }), "stable pass"},
		{"the first replicas are no restarts", historytest.Steady(20, 10*sec).
			Change(0, 20*sec, func(r *history.Record) { r.Instance = fmt.Sprint(random.IntN(12)) }), "stable pass"},
		{"too short", historytest.Steady(20, 9*sec), "unverified inconclusive"},
		{"no ids", steady().Change(0, 20*sec, instance("")), "unverified pass"},
		{"no ids any more, where they were asked for", with(steady().Change(5*sec, 20*sec, instance("")), func(r *historytest.Run) { r.Start.Load.InstanceSource = "--instance-field" }), "unverified inconclusive"},
		{"no ids and an error", steady().Change(0, 20*sec, instance("")).Change(15*sec, 16*sec, refused), "unstable fail"},
		{"no ids, and nobody asked", with(steady().Change(0, 20*sec, instance("")), func(r *historytest.Run) { r.Start.Criteria.StableImplied = true }), "unverified pass"},
		{"gave up", with(steady(), func(r *historytest.Run) { r.Marks = []history.Mark{{At: 20 * sec, Kind: history.GaveUp}} }), "unstable fail"},
		{"cut short", with(steady(), func(r *historytest.Run) { r.End = nil }), "unverified inconclusive"},
	} {
		c.run.Start.Criteria.StableFor = 10 * sec
		s := judged(t, c.run, "http<=100%")
		if got := fmt.Sprint(*s.Stability, " ", s.Verdict); got != c.want {
			t.Errorf("%s: %s, want %s: %q", c.name, got, c.want, s.Why)
		}
		if got := fmt.Sprint(s.Restarts); c.name == "a crash loop" && got != "[2.5 s 5 s 7.5 s 10 s 12.5 s 15 s 17.5 s]" || len(s.Restarts) > 100 {
			t.Errorf("%s: restarts %s", c.name, got)
		}
		if c.want == "unverified pass" {
			wantFinding(t, s, result.LevelWarning, "stability_unverified")
		}
	}
}

func TestFailuresAreGroupedWithAnExampleAndAdvice(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 5*sec).Change(sec, 2*sec, badGateway).Change(sec, 1200*ms, func(r *history.Record) {
		r.Conn, r.Latency = history.NewConn, 3*sec-r.Due*2
	})
	s := judged(t, run)
	if len(s.Failures) != 2 || s.Failures[0].Count != 16 || *s.Failures[1].Reused || s.Failures[1].First.ID != run.Records[20].ID {
		t.Error(asJSON(t, s.Failures))
	}
	if want := (result.Connections{Opened: 4, Reused: 96, FailedOnNew: 4, FailedOnReused: 16}); s.Connections != want {
		t.Errorf("connections: %+v", s.Connections)
	}

	adviceFor := func(to time.Duration, change func(*history.Record)) string {
		return judged(t, historytest.Steady(20, sec).Change(0, to, change)).Failures[0].Advice
	}
	seen := map[string]string{adviceFor(ms, historytest.Fail(history.Transport, "", 0)): "no reason"}
	for _, reason := range strings.Fields(`saturated local interrupted dns refused unreachable tls timeout stale_conn closed reset truncated protocol
		proxy goaway refused_stream stream_reset excess_bytes bad_encoding bad_json id_mismatch version_mismatch missing unexpected`) {
		advice := adviceFor(ms, historytest.Fail(history.Transport, history.Reason(reason), 0))
		if other, taken := seen[advice]; taken || len(advice) > 140 {
			t.Errorf("%s: advice %q is long, or that of %q", reason, advice, other)
		}
		seen[advice] = reason
	}
	wantText(t, "advice", []string{adviceFor(sec, historytest.Fail(history.Invalid, history.IDMismatch, 200))}, "--skip id")
	saturated := historytest.Fail(history.Unsent, history.Saturated, 0)
	wantText(t, "advice", []string{adviceFor(sec, saturated)}, "--start-at")
	wantText(t, "advice", []string{judged(t, historytest.Steady(20, sec).Change(ms, sec, saturated)).Failures[0].Advice}, "--concurrency")
	wantText(t, "advice", []string{adviceFor(sec, historytest.Fail(history.HTTP, history.Status, 301))}, "not followed")
	wantText(t, "advice", []string{adviceFor(sec, func(r *history.Record) {
		historytest.Fail(history.Transport, history.StaleConn, 0)(r)
		r.Latency = sec
	})}, "in flight")
}

func TestOurOwnLagIsNamedWhereItIsMuchOfTheLatency(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name         string
		until        time.Duration // of a run of 10 s
		lag, latency time.Duration
		want         string
	}{
		{"always", 10 * sec, ms / 2, ms, "our own lag (p50 500 µs) is a large part of the latency (p50 1 ms)"},
		{"in the tail", sec, 4 * ms, 5 * ms, "our own lag (p99 4 ms) is a large part of the latency (p99 5 ms)"},
		{"the tail is the server's", sec, ms, 5 * ms, ""},
	} {
		run := historytest.Steady(20, 10*sec).Change(0, 10*sec, func(r *history.Record) { r.Latency = ms })
		s := judged(t, run.Change(0, c.until, func(r *history.Record) { r.Lag, r.Latency = c.lag, c.latency }))
		got := ""
		if strings.Contains(s.Caveats[0], "own lag") {
			got = s.Caveats[0]
		}
		if got != c.want {
			t.Errorf("%s: %q", c.name, s.Caveats)
		}
	}
}

func TestWarningsAndCaveats(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 60*sec)
	run.Start.Load.Demo, run.Start.Warnings = true, []string{"from the start"}
	run.Marks = []history.Mark{{Kind: history.Warning, Text: "from a mark"}, {Kind: history.Warning, Text: "from a mark"}}
	s := judged(t, run)
	if len(s.Warnings) != 3 {
		t.Fatalf("warnings: %q", s.Warnings)
	}
	for i, part := range []string{"demo backend", "from the start", "from a mark"} {
		wantText(t, "warning", s.Warnings[i:i+1], part)
	}
	want := []string{
		"an outage shorter than 50 ms could fall between two requests",
		"the true error rate could be up to 0.249% (95% confidence)", // 1 - 0.05^(1/1200)
		"slow has 120 samples, so its p99.9 is just the slowest",
	}
	if !slices.Equal(s.Caveats, want) {
		t.Errorf("caveats: %q", s.Caveats)
	}
	misspelt := historytest.Steady(20, sec).Change(0, ms, func(r *history.Record) { r.Class = "Slow" })
	misspelt.Start = history.Start{}
	wantFinding(t, judged(t, misspelt), result.LevelWarning, "classes_alike")
	wantFinding(t, judged(t, historytest.Steady(20, 5*sec).Deploy(sec, 2*sec, 0)), result.LevelWarning, "version_unchanged")
}

func TestAnEventThatDescribesItselfJoinsTheStory(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 5*sec)
	eviction := &reporttest.Eviction{}
	run.Marks = []history.Mark{{At: 2 * sec, Kind: eviction.Kind(), Event: eviction, Ignorable: true}}
	if s := judged(t, run); !slices.Equal(eventsOf(s), []string{"2 s: note"}) || s.Verdict != result.Pass {
		t.Error(s.Verdict, s.Story)
	}
}
