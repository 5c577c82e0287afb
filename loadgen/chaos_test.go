package loadgen_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// chaos is a server that misbehaves at random, and keeps its own account.
type chaos struct {
	mu     sync.Mutex
	random *rand.Rand
	acts   map[string][]string // by request id
}

func (c *chaos) pick(id string, faults ...string) (act string, pause time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if act = "answer"; c.random.IntN(3) == 0 {
		act = faults[c.random.IntN(len(faults))]
	}
	c.acts[id] = append(c.acts[id], act)
	return act, time.Duration(c.random.IntN(3000)) * time.Microsecond
}

func (c *chaos) http1(conn net.Conn, abort func()) {
	for in := bufio.NewReader(conn); ; {
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		id := request.Header.Get("X-Request-ID")
		act, pause := c.pick(id, "503", "close", "reset", "cut", "answer, close", "answer, reset", "answer, say more",
			"answer, 408")
		_, _ = io.Copy(io.Discard, request.Body)
		time.Sleep(pause)
		respond := func(status int, body string) {
			const head = "HTTP/1.1 %d X\r\nX-Request-ID: %s\r\nX-Instance-ID: %[2]s\r\nContent-Length: 2\r\n\r\n"
			fmt.Fprintf(conn, head+"%s", status, id, body)
		}
		switch act {
		case "close", "reset":
		case "503":
			respond(503, "no")
		case "cut":
			respond(200, "h")
		default:
			respond(200, "hi")
		}
		switch act {
		case "answer", "503":
			continue
		case "reset", "answer, reset":
			abort()
		case "answer, say more":
			time.Sleep(pause)
			fmt.Fprint(conn, "and more")
		case "answer, 408":
			time.Sleep(pause)
			fmt.Fprint(conn, "HTTP/1.1 408 X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		}
		return
	}
}

func (c *chaos) http2(conn net.Conn, abort func()) {
	_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4<<10, nil)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 4})
	for goingAway := false; ; {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		request, ok := frame.(*http2.MetaHeadersFrame)
		if !ok || goingAway {
			continue
		}
		f, id := frames{framer, conn, request.StreamID}, request.Fields[len(request.Fields)-1].Value
		act, pause := c.pick(id, "503", "close", "reset", "cut", "refuse", "leave out", "answer, close",
			"answer, go away")
		goingAway = act == "leave out" || act == "answer, go away"
		time.Sleep(pause)
		respond := func(status, body string) {
			f.head(false, ":status="+status, "x-request-id="+id, "x-instance-id="+id, "content-length=2")
			f.data(true, body)
		}
		switch act {
		case "close":
			return
		case "reset":
			abort()
			return
		case "refuse":
			_ = f.WriteRSTStream(f.stream, http2.ErrCodeRefusedStream)
		case "leave out":
			_ = f.WriteGoAway(max(f.stream, 2)-2, http2.ErrCodeNo, nil)
		case "503":
			respond("503", "no")
		case "cut":
			respond("200", "h")
		case "answer, close":
			respond("200", "hi")
			return
		case "answer, go away":
			_ = f.WriteGoAway(f.stream, http2.ErrCodeNo, nil)
			fallthrough
		default:
			respond("200", "hi")
		}
	}
}

