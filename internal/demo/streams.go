package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	defaultInterval = 250 * time.Millisecond
	// maxReplay is how many missed events a client that comes back is sent.
	maxReplay = 1000
)

// streams serves /ws and /events. Each sends a message on every tick of the wall
// clock, numbered by that tick, so that all replicas agree on the numbers.
type streams struct {
	version  *atomic.Pointer[string]
	instance string
	alive    context.Context // its end drops every stream

	closing chan struct{} // closed when streams are to end in good order
	open    inFlight
}

func newStreams(alive context.Context, version *atomic.Pointer[string], instance string) *streams {
	return &streams{
		version: version, instance: instance, alive: alive,
		closing: make(chan struct{}), open: inFlight{drained: make(chan struct{})},
	}
}

// isStream reports whether a path is one that streams serves.
func isStream(path string) bool { return path == "/ws" || path == "/events" }

// serveStream admits a stream as any request is admitted. The log is of requests
// alone, so it has no line for one that is admitted.
func (a *app) serveStream(w http.ResponseWriter, r *http.Request) {
	if refusal, admitted := a.admit(r); !admitted {
		a.reject(w, r, refusal)
		return
	}
	defer a.inFlight.leave()
	a.streams.ServeHTTP(w, r)
}

// close ends every stream in good order and refuses new ones. It returns when all
// have ended, or ctx has.
func (s *streams) close(ctx context.Context) {
	drained := s.open.close()
	close(s.closing)
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

func (s *streams) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(versionHeader, *s.version.Load())
	w.Header().Set(instanceHeader, s.instance)
	interval, ok := durationIn(r, "every", defaultInterval)
	if !ok || interval < time.Millisecond {
		http.Error(w, "every must be a duration of at least 1ms", http.StatusBadRequest)
		return
	}
	if !s.open.enter() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	defer s.open.leave()
	if r.URL.Path == "/ws" {
		s.serveWebSocket(w, r, interval)
	} else {
		s.serveEvents(w, r, interval)
	}
}

func currentTick(interval time.Duration) int64 { return time.Now().UnixNano() / int64(interval) }

// sendTicks sends each tick's message, from the given one on. It reports whether
// it stopped because streams are closing.
func (s *streams) sendTicks(
	ctx context.Context, interval time.Duration, seq int64, send func(int64, []byte) error,
) bool {
	for ; ; seq++ {
		select {
		case <-time.After(time.Until(time.Unix(0, seq*int64(interval)))):
		case <-s.closing:
			return true
		case <-ctx.Done():
			return false
		}
		message, _ := json.Marshal(struct { // numbers and strings always encode
			Seq      int64  `json:"seq"`
			Version  string `json:"version"`
			Instance string `json:"instance_id"`
		}{seq, *s.version.Load(), s.instance})
		if send(seq, message) != nil {
			return false
		}
	}
}

// serveWebSocket also echoes what it is sent. It has no replay, so a client misses
// the beats that pass while it reconnects.
func (s *streams) serveWebSocket(w http.ResponseWriter, r *http.Request, interval time.Duration) {
	// Any origin will do: the feed is public, and a proxy in front may have changed Host.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: []string{"*"}})
	if err != nil {
		return // it has answered
	}
	ctx, cancel := context.WithCancel(s.alive)
	var echo sync.WaitGroup
	defer echo.Wait()
	defer cancel() // which drops the connection, since the echo is reading
	echo.Go(func() {
		defer cancel()
		for {
			kind, message, err := conn.Read(ctx)
			if err != nil || conn.Write(ctx, kind, message) != nil {
				return
			}
		}
	})
	send := func(_ int64, message []byte) error { return conn.Write(ctx, websocket.MessageText, message) }
	if s.sendTicks(ctx, interval, currentTick(interval), send) {
		_ = conn.Close(websocket.StatusGoingAway, "shutting down")
	}
	_ = conn.CloseNow()
}

// serveEvents goes on from Last-Event-ID, so that a client misses nothing.
func (s *streams) serveEvents(w http.ResponseWriter, r *http.Request, interval time.Duration) {
	first := currentTick(interval)
	if last, err := strconv.ParseInt(r.Header.Get("Last-Event-ID"), 10, 64); err == nil && last <= first {
		first = max(last+1, first-maxReplay)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	flush := http.NewResponseController(w).Flush
	send := func(seq int64, message []byte) error {
		fmt.Fprintf(w, "id: %d\ndata: %s\n\n", seq, message)
		return flush()
	}
	if flush() != nil || !s.sendTicks(r.Context(), interval, first, send) {
		panic(http.ErrAbortHandler) // returning would end the body properly
	}
}
