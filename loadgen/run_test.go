package loadgen_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

func okServer(t *testing.T) *testkit.RawServer {
	return testkit.NewRawServer(t, func(x *testkit.Exchange) { x.Respond(200, "") })
}

func TestAUsersTraceFiresBesideOurs(t *testing.T) {
	t.Parallel()
	for _, h2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		server.EnableHTTP2 = h2
		server.StartTLS()
		defer server.Close()
		var mu sync.Mutex
		var events []string
		note := func(event string) {
			mu.Lock()
			defer mu.Unlock()
			events = append(events, event)
		}
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GetConn:              func(string) { note("get") },
			DNSDone:              func(httptrace.DNSDoneInfo) { note("dns") },
			ConnectDone:          func(_, _ string, err error) { note(fmt.Sprint("connect ", err == nil)) },
			TLSHandshakeDone:     func(tls.ConnectionState, error) { note("tls") },
			GotConn:              func(info httptrace.GotConnInfo) { note(fmt.Sprint("reused ", info.Reused)) },
			GotFirstResponseByte: func() { note("byte") },
		})
		cfg := few(2, strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
		cfg.Network = loadgen.Network{HTTP2: h2, TLS: &tls.Config{InsecureSkipVerify: true}}
		r := record(ctx, t, cfg).want(t, tally{"ok": 2})

		events = slices.DeleteFunc(events, func(event string) bool { return event == "connect false" }) // ::1
		got := strings.Join(events, ", ")
		if got != "get, dns, connect true, tls, reused false, byte, get, reused true, byte" {
			t.Errorf("HTTP/2 %v: %s", h2, got)
		}
		first, second := r.records[0], r.records[1]
		if first.Connect <= 0 || first.TLS <= 0 || first.FirstByte < first.TLS || second.Conn != history.ReusedConn ||
			second.Connect+second.TLS != 0 {
			t.Errorf("HTTP/2 %v:\n%+v\n%+v", h2, first, second)
		}
	}
}

// The rate is high enough to need a lane on each core.
func TestEveryRequestHasOneRecordAndOneUUID(t *testing.T) {
	t.Parallel()
	server := okServer(t)
	cfg := few(0, server.URL)
	cfg.RPS = 300_000
	cfg.Duration = 30 * time.Millisecond
	cfg.Concurrency = 64
	cfg.Shard = history.Shard{Index: 1, Count: 3}
	r, seen := record(t.Context(), t, cfg).want(t, tally{"ok": 3000}), server.IDs()
	slices.SortFunc(r.records, func(a, b history.Record) int { return int(a.Seq - b.Seq) })
	for i, record := range r.records {
		id, err := uuid.Parse(record.ID)
		if err != nil || id.Version() != 4 || id.Variant() != uuid.RFC4122 || seen[record.ID] != 1 ||
			record.Seq != int64(1+3*i) {
			t.Fatalf("record %d, seen %d times: %+v", i, seen[record.ID], record)
		}
	}
}

func TestALateStartReportsWhatItMissed(t *testing.T) {
	t.Parallel()
	cfg := few(0, okServer(t).URL)
	cfg.RPS = 0.01
	cfg.Duration = 250 * time.Second
	cfg.MaxLag = 50 * time.Second
	cfg.StartAt = time.Now().Add(-200 * time.Second)
	r := record(t.Context(), t, cfg).want(t, tally{"saturated": 2, "ok": 1})
	if !r.start.Time.Equal(cfg.StartAt.Truncate(time.Microsecond)) {
		t.Errorf("the run starts at %v, not %v", r.start.Time, cfg.StartAt)
	}
}

func TestACallerCanMarkAndStop(t *testing.T) {
	t.Parallel()
	cfg := few(0, okServer(t).URL)
	cfg.Sources = []loadgen.Source{{Control: func(_ context.Context, s *loadgen.Session) {
		time.Sleep(100 * time.Millisecond)
		s.Mark(history.Mark{Kind: history.Note, Text: "enough"})
		s.Stop()
	}}}
	r := record(t.Context(), t, cfg)
	r.want(t, tally{"ok": int((r.end.At-1)/(20*time.Millisecond)) + 1})
	if len(r.marks) != 1 || r.marks[0].At < 100*time.Millisecond || r.end.At < r.marks[0].At || r.end.Interrupted {
		t.Errorf("%+v, %+v", r.marks, r.end)
	}
}

func TestASourcesHooksRunInOrderAndItSeesTheHistory(t *testing.T) {
	t.Parallel()
	cfg := few(3, okServer(t).URL)
	watched, closed := &recording{}, false
	note := func(s *loadgen.Session, text string) { s.Mark(history.Mark{Kind: history.Note, Text: text}) }
	cfg.Sources = []loadgen.Source{{
		Before: func(_ context.Context, s *loadgen.Session) error {
			note(s, "before")
			return nil
		},
		Control: func(_ context.Context, s *loadgen.Session) { note(s, "control") },
		Beside: func(ctx context.Context, s *loadgen.Session) {
			<-ctx.Done()
			note(s, "beside")
		},
		After: func(_ context.Context, s *loadgen.Session) { note(s, fmt.Sprint("after ", len(watched.records))) },
		Close: func() { closed = true },
		Watch: watched,
	}}
	var notes []string
	for _, mark := range record(t.Context(), t, cfg).marks {
		notes = append(notes, mark.Text)
	}
	if want := []string{"before", "control", "beside", "after 3"}; !slices.Equal(notes, want) || !closed {
		t.Errorf("got %q, want %q; closed: %v", notes, want, closed)
	}
}