// check holds a record against the server's account. Any request may be lost to
// another's fault or to a short timeout, so it asks only what timing cannot change.
func (c *chaos) check(r history.Record, cfg loadgen.Config) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	acts := c.acts[r.ID]
	if r.Resent && len(acts) > 0 && (acts[0] == "leave out" || acts[0] == "refuse" && len(acts) > 1) {
		acts = acts[1:]
	}
	did := func(these ...string) bool { return len(acts) == 1 && slices.Contains(these, acts[0]) }
	switch {
	case len(acts) > 1:
		return "it was sent twice"
	case r.Instance != "" && r.Instance != r.ID:
		return "it has another request's response"
	case r.Outcome == history.OK && !did("answer", "answer, close", "answer, reset", "answer, say more", "answer, 408",
		"answer, go away"):
		return "a failure was hidden"
	case r.Outcome == history.HTTP && r.Status != http.StatusRequestTimeout && !did("503"),
		r.Outcome == history.Invalid && !did("answer, say more"),
		r.Reason == history.RefusedStream && !did("refuse"),
		r.Reason == history.Timeout && r.Latency-r.Lag < cfg.Timeout*9/10-time.Millisecond,
		r.Outcome == history.Transport && did("answer") && !cfg.Network.HTTP2 && r.Conn == history.NewConn &&
			r.Reason != history.Timeout:
		return "a failure was invented"
	case r.Reason == history.Saturated && len(acts) > 0:
		return "it was sent after all"
	case r.Reason == history.StaleConn && r.Conn != history.ReusedConn,
		r.Mode == history.Fresh && r.Conn == history.ReusedConn:
		return "its connection is of the wrong kind"
	}
	return ""
}

func TestChaos(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	serverTLS := &tls.Config{Certificates: certified.TLS.Certificates, NextProtos: []string{"h2", "http/1.1"}}
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			server := &chaos{random: rand.New(rand.NewPCG(seed, 2)), acts: map[string][]string{}}
			secure, two := seed&1 != 0, seed&2 != 0
			ln := testkit.Listen(t)
			testkit.Serve(t, ln, func(conn net.Conn) {
				tcp := conn.(*net.TCPConn)
				abort := func() { _ = tcp.SetLinger(0) }
				defer tcp.Close()
				if secure {
					conn = tls.Server(conn, serverTLS)
				}
				if two {
					server.http2(conn, abort)
				} else {
					server.http1(conn, abort)
				}
			})

			cfg := few(0, "http://"+ln.Addr().String())
			if secure {
				cfg.Requests[0].URL, cfg.Network.TLS = "https://"+ln.Addr().String(), trusting(certified)
			}
			cfg.Network.HTTP2 = two
			cfg.RPS = 500
			cfg.Duration = 200 * time.Millisecond
			cfg.Poisson = true
			cfg.Seed = seed
			if seed&4 != 0 { // the same number of requests, at a rate that is sent in batches
				cfg.RPS, cfg.Duration = 5000, 20*time.Millisecond
			}
			cfg.Requests[0].Body = make([]byte, oneOf(random, 0, 10, 100_000))
			cfg.Concurrency = oneOf(random, 1, 4, 32)
			cfg.MaxLag = oneOf(random, 5*time.Millisecond, time.Minute)
			cfg.Timeout = oneOf(random, 4*time.Millisecond, 30*time.Millisecond, time.Minute)
			cfg.IdleTimeout = oneOf(random, time.Millisecond, 5*time.Millisecond, time.Minute)
			cfg.Conn = oneOf(random, history.Reuse, history.Reuse, history.Both)
			cfg.Stale = oneOf(random, history.StaleFail, history.StaleRedial)
			ctx, cancel := context.WithTimeout(t.Context(),
				oneOf(random, time.Hour, time.Duration(random.Int64N(int64(cfg.Duration)))))
			defer cancel()
			cfg.Abort = ctx.Done()
			var session *loadgen.Session
			cfg.Sources = []loadgen.Source{{Control: func(_ context.Context, s *loadgen.Session) { session = s }}}

			records := record(ctx, t, cfg).records
			if n := session.InFlight(); n != 0 {
				t.Errorf("%d slots are still taken", n)
			}
			slices.SortFunc(records, func(a, b history.Record) int { return int(a.Seq - b.Seq) })
			for i, r := range records {
				if r.Seq != int64(i) {
					t.Fatalf("record %d is of request %d", i, r.Seq)
				}
				if problem := server.check(r, cfg); problem != "" {
					t.Errorf("%s: %+v", problem, r)
				}
			}
		})
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
