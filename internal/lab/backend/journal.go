package backend

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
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

// journal writes the request log as JSON lines, unbuffered.
type journal struct {
	out               io.Writer
	fail              func(error)
	version, instance string

	mu     sync.Mutex
	closed bool
}

func (j *journal) write(what Event, r *http.Request, status int) {
	if j.out == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return
	}
	err := json.NewEncoder(j.out).Encode(Entry{
		Time: time.Now().UTC(), Event: what, RequestID: r.Header.Get(idHeader),
		Method: r.Method, Path: r.URL.Path, Status: status, Version: j.version, Instance: j.instance,
	})
	if err != nil {
		j.fail(fmt.Errorf("writing the log: %w", err))
	}
}

// close keeps handlers that outlive the server from writing to the log.
func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
}