func TestOnceSendsEachRequestInOrderWhateverTheSchedule(t *testing.T) {
	t.Parallel()
	server := okServer(t)
	step := func(path string, after time.Duration) loadgen.Step {
		return loadgen.Step{Request: loadgen.Request{URL: server.URL + path}, After: after}
	}
	cfg := loadgen.DefaultConfig()
	cfg.Once, cfg.Duration, cfg.Transcript = true, 0, &loadgen.Transcript{}
	cfg.Requests = []loadgen.Request{
		{Class: "journey", Weight: 50, Steps: []loadgen.Step{step("/a", 0), step("/b", 30*time.Millisecond)}},
		{URL: server.URL + "/c"},
	}
	record(t.Context(), t, cfg).want(t, tally{"ok": 3})
	var paths string
	for _, x := range cfg.Transcript.Exchanges {
		paths += strings.TrimPrefix(x.URL, server.URL)
	}
	if paths != "/a/b/c" || len(server.IDs()) != 3 {
		t.Errorf("the transcript has %s, and the server saw %d requests", paths, len(server.IDs()))
	}
}

type stuckSink struct {
	recording
	stuck func()
}

func (s *stuckSink) Records(batch []history.Record) error {
	s.stuck()
	return s.recording.Records(batch)
}

func TestASlowSinkDoesNotHoldRequestsBack(t *testing.T) {
	t.Parallel()
	server := okServer(t)
	sink := &stuckSink{stuck: func() {
		for deadline := time.Now().Add(30 * time.Second); len(server.IDs()) < 25 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
	}}
	cfg := few(25, server.URL)
	cfg.MaxLag = 20 * time.Second
	if err := loadgen.Run(t.Context(), cfg, sink); err != nil {
		t.Fatal(err)
	}
	sink.want(t, tally{"ok": 25})
}

func TestAFullBacklogIsSaid(t *testing.T) {
	t.Parallel()
	cfg := few(0, okServer(t).URL)
	cfg.RPS = 1000
	cfg.Duration = 100 * time.Second
	cfg.StartAt = time.Now().Add(-time.Hour)
	sink := &stuckSink{stuck: sync.OnceFunc(func() {
		for deadline := time.Now().Add(time.Minute); !running("awaitSink") && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(200 * time.Millisecond)
	})}
	if err := loadgen.Run(t.Context(), cfg, sink); err != nil {
		t.Fatal(err)
	}
	if sink.want(t, tally{"saturated": 100_000}); len(sink.marks) != 1 ||
		!strings.Contains(sink.marks[0].Text, "could not keep up") {
		t.Errorf("marks: %+v", sink.marks)
	}
}

type failingSink struct{ history.Discard }

func (failingSink) Records([]history.Record) error { return errors.ErrUnsupported }

func TestASinksErrorEndsTheRun(t *testing.T) {
	t.Parallel()
	r := &recording{}
	err := loadgen.Run(t.Context(), few(5000, okServer(t).URL), history.Tee{failingSink{}, r})
	if !errors.Is(err, errors.ErrUnsupported) || !r.end.Interrupted {
		t.Errorf("%v, %+v", err, r.end)
	}
}

func TestCredentialsThatAServerEchoesAreRedacted(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *testkit.Exchange) {
		user, password, _ := x.Request.BasicAuth()
		x.Respond(200, "", "X-App-Version: "+x.Request.Header.Get("X-Api-Key"), "X-Instance-ID: a-"+password,
			"X-Request-ID: "+strings.Join([]string{
				user, password, x.Request.Header.Get("Authorization"), x.Request.Header.Get("X-Api-Key"),
				x.Request.URL.RawQuery,
			}, " "))
	})
	cfg := few(1, strings.Replace(server.URL, "//", "//ann:p%40ssword@", 1)+"/a?token=hunter2&page=10")
	cfg.Requests[0].Header = http.Header{"X-Api-Key": {strings.Repeat("k", 500)}}
	r := record(t.Context(), t, cfg)
	if !strings.HasSuffix(r.records[0].Detail, `"ann *** *** *** token=***&page=10"`) ||
		r.start.Load.Target != server.URL+"/a" ||
		r.records[0].Version != "***" || r.records[0].Instance != "a-***" {
		t.Errorf("%+v\n%s", r.records[0], r.start.Load.Target)
	}
}

