// Package source holds what the engine shares with the sources that are built into it: the compiled request, its
// response, and the means to send one outside the schedule.
package source

import (
	"context"
	"net/http"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// Engine is what a run offers its sources. It is safe for concurrent use.
type Engine interface {
	// Now returns the time on the run's clock. It is zero until the load starts.
	Now() time.Duration
	// SleepUntil waits for a time on the run's clock, from Beside or After. It
	// reports false if the context ends first.
	SleepUntil(context.Context, time.Duration) bool
	// Mark adds a mark to the history, at Now. Its Kind is its Event's, if it
	// has one. The strings in an event must have been through Scrub.
	Mark(history.Mark)
	// Fail ends the run with an error.
	Fail(error)

	// AddSecrets adds credentials to those that are redacted in all output.
	AddSecrets(...string)
	// Scrub redacts the credentials in a server's text, and cuts it short.
	Scrub(string) string

	// Do sends a request outside the schedule, and waits for its end or that of
	// the context. The history gets no record of it. It never takes a
	// connection that the server is known to have closed.
	Do(context.Context, Request) *Response
	// Open sends a request on a connection of its own, and returns when the head
	// of the response has come, for which it waits as long as the run's timeout.
	// Nothing is checked or decoded. The body can be read until the context ends,
	// and must be closed. It ends with io.EOF only if the server ended it
	// properly, and Trailer is filled in by then. After status 101 the body is
	// an io.ReadWriteCloser.
	Open(context.Context, Request) (*http.Response, error)
}

// Sleep waits for the given time, and reports whether the context outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
