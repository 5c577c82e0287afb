package backend

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// The headers that every answer carries, in canonical form.
const (
	idHeader       = "X-Request-Id"
	versionHeader  = "X-App-Version"
	instanceHeader = "X-Instance-Id"
)

// app answers requests.
type app struct {
	cfg     Config
	readyAt time.Time
	lame    atomic.Bool
	work    gate
	log     *journal
}

func newApp(cfg Config, fail func(error)) *app {
	return &app{
		cfg:     cfg,
		readyAt: time.Now().Add(cfg.NotReady),
		work:    gate{empty: make(chan struct{})},
		log:     &journal{out: cfg.Log, fail: fail, version: cfg.Version, instance: cfg.Instance},
	}
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	delay, status, problem := a.admit(r)
	if status != http.StatusOK {
		a.log.write(Rejected, r, status)
		a.answer(w, r, status, problem)
		return
	}
	defer a.work.leave()
	a.log.write(Started, r, 0)
	if _, err := io.Copy(io.Discard, r.Body); err != nil || !wait(r, delay) {
		a.log.write(Abandoned, r, 0)
		panic(http.ErrAbortHandler) // returning would send an empty 200
	}
	a.log.write(Ended, r, status)
	a.answer(w, r, status, "ok")
}

// admit decides a request's fate. With 200, the request has entered a.work.
func (a *app) admit(r *http.Request) (delay time.Duration, status int, problem string) {
	switch r.URL.Path {
	case "/", "/fast", "/health":
	case "/slow":
		delay = a.cfg.Slow
		if query := r.URL.Query(); query.Has("delay") {
			var err error
			if delay, err = time.ParseDuration(query.Get("delay")); err != nil || delay < 0 {
				return 0, http.StatusBadRequest, "delay must be a duration, such as 500ms"
			}
		}
	default:
		return 0, http.StatusNotFound, "no such path: try /, /fast, /slow or /health"
	}
	if time.Now().Before(a.readyAt) {
		return 0, http.StatusServiceUnavailable, "starting"
	}
	if r.URL.Path == "/health" && a.lame.Load() || !a.work.enter() {
		return 0, http.StatusServiceUnavailable, "draining"
	}
	return delay, http.StatusOK, ""
}

// wait reports whether the client was still there after the delay.
func wait(r *http.Request, delay time.Duration) bool {
	if delay == 0 {
		return true
	}
	select {
	case <-time.After(delay):
		return true
	case <-r.Context().Done():
		return false
	}
}

func (a *app) answer(w http.ResponseWriter, r *http.Request, status int, state string) {
	id := r.Header.Get(idHeader)
	body, _ := json.Marshal(struct { // strings always encode
		Status    string `json:"status"`
		Version   string `json:"version"`
		Instance  string `json:"instance_id"`
		RequestID string `json:"request_id,omitempty"`
	}{state, a.cfg.Version, a.cfg.Instance, id})
	body = append(body, '\n')

	// One allocation holds every header's value.
	values := []string{"application/json", strconv.Itoa(len(body)), a.cfg.Version, a.cfg.Instance, id}
	for i, name := range [...]string{"Content-Type", "Content-Length", versionHeader, instanceHeader, idHeader} {
		if values[i] != "" {
			w.Header()[name] = values[i : i+1 : i+1]
		}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client is the one to notice a broken answer
}

// gate counts the work in flight, and once closed lets no more in.
type gate struct {
	mu     sync.Mutex
	inside int
	closed bool
	empty  chan struct{}
}

func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.inside++
	}
	return !g.closed
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; g.closed && g.inside == 0 {
		close(g.empty)
	}
}

// close returns a channel that is closed when the last work has left.
func (g *gate) close() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed = true; g.inside == 0 {
		close(g.empty)
	}
	return g.empty
}
