// Package atexit holds what must be cleaned up if the process exits at once, without running its deferred calls.
package atexit

import "sync"

var (
	mu       sync.Mutex
	handlers = map[*func()]struct{}{}
)

// Register adds a handler, which must be quick. It returns the function that takes it away again.
func Register(handler func()) (unregister func()) {
	mu.Lock()
	defer mu.Unlock()
	handlers[&handler] = struct{}{}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		delete(handlers, &handler)
	}
}

// Exit runs the handlers and then exit, which ends the process. Meanwhile no handler can be added or taken away.
func Exit(exit func()) {
	mu.Lock()
	defer mu.Unlock()
	for handler := range handlers {
		(*handler)()
	}
	exit()
}
