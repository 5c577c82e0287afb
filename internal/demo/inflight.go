package demo

import "sync"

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
