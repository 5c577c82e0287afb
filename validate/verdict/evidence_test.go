package verdict_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// deploy returns 20 s at 20 requests a second, with half of them on new
// connections, and a command that runs from 5 s to 6 s.
func deploy() *historytest.Run {
	run := historytest.Steady(20, 20*sec).Deploy(5*sec, 6*sec, 0).Change(0, 20*sec, func(r *history.Record) {
		if r.Seq%2 == 1 {
			r.Mode, r.Conn = history.Fresh, history.NewConn
		}
	})
	run.Start.Load.Conn = history.Auto
	return run
}

type evidenceCase struct {
	name    string
	run     *historytest.Run
	asserts string
	want    result.Verdict
	kind    result.Kind // of one of its findings; empty for any
}

// checkCases holds each case to its verdict and its finding. Their wording is kept in a golden file,
// which go test -update rewrites.
func checkCases(t *testing.T, criteria func(*history.Criteria), cases []evidenceCase) {
	t.Helper()
	var wording strings.Builder
	for _, c := range cases {
		if criteria != nil {
			criteria(&c.run.Start.Criteria)
		}
		s := judged(t, c.run, strings.Fields(c.asserts)...)
		found := s.Find(c.kind)
		if s.Verdict != c.want || c.kind != "" && found == nil {
			t.Errorf("%s: want %s with %q, got %s: %v", c.name, c.want, c.kind, s.Verdict, s.Findings)
		} else if found != nil {
			fmt.Fprintf(&wording, "%s\n  %s: %s\n", c.name, found.Kind, strings.TrimSpace(found.Text+"\n  "+found.Next))
		}
	}
	golden.Assert(t, wording.String(), t.Name()+".golden")
}

// only applies a change to every nth request.
func only(n int64, change func(*history.Record)) func(*history.Record) {
	return func(r *history.Record) {
		if r.Seq%n == 0 {
			change(r)
		}
	}
}

func inClass(name string, change func(*history.Record)) func(*history.Record) {
	return func(r *history.Record) {
		if r.Class == name {
			change(r)
		}
	}
}

func slower(by time.Duration) func(*history.Record) {
	return func(r *history.Record) { r.Latency += by }
}

func edited(run *historytest.Run, edit func(*historytest.Run)) *historytest.Run {
	edit(run)
	return run
}

func TestADeployNeedsEvidenceAfterIt(t *testing.T) {
	t.Parallel()
	reused := func(r *history.Record) { r.Mode, r.Conn = history.Reuse, history.ReusedConn }
	checkCases(t, nil, []evidenceCase{
		{"healthy", deploy(), "", result.Pass, "load_after_deploy"},
		{"no request followed", edited(deploy(), func(r *historytest.Run) { r.Records, r.End.Scheduled = r.Records[:100], 100 }),
			"", result.Inconclusive, "no_request_after_deploy"},
		{"a class did not follow", deploy().Change(6*sec, 20*sec, func(r *history.Record) { r.Class = "fast" }),
			"", result.Inconclusive, "class_not_sent"},
		{"no new connection followed", deploy().Change(6*sec, 20*sec, reused), "", result.Inconclusive, "no_new_connection"},
		{"new connections were forbidden", edited(deploy().Change(0, 20*sec, reused), func(r *historytest.Run) { r.Start.Load.Conn = history.Reuse }),
			"", result.Pass, "new_connections_unchecked"},
		{"nothing showed a change", deploy().Change(0, 20*sec, version("")), "", result.Pass, "change_unchecked"},
		{"a lone shard missed a class", historytest.Steady(20, 5*sec).Shard(0, 2), "", result.Pass, "class_not_sent"},
		{"a mark of an unknown kind", edited(deploy(), func(r *historytest.Run) { r.Marks = append(r.Marks, history.Mark{At: 7 * sec, Kind: "x"}) }),
			"", result.Inconclusive, "unknown_mark"},
		{"one that may be ignored", edited(deploy(), func(r *historytest.Run) {
			r.Marks = append(r.Marks, history.Mark{At: 7 * sec, Kind: "x", Ignorable: true})
		}), "", result.Pass, ""},
		{"request 0 twice", edited(deploy(), func(r *historytest.Run) { r.Records[1] = r.Records[0] }), "", result.Inconclusive, "out_of_place"},
		{"a request twice, at another time", edited(deploy(), func(r *historytest.Run) { r.Records[8].Seq = 3 }), "", result.Inconclusive, "out_of_place"},
	})
}

