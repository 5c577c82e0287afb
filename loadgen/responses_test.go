package loadgen_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func chunks(body, trailers string) string {
	return fmt.Sprintf("%x\r\n%s\r\n0\r\n%s\r\n", len(body), body, trailers)
}

func TestTransferCodingsAndTrailers(t *testing.T) {
	t.Parallel()
	const head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
	gzipped := compressed(gzip.NewWriter, "{}")
	twice := chunks(compressed(gzip.NewWriter, compressed(zlib.NewWriter, "{}")), "")
	for name, c := range map[string]struct{ want, response string }{
		"not chunked":   {"ok", "Transfer-Encoding: gzip\r\n\r\n" + gzipped},
		"and cut":       {"bad_encoding", "Transfer-Encoding: gzip\r\n\r\n" + gzipped[:15]},
		"over content":  {"ok", "Transfer-Encoding: gzip, chunked\r\nContent-Encoding: deflate\r\n\r\n" + twice},
		"under content": {"ok", "Content-Encoding: deflate\r\nTransfer-Encoding: gzip, chunked\r\n\r\n" + twice},
		"on two lines":  {"ok", "Transfer-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks(gzipped, "")},
		"gRPC trailer":  {"grpc_status", "Transfer-Encoding: chunked\r\n\r\n" + chunks("{}", "grpc-status: 14\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRawServer(t, func(x *testkit.Exchange) { x.Send(head + c.response); x.Close() })
			r := record(t.Context(), t, few(1, server.URL)).want(t, tally{c.want: 1})
			if c.want == "ok" && r.records[0].Checked&history.CheckJSON == 0 {
				t.Errorf("the body was not looked at: %+v", r.records[0])
			}
		})
	}
}

func TestExpectationsSeeHTTP2Trailers(t *testing.T) {
	t.Parallel()
	for trailer, want := range map[string]string{
		"x-sum=1": "ok", "x-sum=2": "unexpected", "grpc-status=14": "grpc_status",
	} {
		cfg, _ := frameServer(t, 1, func(f frames) { f.head(false, ":status=200"); f.head(true, trailer) })
		cfg.Requests[0].Expect.Headers = []validate.HeaderValue{{Name: "X-Sum", Value: "1"}}
		record(t.Context(), t, cfg).want(t, tally{want: 1})
	}
}

func TestJSONThatTurnsIntoAPageIsSeen(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *testkit.Exchange) {
		if x.Nth == 1 {
			x.Respond(200, "{}", "Content-Type: application/json")
		} else {
			x.Respond(200, "<html>", "Content-Type: text/html")
		}
	})
	record(t.Context(), t, few(3, server.URL)).want(t, tally{"ok": 1, "type_changed": 2})
}

func TestAnEventStreamsTimeoutSaysWhatItIs(t *testing.T) {
	t.Parallel()
	cfg := few(1, testkit.NewRawServer(t, func(x *testkit.Exchange) {
		x.Send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n\r\ndata: 1\n\n")
		x.Hang()
	}).URL)
	cfg.Timeout = time.Second
	r := record(t.Context(), t, cfg).want(t, tally{"timeout": 1})
	if !strings.Contains(r.records[0].Detail, "--stream") {
		t.Error(r.records[0].Detail)
	}
}

// A compressed body is checked apart from its connection, which still watches for more.
func TestExcessBytesFollowABodyThatIsCheckedApart(t *testing.T) {
	t.Parallel()
	cfg := two(testkit.NewRawServer(t, func(x *testkit.Exchange) {
		x.Respond(200, compressed(gzip.NewWriter, "hi"), "Content-Encoding: gzip")
		time.Sleep(5 * time.Millisecond)
		x.Send("more")
	}).URL)
	record(t.Context(), t, cfg).want(t, tally{"excess_bytes": 2})
}

// Shards of two releases merge only if this stays as it was first released.
func TestTheDigestStaysAsReleased(t *testing.T) {
	t.Parallel()
	cfg := few(1, okServer(t).URL)
	cfg.Rules.Require, cfg.Rules.Skip = history.CheckID, history.CheckJSON
	const released = "7c21592f"
	if got := record(t.Context(), t, cfg).start.Load.Digest; got != released {
		t.Errorf("got %s", got)
	}
	cfg.Rules.InstanceField = "boot"
	if record(t.Context(), t, cfg).start.Load.Digest == released {
		t.Error("a new rule leaves the digest as it is")
	}
}
