package main_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

type exchange = testkit.Exchange

const (
	okLine   = "HTTP/1.1 200 OK\r\n"
	chunked  = okLine + "Transfer-Encoding: chunked\r\n\r\n"
	jsonType = "Content-Type: application/json"
)

func sends(text string) func(*exchange) { return func(x *exchange) { x.Send(text) } }

func sendsAndCloses(text string) func(*exchange) {
	return func(x *exchange) {
		x.Send(text)
		x.Close()
	}
}

func responds(status int, body string, headers ...string) func(*exchange) {
	return func(x *exchange) { x.Respond(status, body, headers...) }
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

type behaviour struct {
	want   string // outcome/reason
	answer func(*exchange)
}

// runBehaviours sends a few requests to each behaviour, as a class of its own,
// and holds each row against the server's account.
func runBehaviours(t *testing.T, behaviours map[string]behaviour, args ...string) judged {
	t.Helper()
	const each = 4
	server := testkit.NewRawServer(t, func(x *exchange) { behaviours[x.Request.URL.Path[1:]].answer(x) })
	mix := strings.Join(slices.Sorted(maps.Keys(behaviours)), ":1,") + ":1"
	run := judge(t, append(args, server.URL, "--mix", mix, "--rps", fmt.Sprint(each*len(behaviours)), "--dur", "1s")...)
	paths, ids := server.Paths(), server.IDs()
	for name := range behaviours {
		if paths[name] != each || run.Classes[name].Counts["scheduled"] != each {
			t.Errorf("%s: the server saw %d requests and the run %d, want %d", name, paths[name],
				run.Classes[name].Counts["scheduled"], each)
		}
	}
	for _, row := range run.Rows {
		want := behaviours[row["class"]].want
		if row["reused"] == "true" && (want == "transport/closed" || want == "transport/reset") {
			want = "transport/stale_conn"
		}
		if got := strings.TrimSuffix(row["outcome"]+"/"+row["reason"], "/"); got != want || ids[row["id"]] != 1 {
			t.Errorf("%s: got %s (%s), want %s; its id came %d times", row["class"], got, row["detail"], want,
				ids[row["id"]])
		}
	}
	if run.Connections["opened"] != server.Conns() {
		t.Errorf("opened %d connections, the server accepted %d", run.Connections["opened"], server.Conns())
	}
	return run
}

func TestEveryBrokenResponseIsReportedOnce(t *testing.T) {
	t.Parallel()
	broken := map[string]behaviour{
		"fine":        {"ok", responds(200, "hello")},
		"closed":      {"transport/closed", sendsAndCloses("")},
		"reset":       {"transport/reset", (*exchange).Reset},
		"short":       {"transport/truncated", sendsAndCloses(okLine + "Content-Length: 10\r\n\r\nhalf")},
		"short503":    {"transport/truncated", sendsAndCloses("HTTP/1.1 503 No\r\nContent-Length: 72\r\n\r\n")},
		"cuthead":     {"transport/truncated", sendsAndCloses(okLine + "Content-Le")},
		"onlyinterim": {"transport/truncated", sendsAndCloses("HTTP/1.1 103 Early Hints\r\n\r\n")},
		"nolastchunk": {"transport/truncated", sendsAndCloses(chunked + "2\r\nhi\r\n")},
		"resetinbody": {"transport/truncated", func(x *exchange) {
			x.Send("HTTP/1.0 200 OK\r\n\r\nsome")
			x.Reset()
		}},
		"nothttp":    {"transport/protocol", sends("+PONG")},
		"twolengths": {"transport/protocol", sends(okLine + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab")},
		"bothframings": {"transport/protocol",
			sends(okLine + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")},
		"badchunk": {"transport/protocol", sends(chunked + "xyz\r\n")},
		"endlesshead": {"transport/protocol",
			sends(okLine + strings.Repeat("X-Pad: "+strings.Repeat("x", 1000)+"\r\n", 300))},
		"badgateway":    {"http/status", responds(502, "{", jsonType)},
		"redirect":      {"http/status", responds(302, "", "Location: /fine")},
		"longerror":     {"http/status", sends("HTTP/1.1 500 No\r\nContent-Length: 1\r\n\r\nabc")},
		"long":          {"invalid/excess_bytes", sends(okLine + jsonType + "\r\nContent-Length: 2\r\n\r\n{\"a\":1}")},
		"afterchunks":   {"invalid/excess_bytes", sends(chunked + "0\r\n\r\nmore")},
		"bodyin204":     {"invalid/excess_bytes", sends("HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\nhi")},
		"badgzip":       {"invalid/bad_encoding", responds(200, gzipped("hello")[:15], "Content-Encoding: gzip")},
		"badjson":       {"invalid/bad_json", responds(200, `{"a":`, jsonType)},
		"wrongidheader": {"invalid/id_mismatch", responds(200, "", "X-Request-ID: other")},
		"wrongidfield": {"invalid/id_mismatch",
			responds(200, `{"request_id":"other"}`, jsonType, "X-Request-ID: {id}")},
		"mixedversions": {"invalid/version_mismatch",
			responds(200, gzipped(`{"version":"v1"}`), jsonType, "X-App-Version: v2", "Content-Encoding: gzip")},
	}
	for _, mode := range []string{"reuse", "fresh", "both"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			run := runBehaviours(t, broken, "--conn", mode)
			run.want(t, 1, nil)
			for _, row := range run.Rows {
				lengths := map[string]string{"short": "10/4", "short503": "72/0", "long": "2/7", "fine": "5/5",
					"closed": "/", "nolastchunk": "/2"}
				if want, ok := lengths[row["class"]]; ok && row["declared_bytes"]+"/"+row["read_bytes"] != want {
					t.Errorf("%s: declared/read is %s/%s, want %s", row["class"], row["declared_bytes"],
						row["read_bytes"], want)
				}
			}
		})
	}
}

func TestLegalHTTPIsNoFailure(t *testing.T) {
	t.Parallel()
	legal := map[string]behaviour{}
	for name, answer := range map[string]func(*exchange){
		"interim": sends("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nX-Request-ID: no\r\n\r\n" +
			okLine + "Content-Length: 0\r\n\r\n"),
		"nocontent":   sends("HTTP/1.1 204 No Content\r\n" + jsonType + "\r\n\r\n"),
		"notmodified": sends("HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\nContent-Encoding: gzip\r\n\r\n"),
		"trailers":    sends(chunked + "2;ext=1\r\nhi\r\n0\r\nX-Sum: 1\r\n\r\n"),
		"http10":      sendsAndCloses("HTTP/1.0 200 OK\r\n" + jsonType + "\r\n\r\n{\"request_id\":\"{id}\"}"),
		"http10sized": sendsAndCloses("HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi"),
		"announced": sendsAndCloses(okLine +
			"cOnNeCtIoN: Close\r\ncontent-length: 2\r\nx-request-id: {id}\r\n\r\nhi"),
		"bighead": responds(200, "", "X-Pad: "+strings.Repeat("x", 64<<10)),
		"gzip": responds(200, gzipped(`{"version":"v1"}`), jsonType, "X-App-Version: v1",
			"Content-Encoding: gzip"),
		"megabyte": responds(200, strings.Repeat("x", 1<<20)),
		"hugejson": responds(200, `"`+strings.Repeat("x", 5<<20)+`"`, jsonType),
		"bytewise": func(x *exchange) {
			for _, b := range []byte(chunked + "2\r\nhi\r\n0\r\n\r\n") {
				x.Send(string(b))
				time.Sleep(time.Millisecond)
			}
		},
	} {
		legal[name] = behaviour{"ok", answer}
	}
	run := runBehaviours(t, legal, "--expect-status", "2xx,304")
	run.want(t, 0, nil)
	want := map[string]int{"length": 28, "chunks": 8, "id": 8, "version": 4, "json": 12, "encoding": 4}
	maps.DeleteFunc(run.Checks, func(_ string, n int) bool { return n == 0 })
	if !maps.Equal(run.Checks, want) || run.TooLarge["json"] != 0 {
		t.Errorf("checks covered %v with %v too large, want %v", run.Checks, run.TooLarge, want)
	}
	runBehaviours(t, map[string]behaviour{"head": {"ok", sends(okLine + jsonType + "\r\nContent-Length: 99\r\n\r\n")}},
		"-X", "HEAD")
}

func TestRequiredAndExpectedValues(t *testing.T) {
	t.Parallel()
	runBehaviours(t, map[string]behaviour{
		"fine":  {"ok", responds(200, "hello", "X-Request-ID: {id}")},
		"noid":  {"invalid/missing", responds(200, "hello")},
		"other": {"invalid/unexpected", responds(200, "bye", "X-Request-ID: {id}")},
	}, "--require", "id", "--expect-contains", "hello").want(t, 1, nil)
}

func TestTimeoutsInEveryPhase(t *testing.T) {
	t.Parallel()
	run := runBehaviours(t, map[string]behaviour{
		"silent": {"transport/timeout", (*exchange).Hang},
		"stuck":  {"transport/timeout", sends(okLine + "Content-Length: 9\r\n\r\nhalf")},
		"endless": {"transport/timeout", func(x *exchange) {
			x.Send(okLine + jsonType + "\r\n\r\n")
			for piece := bytes.Repeat([]byte("["), 64<<10); ; time.Sleep(5 * time.Millisecond) {
				if _, err := x.Write(piece); err != nil {
					return
				}
			}
		}},
	}, "--timeout", "2s")
	if run.Latency["p50"] < 2000 {
		t.Errorf("timeouts must count in latency, got %v", run.Latency)
	}
	// The kernel accepts these connections, and nothing ever answers the handshake.
	silent := "https://" + testkit.Listen(t).Addr().String()
	judge(t, silent, "--rps", "4", "--dur", "500ms", "--timeout", "200ms").want(t, 1, map[string]int{"timeout": 2})
}

func TestFailuresToConnect(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = quietLog()
	untrusted.StartTLS()
	defer untrusted.Close()
	// A port that is only connected from cannot be taken by another test's listener.
	client, err := net.Dial("tcp", testkit.Listen(t).Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	notADirectory := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notADirectory, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for reason, args := range map[string][]string{
		"refused":     {"http://" + client.LocalAddr().String()},
		"tls":         {untrusted.URL},
		"dns":         {"http://no..name/"}, // refused by the resolver without a query
		"unreachable": {"http://localhost/", "--unix-socket", filepath.Join(notADirectory, "socket")},
	} {
		judge(t, append(args, "--rps", "20", "--dur", "100ms")...).want(t, 1, map[string]int{reason: 2})
	}
}

func TestPercentilesMatchAnExactSortOfTheRows(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *exchange) {
		time.Sleep(time.Duration(x.ID[0]%16) * time.Millisecond)
		x.Respond(200, "")
	})
	run := judge(t, server.URL, "--rps", "3000", "--dur", "1s", "--concurrency", "100")
	run.want(t, 0, map[string]int{"ok": 3000})
	var latencies []float64
	for _, row := range run.Rows {
		latencies = append(latencies, row.number("latency_ms"))
		if due := row.number("seq") / 3; math.Abs(row.number("due_ms")-due) > 0.001 {
			t.Fatalf("request %s was due at %s ms", row["seq"], row["due_ms"])
		}
	}
	slices.Sort(latencies)
	for name, rank := range map[string]int{"p50": 1500, "p90": 2700, "p99": 2970, "p99.9": 2997, "max": 3000} {
		if got, want := run.Latency[name], latencies[rank-1]; math.Abs(got-want) > want/1000 {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}