func TestAToleratedOutageMustEnd(t *testing.T) {
	t.Parallel()
	steady := func() *historytest.Run { return historytest.Steady(20, 10*sec) }
	checkCases(t, nil, []evidenceCase{
		{"it ended", steady().Change(5*sec, 5500*ms, badGateway), "outage<=1s", result.Pass, ""},
		{"dead for good", steady().Change(9500*ms, 10*sec, badGateway), "outage<=1s", result.Inconclusive, "outage_unended"},
		{"dead for good, by count", steady().Change(9500*ms, 10*sec, badGateway), "errors<10%", result.Inconclusive, "outage_unended"},
		{"one of two replicas is", steady().Change(9500*ms, 10*sec, only(2, badGateway)), "outage<=1s", result.Inconclusive, "outage_unended"},
		{"a rare class is", historytest.Steady(4, 20*sec).Change(5*sec, 19900*ms, inClass("slow", badGateway)).Change(19*sec, 20*sec, func(r *history.Record) { r.Class = "fast"; r.Outcome = history.OK }),
			"outage<=1s", result.Inconclusive, "outage_unended"},
		{"a steady share of errors hits the last request", steady().Change(0, 10*sec, func(r *history.Record) {
			if r.Seq%20 == 19 {
				badGateway(r)
				r.Class = "fast"
			}
		}), "errors<10%", result.Pass, ""},
		{"failures were asked for", steady().Change(5*sec, 10*sec, badGateway), "http>=50", result.Pass, ""},
	})
}

// polled returns a deploy whose polls find v1 before it, and after it the version
// that is given for each.
func polled(after func(n int) string) *historytest.Run {
	run := deploy()
	run.Start.Load.VersionURL = "http://127.0.0.1:8080/version"
	for n := range 400 {
		at := time.Duration(n) * 50 * ms
		poll := &history.VersionPoll{Due: history.Micros(at), Version: "v1"}
		if at > 6*sec {
			poll.Version = after(n)
		}
		run.Marks = append(run.Marks, history.Mark{At: at + ms, Kind: poll.Kind(), Event: poll})
	}
	slices.SortFunc(run.Marks, func(a, b history.Mark) int { return cmp.Compare(a.At, b.At) })
	return run
}

func TestAVersionNeedsEnoughSightings(t *testing.T) {
	t.Parallel()
	upgraded := func() *historytest.Run { return deploy().Change(6*sec, 20*sec, version("v2")) }
	onlySlowNamesIt := inClass("fast", version(""))
	checkCases(t, func(c *history.Criteria) { c.ExpectVersion = "v2" }, []evidenceCase{
		{"many", upgraded(), "", result.Pass, "version_alone"},
		{"twenty", upgraded().Change(0, 10*sec, version("v1")).Change(0, 20*sec, onlySlowNamesIt), "", result.Pass, "version_alone"},
		{"nineteen", upgraded().Change(0, 10500*ms, version("v1")).Change(0, 20*sec, onlySlowNamesIt), "", result.Inconclusive, "few_answers"},
		{"the old one keeps coming back", upgraded().Change(6*sec, 20*sec, only(25, version("v1"))), "", result.Inconclusive, "few_answers"},
		{"it came back, long ago", upgraded().Change(6*sec, 8*sec, only(25, version("v1"))), "", result.Pass, ""},
		{"a replica of a nameless old version is left", upgraded().Change(0, 6*sec, version("")).Change(6*sec, 20*sec, only(4, version(""))),
			"", result.Inconclusive, "many_without_version"},
		{"every poll says so", polled(func(int) string { return "v2" }), "", result.Pass, ""},
		{"every second poll fails", polled(func(n int) string { return []string{"v2", ""}[n%2] }), "", result.Inconclusive, "many_without_version"},
		{"a document has a version of its own", upgraded().Change(0, 20*sec, inClass("fast", version("7"))), "", result.Inconclusive, "classes_disagree"},
		{"one service was left behind", upgraded().Change(0, 20*sec, inClass("fast", version("v1"))), "", result.Fail, "version_lingered"},
		{"it was there, and only one class says so", deploy().Change(0, 20*sec, version("v2")).Change(0, 20*sec, onlySlowNamesIt),
			"", result.Inconclusive, "version_was_there"},
	})
	for _, c := range []struct {
		expected, shown string
		want            result.Verdict
	}{
		{"3f2a9c1", "3f2a9c1d04be", result.Pass},
		{"3F2A9C1D04BE", "3f2a9c1", result.Pass},
		{"3f2a9c", "3f2a9c1d04be", result.Fail},
		{"2026010", "20260102", result.Fail},
		{"release", "release-2", result.Fail},
	} {
		run := deploy().Change(6*sec, 20*sec, version(c.shown))
		run.Start.Criteria.ExpectVersion = c.expected
		if s := judged(t, run); s.Verdict != c.want {
			t.Errorf("%+v: %s", c, s.Verdict)
		}
	}
}

