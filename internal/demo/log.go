package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// ExecutionMatch is the text that the log holds once for each time that a
// request was executed.
const ExecutionMatch = `"event":"start"`

// Event is what a line of the log says of a request.
type Event string

// The events. A request is rejected, or it starts and then, unless the backend
// dies first, it ends or is abandoned.
const (
	Started   Event = "start"   // written before the work, so that a crash cannot hide it
	Ended     Event = "end"     // written before the answer, so that whoever has the answer finds it
	Rejected  Event = "reject"  // answered with no work done
	Abandoned Event = "abandon" // the connection ended during the work
)

// Entry is one line of the log.
type Entry struct {
	Time      time.Time `json:"time"`
	Event     Event     `json:"event"`
	RequestID string    `json:"request_id,omitempty"`
	Method    string    `json:"method"`
	Path      string    `json:"path"`
	Status    int       `json:"status,omitempty"`
	Version   string    `json:"version"`
	Instance  string    `json:"instance_id"`
}

// requestLog writes the log as JSON lines, unbuffered.
type requestLog struct {
	out      io.Writer
	fail     func(error)
	version  *atomic.Pointer[string]
	instance string

	mu     sync.Mutex
	closed bool
}

func (l *requestLog) write(event Event, r *http.Request, status int) {
	if l.out == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	err := json.NewEncoder(l.out).Encode(Entry{
		Time:      time.Now().UTC(),
		Event:     event,
		RequestID: r.Header.Get(idHeader),
		Method:    r.Method,
		Path:      r.URL.Path,
		Status:    status,
		Version:   *l.version.Load(),
		Instance:  l.instance,
	})
	if err != nil {
		l.fail(fmt.Errorf("writing the log: %w", err))
	}
}

// close keeps handlers that outlive the server from writing to the log.
func (l *requestLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}
