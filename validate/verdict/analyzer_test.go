package verdict_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

func summarize(t testing.TB, options verdict.Options, play func(history.Sink) error) *result.Summary {
	t.Helper()
	a := verdict.New(options)
	err := play(a)
	s, summaryErr := a.Summary()
	if err := errors.Join(err, summaryErr, a.Close()); err != nil {
		t.Fatal(err)
	}
	return s
}

func judged(t testing.TB, run *historytest.Run, asserts ...string) *result.Summary {
	t.Helper()
	run.Start.Criteria.Asserts = asserts
	return summarize(t, verdict.Options{}, run.Play)
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func badGateway(r *history.Record) { historytest.Fail(history.HTTP, history.Status, 502)(r) }

func wantText(t *testing.T, what string, lines []string, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), part) {
		t.Errorf("%s lacks %q: %q", what, part, lines)
	}
}

func wantFinding(t *testing.T, s *result.Summary, level result.Level, kind result.Kind) {
	t.Helper()
	if f := s.Find(kind); f == nil || f.Level != level {
		t.Errorf("no %s finding %q among %v", level, kind, slices.Concat(s.Findings, s.Scope))
	}
}

func storyOf(s *result.Summary) (lines []string) {
	for _, e := range s.Story {
		lines = append(lines, fmt.Sprint(e.At, ": ", e.Text))
	}
	return lines
}

func eventsOf(s *result.Summary) (lines []string) {
	for _, e := range s.Story {
		lines = append(lines, fmt.Sprint(e.At, ": ", e.Kind))
	}
	return lines
}

// naiveOutages applies the definition directly, to records in order of due time.
func naiveOutages(records []history.Record, end time.Duration) (spans []result.Span, failed []int64) {
	for i, r := range records {
		if !r.Outcome.Failed() {
			continue
		}
		until := end
		if next := slices.IndexFunc(records[i:], func(r history.Record) bool { return r.Outcome == history.OK }); next >= 0 {
			until = records[i+next].Due
		}
		if n := len(spans); n == 0 || r.Due-time.Duration(spans[n-1].End) > sec {
			spans, failed = append(spans, result.Span{Start: result.Millis(r.Due)}), append(failed, 0)
		}
		spans[len(spans)-1].End = result.Millis(until)
		failed[len(failed)-1]++
	}
	return spans, failed
}

func checkGroup(t *testing.T, name string, got result.Group, records []history.Record, keep func(history.Record) bool) {
	t.Helper()
	var counts result.Counts
	var latencies []time.Duration
	reasons := map[history.Reason]int64{}
	for _, r := range records {
		if !keep(r) {
			continue
		}
		if counts.Add(r.Outcome); r.Outcome != history.OK {
			reasons[r.Reason]++
		}
		if r.Outcome != history.Unsent && !r.Warmup {
			latencies = append(latencies, r.Latency)
		}
	}
	if got.Counts != counts || !reflect.DeepEqual(got.Reasons, reasons) {
		t.Errorf("%s: got %+v %v, want %+v %v", name, got.Counts, got.Reasons, counts, reasons)
	}
	slices.Sort(latencies)
	l := got.Latency
	for permille, figure := range map[int]*result.Millis{500: l.P50, 900: l.P90, 990: l.P99, 999: l.P999, 1000: l.Max} {
		if (figure == nil) != (len(latencies) == 0) {
			t.Fatalf("%s: quantile %d is %v with %d samples", name, permille, figure, len(latencies))
		}
		if figure == nil {
			continue
		}
		if want := latencies[(len(latencies)*permille+999)/1000-1]; math.Abs(float64(*figure)/float64(want)-1) > 0.001 {
			t.Errorf("%s: quantile %d is %v, want %v", name, permille, *figure, want)
		}
	}
}

