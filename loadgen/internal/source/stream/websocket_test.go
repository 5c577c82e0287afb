package stream_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestAQuietSocketIsPingedAndClosedInGoodOrder(t *testing.T) {
	t.Parallel()
	var pings, pongs, goodbyes, greetings atomic.Int64
	server := httptest.NewTLSServer(socketHandler(nil, func(conn *websocket.Conn) {
		answer := conn.PingHandler()
		conn.SetPingHandler(func(data string) error { pings.Add(1); return answer(data) })
		conn.SetPongHandler(func(string) error { pongs.Add(1); return nil })
		conn.SetCloseHandler(func(code int, _ string) error {
			if code == websocket.CloseNormalClosure {
				goodbyes.Add(1)
			}
			return nil
		})
		_ = conn.WriteControl(websocket.PingMessage, nil, time.Time{})
		if _, text, _ := conn.ReadMessage(); string(text) == "hello" && conn.Subprotocol() == "chat" {
			greetings.Add(1)
		}
		listen(conn)
	}))
	defer server.Close()
	plan := hold(3, socketURL(server.URL))
	plan.Load.Duration = 1500 * time.Millisecond
	plan.Load.Network = loadgen.Network{HTTP2: true, TLS: server.Client().Transport.(*http.Transport).TLSClientConfig}
	plan.Load.Streams[0].Send = []string{"hello"}
	plan.Load.Streams[0].Header = http.Header{"sec-websocket-protocol": {"other, chat"}}

	r := run(t, plan).is(result.Pass).has(ends{opened: 3})
	if pings.Load() < 3 || pongs.Load() != 3 || goodbyes.Load() != 3 || greetings.Load() != 3 {
		t.Errorf("%d pings, %d pongs, %d goodbyes, %d greetings",
			pings.Load(), pongs.Load(), goodbyes.Load(), greetings.Load())
	}
	if r.Streams.Missed != nil || r.Streams.Repeated != nil || r.Streams.Messages != 0 {
		t.Errorf("%+v", r.Streams)
	}
}

func TestEachEndOfASocketIsJudged(t *testing.T) {
	t.Parallel()
	closeWith := func(code int) func(*websocket.Conn) {
		return func(conn *websocket.Conn) {
			_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""))
			listen(conn)
		}
	}
	raw := func(frame string) func(*websocket.Conn) {
		return func(conn *websocket.Conn) { _, _ = io.WriteString(conn.NetConn(), frame) }
	}
	endless := func(conn *websocket.Conn) {
		raw("\x82\x7f\x00\x00\x01\x00\x00\x00\x00\x00")(conn)
		for piece := make([]byte, 1<<20); ; {
			if _, err := conn.NetConn().Write(piece); err != nil {
				return
			}
		}
	}
	closed, cut := ends{opened: 2, closed: 1}, ends{opened: 2, cut: 1}
	for name, c := range map[string]struct {
		end  func(*websocket.Conn)
		want ends
		says string
	}{
		"normal":         {closeWith(1000), closed, "close frame 1000"},
		"going away":     {closeWith(1001), closed, "close frame 1001"},
		"restart":        {closeWith(1012), closed, "close frame 1012"},
		"no code":        {closeWith(websocket.CloseNoStatusReceived), closed, "without a code"},
		"internal error": {closeWith(1011), cut, "close frame 1011"},
		"dropped":        {raw(""), cut, "was cut"},
		"half a message": {raw("\x81\x20half"), cut, "was cut"},
		"bad opcode":     {raw("\x83\x00"), cut, "opcode"},
		"endless":        {endless, cut, "64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int64
			deployed := make(chan struct{})
			done := make(chan struct{})
			url := serveSockets(t, func(conn *websocket.Conn) {
				_ = conn.WriteMessage(websocket.TextMessage, []byte("hello"))
				if connections.Add(1) > 1 {
					close(done)
					listen(conn)
					return
				}
				<-deployed
				c.end(conn)
			})
			r := run(t, deploying(hold(1, url), func() { close(deployed); <-done })).has(c.want).says(c.says)
			if erred := strings.Contains(r.Next, "with an error"); erred != (c.want == cut && c.says != "was cut") {
				t.Errorf("the next step is %q", r.Next)
			}
			passed := r.Verdict == result.Pass
			if passed != (c.want == closed) || r.Streams.Messages != 2 || r.Streams.LongestGap == 0 {
				t.Errorf("%s, %+v:\n%s", r.Verdict, r.Streams, r.text())
			}
		})
	}
}

