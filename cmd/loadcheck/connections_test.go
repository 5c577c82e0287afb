package main_test

import (
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func quietLog() *log.Logger { return log.New(io.Discard, "", 0) }

// oneAtATime makes the use of connections independent of the machine's speed.
func oneAtATime(args ...string) []string {
	return append([]string{"--rps", "4", "--dur", "1.5s", "--concurrency", "1", "--idle-timeout", "1m"}, args...)
}

func TestAnUnannouncedClose(t *testing.T) {
	t.Parallel()
	closing := func(t *testing.T) *testkit.RawServer {
		return testkit.NewRawServer(t, sendsAndCloses(okLine+"Content-Length: 0\r\n\r\n"))
	}
	t.Run("fails the simple client", func(t *testing.T) {
		t.Parallel()
		server := closing(t)
		run := judge(t, oneAtATime(server.URL)...)
		run.want(t, 1, map[string]int{"ok": 3, "stale_conn": 3})
		if len(server.IDs()) != 3 || run.Connections["reused"] != 3 ||
			!strings.Contains(run.Stdout+rowsText(run), "before we wrote") {
			t.Errorf("the server saw %d requests; %v\n%s", len(server.IDs()), run.Connections, run.Stdout)
		}
	})
	t.Run("costs the careful client a dial", func(t *testing.T) {
		t.Parallel()
		server := closing(t)
		run := judge(t, oneAtATime(server.URL, "--stale", "redial")...)
		run.want(t, 0, map[string]int{"ok": 6})
		if server.Conns() != 6 || run.Connections["idle_closes"] != 5 || run.Connections["reused"] != 0 {
			t.Errorf("the server accepted %d connections; %v", server.Conns(), run.Connections)
		}
	})
	t.Run("is not met after our idle timeout", func(t *testing.T) {
		t.Parallel()
		judge(t, oneAtATime(closing(t).URL, "--idle-timeout", "1us")...).want(t, 0, map[string]int{"ok": 6})
	})
	t.Run("fails even the careful client once it has written", func(t *testing.T) {
		t.Parallel()
		server := testkit.NewRawServer(t, func(x *exchange) {
			if x.Nth == 2 {
				x.Close()
			}
			x.Respond(200, "")
		})
		run := judge(t, oneAtATime(server.URL, "--stale", "redial")...)
		run.want(t, 1, map[string]int{"ok": 3, "stale_conn": 3})
		if server.Paths()[""] != 6 || strings.Contains(rowsText(run), "before we wrote") {
			t.Errorf("the server saw %v\n%s", server.Paths(), rowsText(run))
		}
	})
	t.Run("is announced by a 408", func(t *testing.T) {
		t.Parallel()
		server := testkit.NewRawServer(t,
			sendsAndCloses(okLine+"Content-Length: 0\r\n\r\nHTTP/1.1 408 Request Timeout\r\n\r\n"))
		judge(t, oneAtATime(server.URL)...).want(t, 0, map[string]int{"ok": 6})
	})
}

func rowsText(run judged) string {
	var details []string
	for _, row := range run.Rows {
		details = append(details, row["detail"])
	}
	return strings.Join(details, "\n")
}

func TestExcessBytesInALaterPacket(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *exchange) {
		x.Respond(200, "hi")
		time.Sleep(5 * time.Millisecond)
		x.Send("and more")
	})
	for _, mode := range []string{"reuse", "fresh"} {
		judge(t, server.URL, "--rps", "2", "--dur", "1s", "--conn", mode).want(t, 1, map[string]int{"excess_bytes": 2})
	}
}

func TestConnectionModes(t *testing.T) {
	t.Parallel()
	for mode, opened := range map[string]int{"reuse": 1, "fresh": 40, "both": 21} {
		server := testkit.NewRawServer(t, responds(200, ""))
		run := judge(t, oneAtATime(server.URL, "--conn", mode, "--rps", "100", "--dur", "400ms")...)
		run.want(t, 0, map[string]int{"ok": 40})
		if server.Conns() != opened || run.Connections["opened"] != opened || run.Connections["reused"] != 40-opened {
			t.Errorf("%s: the server accepted %d connections, want %d; %v", mode, server.Conns(), opened,
				run.Connections)
		}
		if mode == "both" && (run.ConnModes["fresh"].Counts["ok"] != 20 || run.ConnModes["reuse"].Counts["ok"] != 20) {
			t.Errorf("both: %v", run.ConnModes)
		}
	}
}

func TestASlowServerDoesNotSlowTheSchedule(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int32
	all := make(chan struct{})
	server := testkit.NewRawServer(t, func(x *exchange) {
		if arrived.Add(1) == 50 {
			close(all)
		}
		select {
		case <-all:
		case <-t.Context().Done():
		}
		x.Respond(200, "")
	})
	judge(t, server.URL, "--rps", "100", "--dur", "500ms").want(t, 0, map[string]int{"ok": 50})
}

func TestWaitingForASlotCountsAsLatency(t *testing.T) {
	t.Parallel()
	var inFlight, most atomic.Int32
	server := testkit.NewRawServer(t, func(x *exchange) {
		most.Store(max(most.Load(), inFlight.Add(1)))
		time.Sleep(100 * time.Millisecond)
		inFlight.Add(-1)
		x.Respond(200, "")
	})
	run := judge(t, server.URL, "--rps", "100", "--dur", "100ms", "--concurrency", "2")
	run.want(t, 0, map[string]int{"ok": 10})
	for _, row := range run.Rows {
		turn := float64(int(row.number("seq")) / 2)
		if wait := 100*turn - row.number("due_ms"); row.number("lag_ms") < wait || row.number("latency_ms") < wait+100 {
			t.Errorf("request %s had to wait %v ms, but has lag %s and latency %s", row["seq"], wait, row["lag_ms"],
				row["latency_ms"])
		}
	}
	if most.Load() > 2 {
		t.Errorf("the server had %d requests at once", most.Load())
	}
}

func TestRequestsWithoutASlotAreUnsent(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *exchange) {
		time.Sleep(2 * time.Second)
		x.Respond(200, "")
	})
	run := judge(t, server.URL, "--rps", "20", "--dur", "500ms", "--concurrency", "2", "--max-lag", "1s")
	run.want(t, 3, map[string]int{"ok": 2, "saturated": 8})
	if len(server.IDs()) != 2 {
		t.Errorf("the server saw %d requests", len(server.IDs()))
	}
}

func TestLargeRequestBodies(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	body := filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(body, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
	runBehaviours(t, map[string]behaviour{
		"reads": {"ok", func(x *exchange) {
			if n, _ := io.Copy(io.Discard, x.Request.Body); n == size && x.Request.Method == http.MethodPut {
				x.Respond(200, "")
			}
		}},
		"answersfirst": {"ok", responds(200, "")},
		"refuses": {"http/status",
			sendsAndCloses("HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")},
		"neverreads": {"ok", func(x *exchange) {
			x.Respond(200, "")
			<-t.Context().Done()
		}},
	}, "-X", "PUT", "--body", "@"+body)
}
