package loadgen_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// frames is one request to a server that writes whatever frames a test likes.
type frames struct {
	*http2.Framer
	conn   net.Conn
	stream uint32
}

func (f frames) head(end bool, fields ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range fields {
		name, value, _ := strings.Cut(field, "=")
		_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	const frameSize = 16 << 10
	first := block.Next(frameSize)
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: f.stream, BlockFragment: first, EndHeaders: block.Len() == 0,
		EndStream: end})
	for block.Len() > 0 {
		next := block.Next(frameSize)
		_ = f.WriteContinuation(f.stream, block.Len() == 0, next)
	}
}

func (f frames) data(end bool, text string) { _ = f.WriteData(f.stream, end, []byte(text)) }

// hangUp closes without the reset that unread frames would cause.
func (f frames) hangUp() { _ = f.conn.(*net.TCPConn).CloseWrite() }

func serveFrames(conn net.Conn, answer func(frames), settings ...http2.Setting) {
	_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings(settings...)
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if frame.Header().Type == http2.FrameHeaders {
			answer(frames{framer, conn, frame.Header().StreamID})
		}
	}
}

// frameServer returns a Config for n requests, and a count of those that came.
func frameServer(t *testing.T, n int, answer func(frames)) (loadgen.Config, *atomic.Int32) {
	ln, requests := testkit.Listen(t), new(atomic.Int32)
	testkit.Serve(t, ln, func(conn net.Conn) {
		serveFrames(conn, func(f frames) {
			requests.Add(1)
			answer(f)
		})
	})
	cfg := few(n, "http://"+ln.Addr().String())
	cfg.Network.HTTP2 = true
	return cfg, requests
}

func TestHTTP2Outcomes(t *testing.T) {
	t.Parallel()
	const ok = ":status=200"
	pad := "x-pad=" + strings.Repeat("~", 100<<10)
	for name, c := range map[string]struct {
		want   string
		answer func(frames)
	}{
		"interim and trailers": {"ok", func(f frames) {
			f.head(false, ":status=103")
			f.head(false, ok, "content-length=2")
			f.data(false, "hi")
			f.head(true, "x-sum=1")
		}},
		"status":   {"status", func(f frames) { f.head(true, ":status=503") }},
		"wrong id": {"id_mismatch", func(f frames) { f.head(true, ok, "x-request-id=other") }},
		"bad JSON": {"bad_json", func(f frames) {
			f.head(false, ok, "content-type=application/json")
			f.data(true, "{")
		}},
		"short": {"truncated", func(f frames) { f.head(false, ok, "content-length=5"); f.data(true, "hi") }},
		"long": {"excess_bytes", func(f frames) {
			f.head(false, ok, "content-length=1")
			f.data(true, "hi")
		}},
		"reset in body": {"truncated", func(f frames) {
			f.head(false, ok)
			_ = f.WriteRSTStream(f.stream, http2.ErrCodeNo)
		}},
		"closed in body":     {"truncated", func(f frames) { f.head(false, ok); f.hangUp() }},
		"closed":             {"closed", frames.hangUp},
		"reset":              {"stream_reset", func(f frames) { _ = f.WriteRSTStream(f.stream, http2.ErrCodeInternal) }},
		"left out":           {"goaway", func(f frames) { _ = f.WriteGoAway(0, http2.ErrCodeInternal, nil) }},
		"broken promise":     {"goaway", func(f frames) { _ = f.WriteGoAway(f.stream, http2.ErrCodeNo, nil); f.hangUp() }},
		"no status":          {"protocol", func(f frames) { f.head(true, "a=b") }},
		"upper case":         {"protocol", func(f frames) { f.head(true, ok, "A=b") }},
		"two statuses":       {"protocol", func(f frames) { f.head(true, ok, ok) }},
		"late status":        {"protocol", func(f frames) { f.head(true, "a=b", ok) }},
		"line break":         {"protocol", func(f frames) { f.head(true, ok, "a=b\r\nc") }},
		"long head":          {"ok", func(f frames) { f.head(true, ok, pad) }},
		"end of a long head": {"id_mismatch", func(f frames) { f.head(true, ok, pad, "x-request-id=other") }},
		"too long a head":    {"protocol", func(f frames) { f.head(true, ok, pad, pad, pad) }},
		"endless head": {"protocol", func(f frames) {
			_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: f.stream})
			const indexedStatus = "\x88"
			for f.WriteContinuation(f.stream, false, []byte(strings.Repeat(indexedStatus, 16<<10))) == nil {
				continue
			}
		}},
		"unknown index": {"protocol", func(f frames) {
			_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: f.stream, BlockFragment: []byte{0xfe}, EndHeaders: true})
		}},
		"data first": {"protocol", func(f frames) { f.data(true, "hi") }},
		"garbage":    {"protocol", func(f frames) { _, _ = io.WriteString(f.conn, "this is not a frame") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, requests := frameServer(t, 3, c.answer)
			if record(t.Context(), t, cfg).want(t, tally{c.want: 3}); requests.Load() != 3 {
				t.Errorf("the server saw %d requests", requests.Load())
			}
		})
	}
}