func TestSummaryMatchesANaiveAnalysis(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		// A failure that took long may be dated by its end, which has its own test.
		run := historytest.Eventful(seed).Change(0, time.Hour, func(r *history.Record) {
			if r.Outcome.Failed() {
				r.Latency = min(r.Latency, 50*ms)
			}
		})
		s := judged(t, run, "slow.outage<1h")
		checkGroup(t, "all", s.Group, run.Records, func(history.Record) bool { return true })
		for mode, g := range s.ConnModes {
			checkGroup(t, string(mode), *g, run.Records, func(r history.Record) bool { return r.Mode == mode })
		}
		for name, class := range s.Classes {
			checkGroup(t, name, class.Group, run.Records, func(r history.Record) bool { return r.Class == name })
			if class.Phases == nil {
				continue
			}
			for side, g := range map[int]result.Group{-1: class.Phases.Before, 0: class.Phases.During, 1: class.Phases.After} {
				checkGroup(t, fmt.Sprint(name, " phase ", side), g, run.Records, func(r history.Record) bool {
					due := result.Millis(r.Due)
					return r.Class == name && cmp.Compare(due, min(max(due, s.Change.Start), s.Change.End)) == side
				})
			}
		}
		spans, failed := naiveOutages(run.Records, run.End.At)
		if len(s.Outages) != len(spans) {
			t.Fatalf("seed %d: outages %v, want %v", seed, s.Outages, spans)
		}
		for i, o := range s.Outages {
			if o.Span != spans[i] || o.Failed != failed[i] {
				t.Errorf("outage %v, want %v with %d failed", o, spans[i], failed[i])
			}
		}
		slow := slices.DeleteFunc(slices.Clone(run.Records), func(r history.Record) bool { return r.Class != "slow" })
		spans, _ = naiveOutages(slow, run.End.At)
		longest := 0.0
		for _, span := range spans {
			longest = max(longest, float64(time.Duration(span.End-span.Start).Microseconds())/1000)
		}
		if got := s.Asserts[0].Value; got != nil && *got != longest {
			t.Errorf("slow.outage is %v, want %v", *got, longest)
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// everything returns all that the analysis makes of records in one order.
func everything(t *testing.T, run *historytest.Run, order []history.Record) string {
	var seconds strings.Builder
	s := summarize(t, verdict.Options{OnSecond: func(row result.Second) error {
		_, err := fmt.Fprintln(&seconds, row.Second, row.Class, row.Counts, row.Latency.Quantile(0.5))
		return err
	}}, func(sink history.Sink) error { return run.PlayIn(order, sink) })
	return asJSON(t, s) + asJSON(t, s.Overview) + seconds.String()
}

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		run := historytest.Eventful(seed)
		run.Start.Criteria = history.Criteria{ExpectVersion: "v2", StableFor: 2 * sec}
		if seed%2 == 0 {
			run.Deploy(2*sec, 4*sec, 0)
		}
		want := everything(t, run, run.Records)
		shuffled := slices.Clone(run.Records)
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(shuffled), reflect.Swapper(shuffled))
		if everything(t, run, shuffled) != want {
			t.Fatalf("seed %d: shuffling changed the result", seed)
		}
		for i := range shuffled {
			if shuffled[i].Seq > 0 { // advice on unsent requests asks for the first
				shuffled[i].Seq = history.Unknown
			}
		}
		if everything(t, run, shuffled) != want {
			t.Fatalf("seed %d: losing the sequence numbers changed the result", seed)
		}
	}
}

func TestOneVeryLateRecordChangesNothing(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(6000, 15*sec).Change(3*sec, 3100*ms, badGateway).
		Change(14*sec, 15*sec, func(r *history.Record) { r.Version = "v2" })
	late := slices.Concat(run.Records[:100], run.Records[101:], run.Records[100:101])
	if everything(t, run, late) != everything(t, run, run.Records) {
		t.Error("sorting in a temporary file changed the result")
	}
}

func TestALoneShardIsJudgedOnItsShareAsItGoes(t *testing.T) {
	t.Parallel()
	a := verdict.New(verdict.Options{})
	defer a.Close()
	run := historytest.Steady(40, 5*sec).Change(sec, 2*sec, badGateway).Shard(2, 4)
	run.Start.Criteria.Asserts = []string{"outage<=1s"}
	if err := run.Play(a); err != nil || a.Broken() {
		t.Fatal(err, a.Broken())
	}
	if s, _ := a.Summary(); s.Verdict != result.Pass || s.Counts.Scheduled != 50 || *s.Asserts[0].Value != 1000 {
		t.Error(asJSON(t, s))
	}
}