func TestExpectChange(t *testing.T) {
	t.Parallel()
	checkCases(t, func(c *history.Criteria) { c.ExpectChange = true }, []evidenceCase{
		{"it changed", deploy().Change(6*sec, 20*sec, version("b")), "", result.Pass, "version_alone"},
		{"it did not", deploy(), "", result.Fail, "version_never_changed"},
		{"half changed", deploy().Change(6*sec, 20*sec, only(2, version("b"))), "", result.Fail, "version_lingered"},
		{"it was rolled back", deploy().Change(6*sec, 8*sec, version("b")), "", result.Fail, "version_is_old"},
		{"the old one had no name", deploy().Change(0, 6*sec, version("")), "", result.Pass, ""},
		{"none has", deploy().Change(0, 20*sec, version("")), "", result.Inconclusive, "no_version"},
		{"none was seen before", deploy().Change(0, 6*sec, func(r *history.Record) { r.Class, r.Version = "fast", "" }).
			Change(0, 20*sec, inClass("fast", version(""))), "", result.Inconclusive, "no_version_before"},
	})
}

func TestALongStallFailsADeploy(t *testing.T) {
	t.Parallel()
	stalled := func(length time.Duration) *historytest.Run {
		return deploy().Change(5500*ms, 5500*ms+length, heldUntil(5500*ms+length, 1))
	}
	checkCases(t, nil, []evidenceCase{
		{"short", stalled(4 * sec), "", result.Pass, ""},
		{"long", stalled(7 * sec), "", result.Fail, "stall"},
		{"long, and allowed", stalled(7 * sec), "stall<10s", result.Pass, ""},
		{"covered by max", stalled(7 * sec), "max<10s", result.Pass, ""},
		{"raised by outage", stalled(7 * sec), "outage<=8s", result.Pass, ""},
		{"allowed for one class only", stalled(7 * sec), "slow.max<10s", result.Fail, "stall"},
		{"a class that is always slow", deploy().Change(0, 20*sec, inClass("slow", slower(8*sec))), "", result.Pass, ""},
		{"a class that is erratic all along", deploy().Change(0, 20*sec, only(7, slower(4*sec))).Change(9*sec, 9100*ms, slower(4*sec)),
			"", result.Pass, ""},
		{"a cold start excuses nothing", stalled(7*sec).Change(0, 50*ms, slower(4*sec)), "", result.Fail, ""},
		{"no deploy is judged", historytest.Steady(20, 20*sec).Change(5*sec, 12*sec, heldUntil(12*sec, 1)), "", result.Pass, ""},
		{"but a gate asks", historytest.Steady(20, 20*sec).Change(5*sec, 12*sec, heldUntil(12*sec, 1)), "stall<2s", result.Fail, ""},
	})
	if s := judged(t, stalled(4*sec)); len(s.Stalls) != 1 || s.Stalls[0].Length().Round(sec) != 4*sec {
		t.Errorf("stalls: %v", s.Stalls)
	}
	for written, implied := range map[string]string{"outage<=8s": "stall<=8s", "slow.max<10s": "fast.stall<=5s"} {
		s := judged(t, stalled(7*sec), written)
		if !slices.ContainsFunc(s.Asserts, func(a result.Assert) bool { return a.Expr == implied }) {
			t.Errorf("%s implies %v", written, s.Asserts)
		}
	}
}