func TestCredentialsThatVaryAreRedactedToo(t *testing.T) {
	t.Parallel()
	cfg := few(2, testkit.NewRawServer(t, func(x *testkit.Exchange) {
		token := strings.TrimPrefix(x.Request.Header.Get("Authorization"), "Bearer ")
		x.Respond(200, "", "X-Instance-ID: "+token, "X-Request-ID: "+token+" "+x.Request.URL.RawQuery)
	}).URL)
	cfg.Requests[0].Vary = func(turn loadgen.Turn) loadgen.Variation {
		return loadgen.Variation{Target: fmt.Sprint("/?key=key-", turn.Seq),
			Header: http.Header{"Authorization": {fmt.Sprint("Bearer token-", turn.Seq)}}}
	}
	for _, r := range record(t.Context(), t, cfg).want(t, tally{"id_mismatch": 2}).records {
		if r.Instance != "***" || !strings.HasSuffix(r.Detail, `"*** key=***"`) {
			t.Errorf("%q, %q", r.Instance, r.Detail)
		}
	}
}

func TestAVariationCannotSplitARequest(t *testing.T) {
	t.Parallel()
	server := okServer(t)
	for _, v := range []loadgen.Variation{
		{Target: "/a HTTP/1.1\r\n"}, {Header: http.Header{"A": {"b\r\nC: d"}}}, {Header: http.Header{"Host": {"a b"}}},
	} {
		cfg := few(100, server.URL)
		cfg.Requests[0].Vary = func(loadgen.Turn) loadgen.Variation { return v }
		if err := loadgen.Run(t.Context(), cfg, &recording{}); err == nil || server.Conns() > 0 {
			t.Errorf("%+v: %v, with %d connections", v, err, server.Conns())
		}
	}
}

func TestAWarningComesBeforePortsRunOut(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for rps, want := range map[float64]int{470: 0, 480: 1} {
		cfg := few(0, "http://service.test/")
		cfg.Network.Resolve = map[string][]string{"*:80": {"127.0.0.1"}}
		cfg.RPS = rps
		cfg.Duration = time.Hour
		cfg.Conn = history.Fresh
		cfg.StartAt = time.Now().Add(time.Hour)
		if r := record(ctx, t, cfg).want(t, tally{}); len(r.start.Warnings) != want {
			t.Errorf("%v a second: %q", rps, r.start.Warnings)
		}
	}
}

// Not parallel: it looks at the whole process's goroutines.
func TestNoGoroutineOutlivesARun(t *testing.T) {
	two, _ := frameServer(t, 3, func(f frames) { f.head(true, ":status=200") })
	for _, cfg := range []loadgen.Config{few(3, okServer(t).URL), two} {
		cfg.Conn = history.Both
		record(t.Context(), t, cfg).want(t, tally{"ok": 3})
	}
	testkit.Eventually(t, "the run's goroutines to be gone", func() bool { return !running("loadcheck/loadgen.") })
}

// running reports whether any goroutine is in a function with this in its name.
func running(function string) bool {
	stacks := make([]byte, 4<<20)
	return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), function)
}

type counter struct {
	history.Discard
	checked int
}

func (c *counter) Records(batch []history.Record) error {
	for i := range batch {
		if batch[i].Outcome == history.OK &&
			batch[i].Checked == history.CheckLength|history.CheckID|history.CheckVersion|history.CheckJSON {
			c.checked++
		}
	}
	return nil
}

// Not parallel: it counts the whole process's allocations.
func TestAHealthyRequestAllocatesNextToNothing(t *testing.T) {
	if runtime.GOOS != "linux" || testkit.Race() {
		t.Skip("the count is pinned for the Linux fast path, uninstrumented")
	}
	ln := testkit.Listen(t)
	testkit.Serve(t, ln, func(conn net.Conn) {
		const body = `{"version":"v1","request_id":"                                    "}`
		in := make([]byte, 1024)
		out := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nX-App-Version: v1\r\n"+
			"X-Instance-ID: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		for {
			n, err := conn.Read(in)
			if err != nil {
				return
			}
			copy(out[len(out)-38:], in[n-40:n-4])
			_, _ = conn.Write(out)
		}
	})
	const requests = 20_000
	cfg := few(0, "http://"+ln.Addr().String())
	cfg.RPS = requests * 2
	cfg.Duration = 500 * time.Millisecond
	cfg.Concurrency = 4
	var before, after runtime.MemStats
	sink := &counter{}
	runtime.ReadMemStats(&before)
	err := loadgen.Run(t.Context(), cfg, sink)
	runtime.ReadMemStats(&after)
	if each := float64(after.Mallocs-before.Mallocs) / requests; err != nil || sink.checked != requests || each > 0.1 {
		t.Errorf("%.2f allocations for each of %d checked responses; %v", each, sink.checked, err)
	}
}

func TestADeployThatNothingRunsIsRefused(t *testing.T) {
	t.Parallel()
	server := okServer(t)
	cfg := few(1, server.URL)
	cfg.Criteria.Deploy = true
	if err := loadgen.Run(t.Context(), cfg, history.Discard{}); err == nil || server.Conns() > 0 {
		t.Errorf("%v, after %d connections", err, server.Conns())
	}
}
