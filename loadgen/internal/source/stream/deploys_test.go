package stream_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// feed sends messages until it has no more or the context ends.
type feed func(ctx context.Context, send func())

func keepSending(ctx context.Context, send func()) {
	for ticker := time.NewTicker(100 * time.Millisecond); ; {
		select {
		case <-ticker.C:
			send()
		case <-ctx.Done():
			return
		}
	}
}

// sendAfter is a feed with one message after each of these pauses.
func sendAfter(millis ...time.Duration) feed {
	return func(ctx context.Context, send func()) {
		for _, pause := range millis {
			select {
			case <-time.After(pause * time.Millisecond):
				send()
			case <-ctx.Done():
				return
			}
		}
	}
}

// serveFeed serves one feed until the deploy closes its streams in good order, and then another.
func serveFeed(t *testing.T, sockets bool, before, after feed) (url string, deploy func()) {
	old, deploy := context.WithCancel(t.Context())
	play := func(gone context.Context, send func()) {
		ctx, f := old, before
		if old.Err() != nil {
			ctx, f = t.Context(), after
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(gone, cancel)()
		f(ctx, send)
		<-ctx.Done()
	}
	if !sockets {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			sendEvents(w)
			play(r.Context(), func() { sendEvents(w, "data: tick\n\n") })
		}), deploy
	}
	return serveSockets(t, func(conn *websocket.Conn) {
		gone, leave := context.WithCancel(t.Context())
		go func() { listen(conn); leave() }()
		play(gone, func() { _ = conn.WriteMessage(websocket.TextMessage, []byte("tick")) })
		_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(1001, ""))
		<-gone.Done()
	}), deploy
}

func TestAPeriodicStreamMustStayPeriodicAfterADeploy(t *testing.T) {
	t.Parallel()
	quiet, greeting, burst := sendAfter(), sendAfter(0), sendAfter(0, 0, 10, 60, 60, 60, 60)
	irregular := sendAfter(0, 150, 900, 200, 600)
	for name, c := range map[string]struct {
		before, after feed
		want          result.Verdict
	}{
		"mute":            {keepSending, quiet, result.Fail},
		"only a greeting": {keepSending, greeting, result.Fail},
		"goes on":         {keepSending, keepSending, result.Pass},
		"always quiet":    {quiet, quiet, result.Pass},
		"always greets":   {greeting, greeting, result.Pass},
		"always a burst":  {burst, burst, result.Pass},
		"irregular":       {irregular, quiet, result.Pass},
	} {
		for _, sockets := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", sockets ", sockets), func(t *testing.T) {
				t.Parallel()
				url, deploy := serveFeed(t, sockets, c.before, c.after)
				plan := deploying(hold(2, url), deploy)
				plan.Deploy.At = 2500 * time.Millisecond
				plan.Load.Timeout = 1500 * time.Millisecond
				r := run(t, plan).is(c.want)
				if s := r.Streams; s.Closed != 2 || s.Cut != 0 || (s.Silent > 0) != (c.want == result.Fail) {
					t.Errorf("%+v", r.ends())
				}
			})
		}
	}
}

func TestPongsAndCommentsDoNotStandInForMessages(t *testing.T) {
	t.Parallel()
	forAWhile := func(send func()) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		keepSending(ctx, send)
	}
	for name, url := range map[string]string{
		"pongs": serveSockets(t, func(conn *websocket.Conn) {
			go forAWhile(func() { _ = conn.WriteMessage(websocket.TextMessage, []byte("tick")) })
			listen(conn)
		}),
		"comments": serve(t, func(w http.ResponseWriter, r *http.Request) {
			forAWhile(func() { sendEvents(w, "data: tick\n\n") })
			keepSending(r.Context(), func() { sendEvents(w, ": still here\n") })
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan := hold(1, url)
			plan.Load.Duration = 3500 * time.Millisecond
			plan.Load.Timeout = 1500 * time.Millisecond
			run(t, plan).is(result.Fail).has(ends{opened: 1, silent: 1})
		})
	}
}

func TestStreamsOnTheOldVersionAreWaitedFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after  string // the version and the instance
		drain  time.Duration
		want   result.Verdict
		closed int64
	}{
		"they stay":           {"v2 b", time.Hour, result.Inconclusive, 0},
		"they are closed":     {"v2 b", 1500 * time.Millisecond, result.Pass, 3},
		"a config reload":     {"v1 a", time.Hour, result.Pass, 0},
		"an upgrade in place": {"v2 a", time.Hour, result.Pass, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var deployed atomic.Bool
			var requests atomic.Int64
			servedSome := make(chan struct{})
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				isNew := deployed.Load()
				version, instance, _ := strings.Cut(map[bool]string{false: "v1 a", true: c.after}[isNew], " ")
				w.Header().Set("X-App-Version", version)
				w.Header().Set("X-Instance-ID", instance)
				if r.URL.Path == "/events" {
					sendEvents(w)
					select {
					case <-time.After(map[bool]time.Duration{false: c.drain, true: time.Hour}[isNew]):
					case <-r.Context().Done():
					}
				} else if requests.Add(1) == 5 {
					close(servedSome)
				}
			})
			plan := deploying(hold(3, url+"/events"), func() { <-servedSome; deployed.Store(true) })
			plan.Load.Rules.InstanceHeader = "X-Instance-ID"
			plan.Load.Requests = []loadgen.Request{{URL: url}}
			plan.Load.MaxLag, plan.Load.Criteria.Asserts = time.Minute, []string{testkit.AnySpeed}
			plan.Deploy.SettleTimeout = 4 * time.Second
			run(t, plan).is(c.want).has(ends{opened: 3 + c.closed, closed: c.closed})
		})
	}
}

func TestEveryReopenedStreamMustShowItsNumbers(t *testing.T) {
	t.Parallel()
	for numbered, want := range map[int64]result.Verdict{1: result.Inconclusive, 2: result.Pass} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			var reopened atomic.Int64
			plan := hold(2, serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Last-Event-ID") == "" {
					sendEvents(w, "id: 1\ndata: a\n\n")
					return
				}
				if sendEvents(w); reopened.Add(1) <= numbered {
					sendEvents(w, "id: 2\ndata: b\n\n")
				}
				<-r.Context().Done()
			}))
			plan.Load.Streams[0].Seq = "event-id"
			run(t, plan).is(want).has(ends{opened: 4, closed: 2})
		})
	}
}