// The load ends long before the timeout does, so only the last ping can tell.
func TestASocketThatDiesJustBeforeTheEndIsSilent(t *testing.T) {
	t.Parallel()
	url := serveSockets(t, func(conn *websocket.Conn) { _, _ = io.Copy(io.Discard, conn.NetConn()) })
	plan := hold(2, url)
	plan.Load.Duration = 200 * time.Millisecond
	plan.Load.Timeout = 2 * time.Second
	run(t, plan).is(result.Fail).has(ends{opened: 2, silent: 2}).says("no answer to our pings")
}

func TestAnyFrameIsASignOfLife(t *testing.T) {
	t.Parallel()
	url := serveSockets(t, func(conn *websocket.Conn) { // it never reads, so it answers no ping
		for conn.WriteMessage(websocket.BinaryMessage, []byte{1}) == nil {
			time.Sleep(50 * time.Millisecond)
		}
	})
	plan := hold(1, url)
	plan.Load.Duration = 3 * time.Second
	plan.Load.Timeout = 1500 * time.Millisecond
	run(t, plan).is(result.Pass).has(ends{opened: 1})
}

func TestStreamsThatNeverOpenFail(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.Redirect(w, r, "/?"+r.URL.RawQuery, http.StatusFound)
		}
	})
	for stream, want := range map[string]string{
		socketURL(url) + "/ws?token=very-secret": "expected 101, got 302",
		url + "/?token=very-secret":              "expected Content-Type text/event-stream",
	} {
		plan := hold(2, stream)
		plan.Load.Requests = []loadgen.Request{{URL: url}}
		plan.Load.Duration = 300 * time.Millisecond
		plan.Outputs.Log = filepath.Join(t.TempDir(), "run.jsonl")
		run(t, plan).is(result.Fail).says("2 of 2 streams", "never opened", want)
		if log, _ := os.ReadFile(plan.Outputs.Log); strings.Contains(string(log), "very-secret") {
			t.Errorf("the log holds the token:\n%s", log)
		}
	}
}

func TestAServerThatAcceptsAndClosesAtOnceIsNoPassAndNoStorm(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int64
	url := serveSockets(t, func(conn *websocket.Conn) {
		attempts.Add(1)
		_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(1000, ""))
	})
	plan := hold(5, url)
	plan.Load.Duration = 2500 * time.Millisecond
	plan.Load.Criteria.Asserts = []string{"reconnect<=2s"}
	began := time.Now()
	r := run(t, plan).is(result.Fail).says("as soon as it had opened")
	limit := 5 * (5 + 2*time.Since(began).Seconds())
	if float64(attempts.Load()) > limit || r.Streams.Opened != attempts.Load() {
		t.Errorf("%d attempts, of which %d were counted", attempts.Load(), r.Streams.Opened)
	}
}

// restartingServer drops its sockets at a deploy, and refuses new ones for a while.
func restartingServer(t *testing.T, down time.Duration) (url string, deploy func()) {
	deployed := make(chan struct{})
	var upAgain atomic.Pointer[time.Time]
	old := socketHandler(nil, func(conn *websocket.Conn) {
		go listen(conn)
		<-deployed
	})
	url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch at := upAgain.Load(); {
		case at == nil:
			old(w, r)
		case time.Now().Before(*at):
			w.WriteHeader(http.StatusBadGateway)
		default:
			socketHandler(nil, listen)(w, r)
		}
	})
	return socketURL(url), func() {
		upAgain.Store(new(time.Now().Add(down)))
		close(deployed)
	}
}

