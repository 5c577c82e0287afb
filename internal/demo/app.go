package demo

import (
	"cmp"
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
	cfg      Config
	version  atomic.Pointer[string] // the route /deploy changes it
	readyAt  atomic.Pointer[time.Time]
	lameDuck atomic.Bool
	inFlight inFlight
	log      *requestLog
	shop     *shop
	streams  *streams
}

// handler does a request's work, and returns what to answer.
type handler func(*http.Request) reply

// reply is an answer. Unless it has a body of its own, it is sent as JSON.
type reply struct {
	status  int
	message string
	version string // that did the work, if a deploy may have come since
	fields  shopFields
	cookie  *http.Cookie

	contentType string
	body        []byte
}

// newApp returns an app that calls fail if its log cannot be written.
func newApp(cfg Config, fail func(error)) (*app, error) {
	a := &app{
		cfg:      cfg,
		inFlight: inFlight{drained: make(chan struct{})},
		log:      &requestLog{out: cfg.Log, fail: fail, instance: cfg.Instance},
	}
	a.readyAt.Store(new(time.Now().Add(cfg.NotReady)))
	a.version.Store(&cfg.Version)
	a.log.version = &a.version
	var err error
	a.shop, err = newShop(cfg.State, &a.version)
	return a, err
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if isStream(r.URL.Path) {
		a.serveStream(w, r)
		return
	}
	handle, delay, refusal := a.route(r)
	if handle == nil {
		a.reject(w, r, refusal)
		return
	}
	if refusal, admitted := a.admit(r); !admitted {
		a.reject(w, r, refusal)
		return
	}
	defer a.inFlight.leave()
	a.log.write(Started, r, 0)
	answer := handle(r)
	if _, err := io.Copy(io.Discard, r.Body); err != nil || !wait(r, delay) {
		a.log.write(Abandoned, r, 0)
		panic(http.ErrAbortHandler) // returning would send an empty 200
	}
	a.log.write(Ended, r, answer.status)
	a.send(w, r, answer)
}

func answerOK(*http.Request) reply { return reply{status: http.StatusOK, message: "ok"} }

// route returns a request's handler and how long its answer is to be held back. If
// there is no handler, it returns the refusal.
func (a *app) route(r *http.Request) (handle handler, delay time.Duration, refusal reply) {
	switch r.URL.Path {
	case "/", "/fast", "/health":
		return answerOK, 0, reply{}
	case "/slow":
		handle = answerOK
		delay = a.cfg.Slow
	default:
		handle = a.shop.route(r)
	}
	if handle == nil {
		const hint = "no such path: try /, /fast, /slow, /health or /shop"
		return nil, 0, reply{status: http.StatusNotFound, message: hint}
	}
	delay, ok := durationIn(r, "delay", delay)
	if !ok {
		return nil, 0, reply{status: http.StatusBadRequest, message: "delay must be a duration, such as 500ms"}
	}
	return handle, delay, reply{}
}

// durationIn reads a duration from a request's query, or else returns usual.
func durationIn(r *http.Request, name string, usual time.Duration) (d time.Duration, ok bool) {
	query := r.URL.Query()
	if !query.Has(name) {
		return usual, true
	}
	d, err := time.ParseDuration(query.Get(name))
	return d, err == nil && d >= 0
}

// admit counts a request as in flight, unless the backend is starting or stopping.
func (a *app) admit(r *http.Request) (refusal reply, admitted bool) {
	if time.Now().Before(*a.readyAt.Load()) {
		return reply{status: http.StatusServiceUnavailable, message: "starting"}, false
	}
	failsHealth := r.URL.Path == "/health" && a.lameDuck.Load()
	if failsHealth || !a.inFlight.enter() {
		return reply{status: http.StatusServiceUnavailable, message: "draining"}, false
	}
	return reply{}, true
}

func (a *app) reject(w http.ResponseWriter, r *http.Request, refusal reply) {
	a.log.write(Rejected, r, refusal.status)
	a.send(w, r, refusal)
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

// jsonBody is the body of a reply that has none of its own.
type jsonBody struct {
	Status    string `json:"status"`
	Version   string `json:"version"`
	Instance  string `json:"instance_id"`
	RequestID string `json:"request_id,omitempty"`
	shopFields
}

func (a *app) send(w http.ResponseWriter, r *http.Request, answer reply) {
	id := r.Header.Get(idHeader)
	version := cmp.Or(answer.version, *a.version.Load())
	if answer.body == nil {
		// Strings and numbers always encode.
		body, _ := json.Marshal(jsonBody{answer.message, version, a.cfg.Instance, id, answer.fields})
		answer.body = append(body, '\n')
		answer.contentType = "application/json"
	}

	// One allocation holds the values of all the headers.
	names := [...]string{"Content-Type", "Content-Length", versionHeader, instanceHeader, idHeader}
	values := []string{answer.contentType, strconv.Itoa(len(answer.body)), version, a.cfg.Instance, id}
	for i, name := range names {
		if values[i] != "" {
			w.Header()[name] = values[i : i+1 : i+1]
		}
	}
	if answer.cookie != nil {
		http.SetCookie(w, answer.cookie)
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // the client is the one to notice a broken answer
}

// inFlight counts the requests that are being worked on. Once it is closed, it
// lets no more in.
type inFlight struct {
	mu      sync.Mutex
	count   int
	closed  bool
	drained chan struct{}
}

// enter reports whether a request may begin. If so, it must call leave.
func (f *inFlight) enter() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return false
	}
	f.count++
	return true
}

func (f *inFlight) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count--
	if f.closed && f.count == 0 {
		close(f.drained)
	}
}

// close returns a channel that is closed when the last request has left.
func (f *inFlight) close() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	if f.count == 0 {
		close(f.drained)
	}
	return f.drained
}