func TestAStallIsNoQuietEnd(t *testing.T) {
	t.Parallel()
	checkCases(t, func(c *history.Criteria) { c.StableFor = 5 * sec }, []evidenceCase{
		{"held requests are no quiet", deploy().Change(14*sec, 17*sec, heldUntil(17*sec, 1)), "", result.Inconclusive, "late_stall"},
		{"one slow request is", deploy().Change(17*sec, 17050*ms, slower(2*sec)), "", result.Pass, ""},
		{"a stall with no command", historytest.Steady(20, 20*sec).Change(3*sec, 10*sec, heldUntil(10*sec, 1)), "", result.Fail, "stall"},
	})
}

func TestLatencyGatesLeaveOutTheSetUpOfOurOwnNewConnections(t *testing.T) {
	t.Parallel()
	setUp := func(d time.Duration) func(*history.Record) {
		return func(r *history.Record) {
			if r.Mode == history.Fresh {
				r.Latency += d - r.TLS
				r.TLS = d
			}
		}
	}
	checkCases(t, nil, []evidenceCase{
		{"left out", deploy().Change(0, 20*sec, setUp(200*ms)), "fast.p99<50ms", result.Pass, ""},
		{"asked for", edited(deploy().Change(0, 20*sec, setUp(200*ms)), func(r *historytest.Run) { r.Start.Load.Conn = history.Both }),
			"fast.p99<50ms", result.Fail, ""},
		{"a held handshake", deploy().Change(0, 20*sec, setUp(200*ms)).Change(6*sec, 7*sec, setUp(9*sec)), "max<2s", result.Fail, ""},
	})
}

func TestACutRequestIsDatedByItsFailure(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(20, 30*sec).Deploy(10*sec, 20*sec, 0).Change(0, 30*sec, func(r *history.Record) {
		if r.Class == "slow" {
			r.Latency += 2700 * ms
		}
		for _, stop := range []time.Duration{11 * sec, 15 * sec} {
			if r.Outcome == history.OK && r.Due+r.Latency > stop && r.Due < stop+2*sec {
				badGateway(r)
				r.Latency = max(ms, stop-r.Due)
			}
		}
	})
	s := judged(t, run)
	var got []string
	for _, o := range s.Outages {
		got = append(got, fmt.Sprint(o.Start, " to ", o.End, " at ", o.StartTime))
	}
	if want := "11 s to 13 s at 2026-01-02T03:04:16.000Z, 15 s to 17 s at 2026-01-02T03:04:20.000Z"; strings.Join(got, ", ") != want {
		t.Errorf("outages: %q", got)
	}
}

func TestAVersionsSpansBreakAtARollback(t *testing.T) {
	t.Parallel()
	s := judged(t, deploy().Change(6*sec, 12*sec, func(r *history.Record) { r.Version, r.Latency = "v2", r.Latency+40*ms }))
	var got []string
	for _, span := range s.VersionSpans {
		got = append(got, fmt.Sprint(span.Version, " from ", time.Duration(span.Start).Truncate(sec)))
	}
	if strings.Join(got, ", ") != "v1 from 0s, v2 from 6s, v1 from 12s" {
		t.Errorf("spans: %q", got)
	}
	if v2 := s.Versions[1]; v2.Counts.OK != 120 || v2.Difference == "" || s.Versions[0].Difference != "" {
		t.Error(asJSON(t, s.Versions))
	}
}

