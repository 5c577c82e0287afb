package loadgen_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The reader is held up for two seconds, while the server takes a tenth of one.
func TestAResponseThatIsReadLateKeepsTheServersTime(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says when bytes arrived")
	}
	t.Parallel()
	const serverTakes, heldUp = 100 * time.Millisecond, 2 * time.Second
	for _, protocol := range []string{"http", "https", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			readerHeld, endWritten := make(chan struct{}), make(chan time.Time, 1)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_ = http.NewResponseController(w).Flush()
				<-readerHeld
				time.Sleep(serverTakes)
				endWritten <- time.Now()
				_, _ = io.WriteString(w, "the end")
			}))
			defer server.Close()
			if server.EnableHTTP2 = protocol == "h2"; protocol == "http" {
				server.Start()
			} else {
				server.StartTLS()
			}
			var resumed time.Time
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotFirstResponseByte: func() {
				close(readerHeld)
				time.Sleep(heldUp)
				resumed = time.Now()
			}})
			cfg := few(1, server.URL)
			if protocol != "http" {
				cfg.Network = loadgen.Network{TLS: trusting(server), HTTP2: server.EnableHTTP2}
			}
			cfg.StartAt = time.Now()
			got := record(ctx, t, cfg).want(t, tally{"ok": 1}).records[0]
			ended := cfg.StartAt.Add(got.Latency)
			if early := (<-endWritten).Sub(ended); early > serverTakes/2 {
				t.Errorf("it is timed %v before the server wrote its end", early)
			}
			if !ended.Before(resumed) {
				t.Errorf("the latency of %v includes the reader's wait", got.Latency)
			}
		})
	}
}

// The sender is held up after it has started a request and before that is written.
func TestAWaitForOurOwnWriterIsLag(t *testing.T) {
	t.Parallel()
	const heldUp = 100 * time.Millisecond
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { time.Sleep(heldUp) },
		})
		cfg := few(2, server.URL)
		cfg.RPS, cfg.Duration = 1, 2*time.Second // so that neither waits for its slot
		cfg.Network = loadgen.Network{TLS: trusting(server), HTTP2: http2}
		for _, got := range record(ctx, t, cfg).want(t, tally{"ok": 2}).records {
			if got.Lag < heldUp || got.Lag > got.Latency {
				t.Errorf("HTTP/2 %v: the lag is %v of %v", http2, got.Lag, got.Latency)
			}
		}
	}
}

func TestATimeoutThatOurOwnWriterUsedUpIsNoFailure(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		cfg := few(1, server.URL)
		cfg.Timeout = timeout
		cfg.Network = loadgen.Network{TLS: trusting(server), HTTP2: http2}
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { time.Sleep(timeout / 2) },
		})
		// On a busy machine the timeout may strike so late that the server has had its time after all.
		got := record(ctx, t, cfg).records[0]
		if got.Reason != history.Local && (got.Reason != history.Timeout || got.Latency-got.Lag < timeout*9/10) {
			t.Errorf("HTTP/2 %v: %+v", http2, got)
		}
	}
}

func TestBuildingARequestIsLag(t *testing.T) {
	t.Parallel()
	const takes = 100 * time.Millisecond
	cfg := few(1, okServer(t).URL)
	cfg.Requests[0].Vary = func(loadgen.Turn) loadgen.Variation {
		time.Sleep(takes)
		return loadgen.Variation{}
	}
	if got := record(t.Context(), t, cfg).want(t, tally{"ok": 1}).records[0]; got.Lag < takes {
		t.Errorf("the lag is %v of %v", got.Lag, got.Latency)
	}
}

// overdue is n requests that are all late when the run starts.
func overdue(n int, url string) loadgen.Config {
	cfg := few(n, url)
	cfg.Concurrency = n
	cfg.StartAt = time.Now().Add(-cfg.Duration)
	return cfg
}

// With one processor for both sides, a busy machine cannot hold up the server alone.
func TestCatchingUpReusesConnections(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const n = 500
	opened, _ := record(t.Context(), t, overdue(n, okServer(t).URL)).want(t, tally{"ok": n}).connections()
	if opened > n/5 {
		t.Errorf("%d late requests opened %d connections", n, opened)
	}
}

func TestCatchingUpDoesNotWaitForASlowServer(t *testing.T) {
	t.Parallel()
	const n = 100
	var arrived atomic.Int64
	allArrived := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == n {
			close(allArrived)
		}
		select {
		case <-allArrived:
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	record(t.Context(), t, overdue(n, server.URL)).want(t, tally{"ok": n})
}