func TestHTTP2Timeout(t *testing.T) {
	t.Parallel()
	cfg, _ := frameServer(t, 3, func(f frames) { f.head(false, ":status=200") })
	cfg.Timeout, cfg.Concurrency = 200*time.Millisecond, 3
	record(t.Context(), t, cfg).want(t, tally{"timeout": 3})
}

func TestACleanGoAwayCostsNothing(t *testing.T) {
	t.Parallel()
	cfg, _ := frameServer(t, 4, func(f frames) {
		_ = f.WriteGoAway(f.stream, http2.ErrCodeNo, nil)
		f.head(true, ":status=200")
	})
	if opened, _ := record(t.Context(), t, cfg).want(t, tally{"ok": 4}).connections(); opened != 4 {
		t.Errorf("%d connections", opened)
	}
}

func TestARefusedStreamIsSentOnceMore(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ refused, sent int32 }{
		"ok": {1, 2}, "refused_stream": {2, 2}, "truncated": {1, 1},
	} {
		var seen atomic.Int32
		cfg, requests := frameServer(t, 1, func(f frames) {
			if want == "truncated" { // a server that has begun to answer has processed it
				f.head(false, ":status=200")
			}
			if seen.Add(1) <= c.refused {
				_ = f.WriteRSTStream(f.stream, http2.ErrCodeRefusedStream)
			} else {
				f.head(true, ":status=200")
			}
		})
		cfg.Requests[0].Method, cfg.Requests[0].Body = http.MethodPost, []byte("a=1")
		r := record(t.Context(), t, cfg).want(t, tally{want: 1}).records[0]
		if requests.Load() != c.sent || r.Resent != (c.sent == 2) {
			t.Errorf("the server saw %d requests for %+v", requests.Load(), r)
		}
	}
}

func TestAnHTTP2CloseWithoutGoAway(t *testing.T) {
	t.Parallel()
	for stale, want := range map[history.StaleMode]tally{
		history.StaleFail: {"ok": 1, "stale_conn": 1}, history.StaleRedial: {"ok": 2},
	} {
		cfg, _ := frameServer(t, 0, func(f frames) { f.head(true, ":status=200"); f.hangUp() })
		cfg.RPS = 2
		cfg.Duration = time.Second
		cfg.Stale = stale
		if _, closes := record(t.Context(), t, cfg).want(t, want).connections(); closes != want["ok"]-1 {
			t.Errorf("%s: %d idle closes", stale, closes)
		}
	}
}

func TestHTTP2IsNeverSilentlyHTTP1(t *testing.T) {
	t.Parallel()
	plain, secure := hostServer(t, "app"), hostServer(t, "app")
	plain.Start()
	secure.StartTLS()
	for _, server := range []*httptest.Server{plain, secure} {
		over(t, loadgen.Network{HTTP2: true, TLS: trusting(secure)}, server.URL, "app").want(t, tally{"protocol": 2})
	}
}

func TestHTTP2KeepsToTheServersLimits(t *testing.T) {
	t.Parallel()
	const requests, streams = 12, 4
	var together sync.WaitGroup
	together.Add(requests)
	body := bytes.Repeat([]byte("0123456789"), 30_000)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, _ := io.ReadAll(r.Body)
		together.Done()
		together.Wait()
		if r.ProtoMajor == 2 && bytes.Equal(got, body) && len(r.Header.Get("X-Pad")) == 40_000 {
			_, _ = w.Write(make([]byte, 5<<20)) // together, more than the receive window
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: streams, MaxReadFrameSize: 16 << 10,
		MaxReceiveBufferPerStream: 20_000}
	server.Start()
	defer server.Close()

	cfg := few(requests, server.URL)
	cfg.Network.HTTP2, cfg.Concurrency = true, requests
	cfg.Requests[0] = loadgen.Request{Method: "POST", URL: server.URL, Body: body,
		Header: http.Header{"X-Pad": {strings.Repeat("~", 40_000)}, "Connection": {"keep-alive"}}}
	cfg.Requests[0].Expect.MinSize = 5 << 20
	opened, _ := record(t.Context(), t, cfg).want(t, tally{"ok": requests}).connections()
	if opened < requests/streams {
		t.Errorf("%d connections", opened)
	}
}
