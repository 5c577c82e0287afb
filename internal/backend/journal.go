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

type event string

const (
	started   event = "start"   // written before the work, so that a crash cannot hide it
	ended     event = "end"     // written before the answer, so that whoever has the answer finds it
	rejected  event = "reject"  // answered with no work done
	abandoned event = "abandon" // the connection ended during the work
)

// journal writes the request log as JSON lines, unbuffered.
type journal struct {
	out               io.Writer
	fail              func(error)
	version, instance string

	mu     sync.Mutex
	closed bool
}

func (j *journal) write(what event, r *http.Request, status int) {
	if j.out == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return
	}
	err := json.NewEncoder(j.out).Encode(struct {
		Time      time.Time `json:"time"`
		Event     event     `json:"event"`
		RequestID string    `json:"request_id,omitempty"`
		Method    string    `json:"method"`
		Path      string    `json:"path"`
		Status    int       `json:"status,omitempty"`
		Version   string    `json:"version"`
		Instance  string    `json:"instance_id"`
	}{time.Now().UTC(), what, r.Header.Get(idHeader), r.Method, r.URL.Path, status, j.version, j.instance})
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
