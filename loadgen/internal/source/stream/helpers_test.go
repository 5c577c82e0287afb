package stream_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestMain(m *testing.M) { testkit.RunAtOnce(m, 32) }

// hold returns a plan that holds streams, and does nothing else, for a second.
func hold(count int, url string) loadcheck.Plan {
	plan := loadcheck.NewPlan()
	plan.Load.Streams = []loadgen.Stream{{URL: url, Count: count}}
	plan.Load.Duration = time.Second
	return plan
}

// deploying makes a plan run a function early on, and go on until it has settled.
func deploying(plan loadcheck.Plan, deploy func()) loadcheck.Plan {
	plan.Load.Duration = 0
	plan.Load.Criteria.StableFor = 500 * time.Millisecond
	plan.Load.Rules.InstanceHeader = ""
	plan.Deploy = loadcheck.Deploy{At: 200 * time.Millisecond, SettleTimeout: 20 * time.Second}
	plan.Deploy.Func = func(context.Context, io.Writer) error {
		deploy()
		return nil
	}
	return plan
}

// awaiting makes a plan last until it has read so many messages, however busy the machine is.
func awaiting(plan loadcheck.Plan, messages int64) loadcheck.Plan {
	counter := &messageCounter{}
	plan.Load.Duration = 30 * time.Second
	plan.Load.Sources = []loadgen.Source{{Watch: counter, Control: func(ctx context.Context, s *loadgen.Session) {
		for counter.read.Load() < messages && s.Now() < plan.Load.Duration {
			if !s.SleepUntil(ctx, s.Now()+10*time.Millisecond) {
				return
			}
		}
		s.Stop()
	}}}
	return plan
}

type messageCounter struct {
	history.Discard
	read atomic.Int64
}

func (c *messageCounter) Mark(m history.Mark) error {
	if counts, ok := m.Event.(*history.StreamCounts); ok {
		c.read.Add(counts.Messages)
	}
	return nil
}

// held is a finished run.
type held struct {
	*result.Summary
	t *testing.T
}

func run(t *testing.T, plan loadcheck.Plan) held {
	t.Helper()
	summary, err := loadcheck.Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return held{summary, t}
}

// ends are the counts of a run's streams.
type ends struct{ opened, closed, cut, silent int64 }

func (r held) ends() ends {
	s := r.Streams
	return ends{s.Opened, s.Closed, s.Cut, s.Silent}
}

func (r held) is(want result.Verdict) held {
	r.t.Helper()
	if r.Verdict != want {
		r.t.Errorf("got %s, want %s:\n%s", r.Verdict, want, r.text())
	}
	return r
}

func (r held) has(want ends) held {
	r.t.Helper()
	if r.ends() != want {
		r.t.Errorf("got %+v, want %+v:\n%s", r.ends(), want, r.text())
	}
	return r
}

func (r held) says(words ...string) held {
	r.t.Helper()
	for _, want := range words {
		if !strings.Contains(r.text(), want) {
			r.t.Errorf("%q is not in:\n%s", want, r.text())
		}
	}
	return r
}

func (r held) text() string {
	lines := append(append([]string{r.Headline}, r.Why...), r.Warnings...)
	for _, event := range r.Story {
		lines = append(lines, event.Text)
	}
	for _, skipped := range r.NotChecked {
		lines = append(lines, skipped.What)
	}
	for _, failure := range r.Failures {
		lines = append(lines, string(failure.Reason)+": "+failure.First.Detail)
	}
	return strings.Join(lines, "\n")
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// socketHandler upgrades with a library other than the one under test.
func socketHandler(header http.Header, talk func(*websocket.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		upgrader := websocket.Upgrader{Subprotocols: []string{"chat"}}
		conn, err := upgrader.Upgrade(w, r, header)
		if err != nil {
			return
		}
		defer conn.Close()
		talk(conn)
	}
}

func serveSockets(t *testing.T, talk func(*websocket.Conn)) string {
	return socketURL(serve(t, socketHandler(nil, talk)))
}

func socketURL(url string) string { return strings.Replace(url, "http", "ws", 1) }

// listen reads, and so answers pings, until the connection ends.
func listen(conn *websocket.Conn) {
	for {
		if _, _, err := conn.ReadMessage(); err != nil {
			return
		}
	}
}

// sendEvents writes pieces of an event stream, each on its own.
func sendEvents(w http.ResponseWriter, pieces ...string) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.(http.Flusher).Flush()
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		w.(http.Flusher).Flush()
	}
}