func TestARunWaitsForItsStreamsAndIsJudgedAlikeFromItsLog(t *testing.T) {
	t.Parallel()
	url, deploy := restartingServer(t, 1500*time.Millisecond)
	plan := deploying(hold(4, url), deploy)
	plan.Outputs.Log = filepath.Join(t.TempDir(), "run.jsonl")
	r := run(t, plan).is(result.Fail).says("4 of 4 streams were cut, all at once", "got 502")
	if s := r.Streams; s.Opened != 8 || s.Cut != 4 || s.Failed < 4 || time.Duration(s.LongestGap) < time.Second {
		t.Errorf("%+v", s)
	}
	if last := r.Streams.Overview[len(r.Streams.Overview)-1]; last.Open != 4 {
		t.Errorf("the run ended with %d streams open", last.Open)
	}

	allowCuts := func(c *history.Criteria) { c.Asserts = []string{"streams_cut<=4"} }
	again, err := loadcheck.Report(t.Context(), []string{plan.Outputs.Log}, allowCuts, loadcheck.Outputs{})
	if err != nil {
		t.Fatal(err)
	}
	if (held{again, t}).is(result.Pass); !reflect.DeepEqual(again.Streams, r.Streams) {
		t.Errorf("the log gives\n%+v, and the run\n%+v", again.Streams, r.Streams)
	}
}

func TestAGapWithNoEndIsNoPass(t *testing.T) {
	t.Parallel()
	url, deploy := restartingServer(t, time.Hour)
	plan := deploying(hold(2, url), deploy)
	plan.Load.Duration = time.Second
	plan.Load.Criteria = history.Criteria{Asserts: []string{"streams_cut<=2", "reconnect<=1m"}}
	run(t, plan).is(result.Inconclusive).says("2 streams were still not open again", "2 never came back")
}

func TestACutFailsFast(t *testing.T) {
	t.Parallel()
	url, deploy := restartingServer(t, 0)
	plan := deploying(hold(1, url), deploy)
	plan.Load.Duration = time.Hour
	plan.FailFast = true
	run(t, plan).is(result.Fail)
}

func TestAnInterruptDoesNotWaitForSilence(t *testing.T) {
	t.Parallel()
	plan := hold(2, serveSockets(t, func(conn *websocket.Conn) { _, _ = io.Copy(io.Discard, conn.NetConn()) }))
	plan.Load.Duration = time.Hour
	plan.Load.Timeout = time.Hour
	ctx, interrupt := context.WithCancel(t.Context())
	plan.Load.Sources = []loadgen.Source{{Control: func(context.Context, *loadgen.Session) { interrupt() }}}
	summary, err := loadcheck.Run(ctx, plan)
	if err != nil {
		t.Fatal(err)
	}
	held{summary, t}.is(result.Inconclusive).has(ends{opened: 2})
}

