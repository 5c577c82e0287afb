package loadgen_test

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"net/http/httptrace"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// two is two requests, far enough apart for a close between them to be seen.
func two(url string) loadgen.Config {
	cfg := few(0, url)
	cfg.RPS, cfg.Duration = 2, time.Second
	return cfg
}

func (r *recording) wantCause(t *testing.T, want history.Cause) {
	t.Helper()
	for _, record := range r.records {
		if record.Outcome.Failed() && record.Cause != want || !record.Outcome.Failed() && record.Cause != "" {
			t.Errorf("want the cause %s: %+v", want, record)
		}
	}
}

func TestACloseBeforeTheWriteIsAnIdleClose(t *testing.T) {
	t.Parallel()
	cfg := two(testkit.NewRawServer(t, func(x *testkit.Exchange) { x.Respond(200, ""); x.Close() }).URL)
	record(t.Context(), t, cfg).want(t, tally{"ok": 1, "stale_conn": 1}).wantCause(t, history.IdleClose)
}

func TestACutSoonAfterTheWriteIsInFlight(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testkit.Exchange){
		"closed": func(x *testkit.Exchange) { x.Close() },
		"reset":  (*testkit.Exchange).Reset,
	} {
		cfg := few(2, testkit.NewRawServer(t, func(x *testkit.Exchange) {
			if x.Nth == 2 || x.Request.Close {
				time.Sleep(100 * time.Millisecond)
				end(x)
			}
			x.Respond(200, "")
		}).URL)
		cfg.Requests[0].Method = "POST"
		r := record(t.Context(), t, cfg).want(t, tally{"ok": 1, "stale_conn": 1})
		r.wantCause(t, history.InFlight)
		if r.records[0].Write || !r.records[1].Write {
			t.Errorf("only the failure is a write that matters: %+v", r.records)
		}
		cfg.Conn, cfg.Requests[0].Method = history.Fresh, "PUT"
		r = record(t.Context(), t, cfg).want(t, tally{name: 2})
		r.wantCause(t, history.InFlight)
		if r.records[0].Write {
			t.Errorf("PUT is idempotent: %+v", r.records[0])
		}
	}
}

// The server closes after we have chosen the connection, and the write comes
// much later, as it would on a machine that is overloaded.
func TestARequestThatTheServerNeverGotIsARace(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says which bytes were acknowledged")
	}
	var open atomic.Pointer[testkit.Exchange]
	server := testkit.NewRawServer(t, func(x *testkit.Exchange) { open.Store(x); x.Respond(200, "") })
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if info.Reused {
			time.Sleep(100 * time.Millisecond)
			open.Load().Close()
		}
	}})
	record(ctx, t, few(2, server.URL)).want(t, tally{"ok": 1, "stale_conn": 1}).wantCause(t, history.Race)
	if len(server.IDs()) != 1 {
		t.Errorf("the server saw %v", server.IDs())
	}
}

func TestARaceLastsAsLongAsTheRoundTrip(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	ln := testkit.Listen(t)
	testkit.Serve(t, ln, func(conn net.Conn) {
		_, _ = tls.Server(conn, &tls.Config{Certificates: certified.TLS.Certificates}).Read(make([]byte, 1<<10))
	})
	cfg := few(1, "https://"+testkit.Delay(t, ln.Addr().String(), 400*time.Millisecond))
	cfg.Network.TLS = trusting(certified)
	record(t.Context(), t, cfg).want(t, tally{"closed": 1}).wantCause(t, history.Race)
}

func TestWhatAGoAwayLeavesOutIsSentOnceMore(t *testing.T) {
	t.Parallel()
	leaveOut := func(f frames) { _ = f.WriteGoAway(max(f.stream, 2)-2, http2.ErrCodeNo, nil) }
	cfg, requests := frameServer(t, 3, func(f frames) {
		if f.stream > 1 {
			leaveOut(f)
		} else {
			f.head(true, ":status=200")
		}
	})
	r := record(t.Context(), t, cfg).want(t, tally{"ok": 3})
	if r.records[0].Resent || !r.records[1].Resent || !r.records[2].Resent || requests.Load() != 5 {
		t.Errorf("the server saw %d: %+v", requests.Load(), r.records)
	}

	cfg, requests = frameServer(t, 1, leaveOut)
	record(t.Context(), t, cfg).want(t, tally{"goaway": 1}).wantCause(t, history.Race)
	if requests.Load() != 2 {
		t.Errorf("the server saw it %d times", requests.Load())
	}
}

// This is what nginx does when worker_shutdown_timeout runs out.
func TestWhatAGoAwayCoversAndThenCutsIsInFlight(t *testing.T) {
	t.Parallel()
	cfg, requests := frameServer(t, 1, func(f frames) { _ = f.WriteGoAway(f.stream, http2.ErrCodeNo, nil); f.hangUp() })
	r := record(t.Context(), t, cfg).want(t, tally{"goaway": 1})
	r.wantCause(t, history.InFlight)
	if requests.Load() != 1 || !strings.Contains(r.records[0].Detail, "may have been executed") {
		t.Errorf("the server saw it %d times: %+v", requests.Load(), r.records[0])
	}
}

func TestKeepAliveAnnouncesAClose(t *testing.T) {
	t.Parallel()
	for header, c := range map[string]struct {
		closeAfter time.Duration
		rps        float64
		want       tally
	}{
		"timeout=1":          {time.Second, 0.8, tally{"ok": 2}},
		"max=5, Timeout = 1": {time.Second, 0.8, tally{"ok": 2}},
		"timeout=9, max=0":   {0, 2, tally{"ok": 2}},
		"timeout=60":         {0, 2, tally{"ok": 1, "stale_conn": 1}}, // the server breaks its word
	} {
		t.Run(header, func(t *testing.T) {
			t.Parallel()
			cfg := few(0, testkit.NewRawServer(t, func(x *testkit.Exchange) {
				x.Respond(200, "", "Keep-Alive: "+header)
				_ = x.SetReadDeadline(time.Now().Add(c.closeAfter))
			}).URL)
			cfg.RPS, cfg.Duration = c.rps, time.Duration(1.5/c.rps*float64(time.Second))
			record(t.Context(), t, cfg).want(t, c.want)
		})
	}
}
