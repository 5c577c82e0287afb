// Package transcript keeps every request of a small run together with its
// answer. It reaches the engine through the run's context.
package transcript

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Exchange is a request and what became of it. Only Record has had its
// credentials redacted.
type Exchange struct {
	// Record is final: it shows a capture that found nothing, for example. Its
	// Class is empty for a request outside the schedule.
	Record history.Record
	// Purpose says what a request outside the schedule was for.
	Purpose string

	Method string
	URL    string // without user and password
	Sent   Message
	Came   Message
	// BodyMissing says that the answer's body could not be kept or decoded.
	BodyMissing bool
}

// The purposes.
const (
	Login    = "login"
	ReadBack = "read-back"
	Guard    = "read-back of a write that was never made"
	Asset    = "asset"
	Version  = "version"
	Stream   = "stream"
)

// Message is the headers and the body of a request or an answer.
type Message struct {
	Header, Trailer http.Header
	Body            []byte
}

// Transcript collects exchanges. It is safe for concurrent use.
type Transcript struct {
	// Secrets are the run's. The engine sets them as the run begins.
	Secrets *secret.Redactor

	mu        sync.Mutex
	exchanges []Exchange
}

// Add adds an exchange that has ended.
func (t *Transcript) Add(x Exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exchanges = append(t.exchanges, x)
}

// Exchanges returns the exchanges in the order that they were added.
func (t *Transcript) Exchanges() []Exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.exchanges)
}

type contextKey struct{}

// With returns a context whose run is written to t.
func With(ctx context.Context, t *Transcript) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// From returns the context's transcript, or nil if it has none.
func From(ctx context.Context) *Transcript {
	t, _ := ctx.Value(contextKey{}).(*Transcript)
	return t
}