func TestWhatCannotPass(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		why      result.Kind
		complete bool
		change   func(*historytest.Run)
	}{
		{"cut_short", false, func(r *historytest.Run) { r.End = nil }},
		{"interrupted", false, func(r *historytest.Run) { r.End.Interrupted = true }},
		{"wrong_total", false, func(r *historytest.Run) { r.Records = r.Records[1:] }},
		{"out_of_place", false, func(r *historytest.Run) { r.Records[50] = r.Records[10] }},
		{"failed_fast", false, func(r *historytest.Run) { r.Marks = []history.Mark{{At: 5 * sec, Kind: history.FailFast}} }},
		{"none_sent", true, func(r *historytest.Run) { r.Records, r.End.Scheduled = nil, 0 }},
		{"unsent", true, func(r *historytest.Run) {
			r.Change(sec, 1100*ms, historytest.Fail(history.Unsent, history.Saturated, 0))
		}},
		{"bodies_unchecked", true, func(r *historytest.Run) { r.Records[3].TooLarge = history.CheckExpect }},
		{"deploy_never_began", true, func(r *historytest.Run) { r.Start.Criteria.Deploy = true }},
		{"deploy_unfinished", true, func(r *historytest.Run) { r.Marks = r.Deploy(sec, 2*sec, 0).Marks[:1] }},
		{"deploy_failed", true, func(r *historytest.Run) { r.Deploy(sec, 2*sec, 7) }},
		{"deploy_failed", true, func(r *historytest.Run) { r.Deploy(sec, 2*sec, -1) }},
		{"deploy_timed_out", true, func(r *historytest.Run) { r.Deploy(sec, 2*sec, 0).Marks[1].TimedOut = true }},
		{"deploy_outlasted_load", true, func(r *historytest.Run) { r.Deploy(sec, 6*sec, 0) }},
	} {
		run := historytest.Steady(20, 5*sec)
		c.change(run)
		s := judged(t, run)
		if s.Verdict != result.Inconclusive || s.Complete != c.complete {
			t.Errorf("%s: %s, complete %v", c.why, s.Verdict, s.Complete)
		}
		wantFinding(t, s, result.LevelInconclusive, c.why)
		if s := judged(t, run.Change(3*sec, 4*sec, badGateway), "errors==0"); len(run.Records) > 0 && s.Verdict != result.Fail {
			t.Errorf("%s outranked a broken gate", c.why)
		}
	}
}

func TestJSONHasNoNullListsAndNoFiguresWithoutSamples(t *testing.T) {
	t.Parallel()
	for _, run := range []*historytest.Run{{}, historytest.Steady(20, sec)} {
		var nulls []string
		var walk func(key string, value any)
		walk = func(key string, value any) {
			switch value := value.(type) {
			case nil:
				nulls = append(nulls, key)
			case map[string]any:
				for key, inner := range value {
					walk(key, inner)
				}
			}
		}
		var document any
		if err := json.Unmarshal([]byte(asJSON(t, judged(t, run))), &document); err != nil {
			t.Fatal(err)
		}
		walk("", document)
		figures := strings.Fields("p50 p90 p99 p99.9 max streams sessions journeys writes assets deploy change rollout background_errors baseline regressions stability phases confirmed suspected suspected_retries executed_twice")
		for _, key := range nulls {
			if !slices.Contains(figures, key) {
				t.Errorf("%s is null", key)
			}
		}
		if slices.Contains(nulls, "p50") != (len(run.Records) == 0) || !slices.Contains(nulls, "confirmed") {
			t.Errorf("with %d records, these are null: %v", len(run.Records), nulls)
		}
	}
}