func TestMessagesAreFollowedAcrossAReconnect(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after            []int // the first connection gets 5, 6 and 7
		want             result.Verdict
		missed, repeated int64
	}{
		"whole":        {[]int{8, 9}, result.Pass, 0, 0},
		"missed":       {[]int{11, 12}, result.Fail, 3, 0},
		"repeated":     {[]int{6, 7, 8}, result.Pass, 0, 2},
		"backlog last": {[]int{10, 8, 9, 11}, result.Pass, 0, 0},
		"renumbered":   {[]int{1, 2}, result.Inconclusive, 0, 2},
		"none after":   {nil, result.Inconclusive, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int64
			sent := make(chan struct{})
			url := serveSockets(t, func(conn *websocket.Conn) {
				send := func(numbers ...int) {
					for _, n := range numbers {
						_ = conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"meta": {"n": %d}}`, n))
						_ = conn.WriteMessage(websocket.TextMessage, []byte("no number"))
					}
				}
				if connections.Add(1) == 1 {
					send(5, 6, 7)
					_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(1001, ""))
				} else {
					send(c.after...)
					close(sent)
				}
				listen(conn)
			})
			plan := deploying(hold(1, url), func() { <-sent })
			plan.Load.Streams[0].Seq = "meta.n"
			s := run(t, plan).is(c.want).Streams
			if *s.Missed != c.missed || *s.Repeated != c.repeated || s.Messages != int64(6+2*len(c.after)) {
				t.Errorf("%d missed and %d repeated of %d", *s.Missed, *s.Repeated, s.Messages)
			}
		})
	}
}

func TestASequenceFieldThatIsNotThereIsNoPass(t *testing.T) {
	t.Parallel()
	plan := hold(1, serveSockets(t, func(conn *websocket.Conn) {
		_ = conn.WriteMessage(websocket.TextMessage, []byte(`{"n": 1}`))
		listen(conn)
	}))
	plan.Load.Streams[0].Seq = "seq"
	if r := run(t, plan).is(result.Inconclusive).says("had a whole number in seq"); r.Streams.Missed != nil {
		t.Errorf("%d missed", *r.Streams.Missed)
	}
}

func TestEachStreamBelongsToALoggedInUser(t *testing.T) {
	t.Parallel()
	var logins atomic.Int64
	var opened [3]atomic.Int64 // by login
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			n := logins.Add(1)
			http.SetCookie(w, &http.Cookie{Name: "session", Value: fmt.Sprint("cookie-", n)})
			w.Header().Set("Token", fmt.Sprint("token-", n))
			return
		}
		var fromCookie, fromToken int
		_, _ = fmt.Sscanf(r.Header.Get("Cookie"), "session=cookie-%d", &fromCookie)
		_, _ = fmt.Sscanf(r.URL.Query().Get("token"), "token-%d", &fromToken)
		if fromCookie == fromToken {
			opened[fromCookie].Add(1)
		}
		socketHandler(nil, listen)(w, r)
	})
	plan := hold(4, socketURL(url)+"/ws")
	login := loadgen.Request{URL: url + "/login", Capture: []loadgen.Capture{{Name: "token", Header: "Token"}}}
	plan.Load.Users = loadgen.Users{Count: 2, Login: []loadgen.Step{{Request: login}}}
	plan.Load.Streams[0].Vary = func(turn loadgen.Turn) loadgen.Variation {
		token, _ := turn.Captured.Lookup("token")
		return loadgen.Variation{Target: "/ws?token=" + token}
	}
	run(t, plan).has(ends{opened: 4})
	if opened[1].Load() != 2 || opened[2].Load() != 2 {
		t.Errorf("the users opened %d and %d streams", opened[1].Load(), opened[2].Load())
	}
}

func TestShardsShareTheStreams(t *testing.T) {
	t.Parallel()
	url := serveSockets(t, listen)
	var logs []string
	startAt := time.Now().Add(300 * time.Millisecond)
	done := make(chan held)
	for i := range 2 {
		plan := hold(5, url)
		plan.Load.Shard = history.Shard{Index: i, Count: 2}
		plan.Load.RunID = "sharded"
		plan.Load.StartAt = startAt
		plan.Outputs.Log = filepath.Join(t.TempDir(), "shard.jsonl")
		logs = append(logs, plan.Outputs.Log)
		go func() {
			summary, _ := loadcheck.Run(t.Context(), plan)
			done <- held{summary, t}
		}()
	}
	if first, second := <-done, <-done; first.Streams.Wanted*second.Streams.Wanted != 3*2 {
		t.Errorf("the shards wanted %d and %d", first.Streams.Wanted, second.Streams.Wanted)
	}
	merged, err := loadcheck.Report(t.Context(), logs, nil, loadcheck.Outputs{})
	if err != nil {
		t.Fatal(err)
	}
	held{merged, t}.is(result.Pass).has(ends{opened: 5})
}