func TestBlame(t *testing.T) {
	t.Parallel()
	lost := func(cause history.Cause, write bool) func(*history.Record) {
		return func(r *history.Record) {
			historytest.Fail(history.Transport, history.StaleConn, 0)(r)
			r.Conn, r.Cause, r.Write = history.ReusedConn, cause, write
		}
	}
	status := func(code int) func(*history.Record) { return historytest.Fail(history.HTTP, history.Status, code) }
	steady := func() *historytest.Run { return historytest.Steady(20, 20*sec) }
	idleClosed := func() *historytest.Run { return deploy().Change(5500*ms, 5700*ms, lost(history.IdleClose, false)) }
	checkCases(t, nil, []evidenceCase{
		{"only idle closes", idleClosed(), "", result.Fail, "idle_closes"},
		{"logged out", deploy().Change(6*sec, 20*sec, status(302)), "", result.Fail, "requests_failed"},
		{"a token expired", steady().Change(9*sec, 20*sec, status(401)), "", result.Fail, "requests_failed"},
		{"lone 502s", steady().Change(sec, 20*sec, only(97, badGateway)), "", result.Fail, "requests_failed"},
		{"a rate of errors", deploy().Change(5*sec, 10*sec, only(9, status(500))).Change(12*sec, 20*sec, only(9, status(500))),
			"", result.Fail, "requests_failed"},
		{"one of a pair, twice", deploy().Change(5*sec, 7*sec, only(2, badGateway)).Change(9*sec, 11*sec, only(2, badGateway)),
			"", result.Fail, "requests_failed"},
		{"a rate limit", steady().Change(0, 20*sec, only(2, status(503))), "", result.Fail, "requests_failed"},
		{"no backend", deploy().Change(5*sec, 11*sec, status(503)), "", result.Fail, "requests_failed"},
		{"the stack is evident", edited(deploy().Change(5*sec, 7*sec, badGateway), func(r *historytest.Run) { r.Marks[0].Text = "php-fpm" }),
			"", result.Fail, "requests_failed"},
		{"one address", steady().Change(0, 20*sec, func(r *history.Record) {
			if r.Address = fmt.Sprintf("127.0.0.%d:80", 1+r.Seq%2); r.Seq%2 == 1 {
				status(503)(r)
			}
		}), "", result.Fail, "requests_failed"},
	})
	everyCause := idleClosed().Change(7*sec, 7100*ms, lost(history.Race, false)).Change(8*sec, 8050*ms, lost(history.InFlight, true))
	if c := judged(t, everyCause).Clients; c == nil || *c != (result.Clients{Simple: 7, Careful: 3, Resending: 1}) {
		t.Errorf("clients: %v", c)
	}
	if c := judged(t, deploy().Change(7*sec, 7100*ms, lost("", false))).Clients; c != nil {
		t.Errorf("clients, though the causes were not kept: %v", c)
	}
}

func TestOutputStandsBesideWhatItExplains(t *testing.T) {
	t.Parallel()
	run := deploy().Change(8*sec, 9*sec, badGateway)
	run.Start.Criteria.Follows = []string{"tail -F error.log"}
	say := func(at time.Duration, follow int, text string) {
		line := &history.OutputLine{Follow: follow, Printed: history.Micros(at)}
		run.Marks = append(run.Marks, history.Mark{At: at, Kind: line.Kind(), Event: line, Text: text})
	}
	say(7900*ms, 0, "stopping web-1")
	for range 5 {
		say(8*sec, 1, "connect() failed")
	}
	for i := range 3000 {
		say(9*sec+time.Duration(i)*ms, 1, "noise")
		if i == 1500 {
			say(10500*ms, 1, "upstream reset for "+run.Records[170].ID)
		}
	}
	s := judged(t, run)
	if got := asJSON(t, s.Outages[0].Output); !strings.Contains(got, `"source":"deploy","text":"stopping web-1"`) || strings.Contains(got, "noise") {
		t.Errorf("before the outage: %s", got)
	}
	wantText(t, "failures", []string{asJSON(t, s.Failures)}, `"source":"tail -F error.log","text":"upstream reset for`)
	lines := int64(len(s.Output))
	for _, line := range s.Output {
		lines += line.Dropped
	}
	if len(s.Output) > 1010 || lines != 3007 {
		t.Errorf("%d lines are kept, and %d accounted for", len(s.Output), lines)
	}
}
