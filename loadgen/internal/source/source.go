// Package source is the contract between the engine and whatever else writes to
// a run's history: version polls, logins, journeys, read-backs, asset fetches
// and streams. They share the engine's dialer, clock and credentials.
package source

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// ErrLocal matches an error of Open that is this machine's fault and not
// the server's, such as a lack of ports.
var ErrLocal = errors.New("this machine could not make a connection")

// Source is a set of hooks into a run. Every field is optional.
type Source struct {
	// Before runs before the clock starts, for one source after another. An
	// error ends the run. Its context is the one that Beside gets, so what it
	// opens can stay open.
	Before func(context.Context, Engine) error
	// Beside runs with the load. Its context ends when the load has drained or
	// the run is interrupted, and the run then waits for it to return.
	Beside func(context.Context, Engine)
	// After runs once every Beside has returned. Its context ends if the run is
	// interrupted, which may have happened already.
	After func(context.Context, Engine)
	// Close runs last, however the run ends and even if Before never ran. It
	// waits for whatever Before started.
	Close func()

	// Describe adds the source's settings to the history's start.
	Describe func(*history.Load)

	// Scripts take over requests of the mix, by their index in Config.Requests.
	Scripts map[int]Script

	// Encode rewrites a request whose URL has one of the Schemes into an HTTP
	// request. It sees those of the mix and of every source. It may replace the
	// request's fields, but must not write into its Header or Body.
	Schemes []string
	Encode  func(*Request) error

	// Target names what the source talks to, without credentials. A run needs
	// no requests if a source has a Target.
	Target string
}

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

// Script sends one request of the mix, or the steps of a journey.
type Script struct {
	// Classes has the class of each step. They replace the request's own.
	Classes []string
	// Play is called in a goroutine of its own each time that the request comes
	// due. It calls Send at least once, and at most once for each class.
	Play func(Journey)
}

// Journey is one playing of a Script. The run waits for its end.
type Journey interface {
	// Seq is the position in the whole schedule, and Nth counts the times that
	// this script came due before. Both are the same however the run is sharded.
	Seq() int64
	Nth() int64
	// Send sends the next step and waits for its end. The first step is due on
	// the schedule, and a later one at the given time after the previous ended.
	// Once it is due, build is called with the request's id. If that fails, the
	// step is unsent, with the error as its detail.
	//
	// The response's Record enters the history at the next Send, or when Play
	// returns. Until then the script may change it.
	Send(after time.Duration, build func(id string) (Request, error)) *Response
}