func TestSecondsComeInOrderForEveryClass(t *testing.T) {
	t.Parallel()
	var rows []string
	summarize(t, verdict.Options{OnSecond: func(s result.Second) error {
		rows = append(rows, fmt.Sprint(s.Second, " ", s.Class, " ", s.Counts.OK, "+", s.Counts.HTTP, " of ", s.Latency.Count()))
		return nil
	}}, historytest.Steady(5, 2*sec).Change(0, 300*ms, func(r *history.Record) { r.Warmup = true }).Change(sec, 1100*ms, badGateway).Play)
	if want := []string{"0 fast 5+0 of 3", "0 slow 0+0 of 0", "1 fast 3+1 of 4", "1 slow 1+0 of 1"}; !slices.Equal(rows, want) {
		t.Errorf("got %q, want %q", rows, want)
	}

	full := errors.New("disk full")
	a := verdict.New(verdict.Options{OnSecond: func(result.Second) error { return full }})
	if err := historytest.Steady(5, sec).Play(a); err != nil {
		t.Fatal(err)
	}
	if s, err := a.Summary(); s == nil || !errors.Is(err, full) {
		t.Errorf("a failed last row gave %v, %v", s, err)
	}
}

func TestListsAreCappedAndCountsAreNot(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(1, 4000*sec).Change(0, 4000*sec, func(r *history.Record) {
		r.Class = fmt.Sprint("c", r.Seq)
		if r.Seq%3 == 0 || r.Seq > 3900 && r.Seq < 3910 {
			historytest.Fail(history.Transport, history.Reason(r.Class), 0)(r)
		}
	})
	run.Start.Load.Classes = nil
	run.Records[3999].Due = 4e12 * ms
	s := judged(t, run, "outage<10s", "c3000.transport==0")
	var binned int64
	for _, bin := range s.Overview {
		binned += bin.Counts.Scheduled
	}
	if len(s.Classes) != 101 || len(s.Reasons) > 64 || len(s.Overview) > 600 || binned != 4000 || len(s.Story) > 10 {
		t.Errorf("%d classes, %d reasons, %d bins of %d requests, %d events", len(s.Classes), len(s.Reasons), len(s.Overview), binned, len(s.Story))
	}
	if len(s.Outages) != 1000 || s.OutageCount != 1331 || s.Outages[999].Start != result.Millis(3900*sec) {
		t.Errorf("%d of %d outages, the last %v", len(s.Outages), s.OutageCount, s.Outages[999])
	}
	if *s.Asserts[0].Value != 10_000 || *s.Asserts[1].Value != 1 {
		t.Error(asJSON(t, s.Asserts))
	}
	wantFinding(t, s, result.LevelWarning, "too_many_classes")
}

func TestRecordsCostNoAllocation(t *testing.T) {
	run := historytest.Steady(10_000, 12*sec)
	a := verdict.New(verdict.Options{OnSecond: func(result.Second) error { return nil }})
	defer a.Close()
	if err := errors.Join(a.Start(run.Start), a.Records(run.Records[:80_000])); err != nil {
		t.Fatal(err)
	}
	rest := run.Records[80_000:]
	perThousand := testing.AllocsPerRun(30, func() {
		_ = a.Records(rest[:1000])
		rest = rest[1000:]
	})
	if perThousand > 10 {
		t.Errorf("%v allocations for a thousand records", perThousand)
	}
}

func BenchmarkAnalyzer(b *testing.B) {
	const rps = 80_000
	for _, name := range []string{"ok", "failing"} {
		b.Run(name, func(b *testing.B) {
			batch := historytest.Steady(rps, 10*ms)
			if name == "failing" {
				batch.Change(0, sec, badGateway)
			}
			a := verdict.New(verdict.Options{})
			defer a.Close()
			err := a.Start(batch.Start)
			b.ReportAllocs()
			for done := 0; done < b.N && err == nil; done += len(batch.Records) {
				err = a.Records(batch.Records)
				for i := range batch.Records {
					batch.Records[i].Seq += int64(len(batch.Records))
					batch.Records[i].Due += 10 * ms
				}
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

func TestAnEndJudgedOnSomeResponsesSaysSo(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 5*sec).Change(0, 5*sec, func(r *history.Record) { r.Version, r.Instance = "v2", "a" })
	run.Start.Criteria = history.Criteria{ExpectVersion: "v2", StableFor: 2 * sec}
	if s := judged(t, run); len(s.Warnings) != 0 {
		t.Errorf("warnings: %q", s.Warnings)
	}
	s := judged(t, run.Change(4*sec, 4500*ms, func(r *history.Record) { r.Version, r.Instance = "", "" }))
	wantFinding(t, s, result.LevelWarning, "some_without_version")
	wantFinding(t, s, result.LevelWarning, "some_without_instance")
}
