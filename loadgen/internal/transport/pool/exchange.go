package pool

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http/httptrace"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Exchange is one request and its response.
type Exchange struct {
	// Record comes with what is known before the request is sent.
	history.Record
	Route    *dial.Route
	Request  *wire.Request
	Expect   *validate.Expect
	Endpoint string // as in validate.Request
	Start    time.Duration
	// Spent is how much of the timeout went on the redirects that led to this request.
	Spent time.Duration
	// Varies says that the request may hold credentials that only it has, such
	// as a token from a data file.
	Varies bool
	// Reply, if set, gets the response and the record, in place of the Owner.
	Reply *Reply
	// Context may be set for a Fresh request, which is abandoned when it ends. It
	// must end no later than the pool's.
	Context context.Context

	conn           *dial.Conn    // once it has one
	wroteAt        time.Duration // when the request was handed to its connection
	writeLag       time.Duration // how long it then waited for the goroutine that wrote it
	size           int           // of the request as written, if the connection carries no other
	paused         time.Duration // how long this process did not run meanwhile
	answered       bool          // some byte of a response has come
	isEventStream  bool
	uploadTimedOut bool
}

// newTrace returns hooks that fill in x, and then fire the user's own.
func (p *shared) newTrace(x *Exchange) *httptrace.ClientTrace {
	var began time.Duration
	trace := &httptrace.ClientTrace{
		DNSStart:          func(httptrace.DNSStartInfo) { began = p.now() },
		DNSDone:           func(httptrace.DNSDoneInfo) { x.DNS += p.now() - began },
		ConnectStart:      func(_, _ string) { began = p.now() },
		ConnectDone:       func(_, _ string, _ error) { x.Connect += p.now() - began },
		TLSHandshakeStart: func() { began = p.now() },
		TLSHandshakeDone:  func(tls.ConnectionState, error) { x.TLS = p.now() - began },
		GotConn: func(info httptrace.GotConnInfo) {
			x.Conn, x.Idle = history.NewConn, info.IdleTime
			if info.Reused {
				x.Conn = history.ReusedConn
			}
			if p.idleCloses.Load() > 0 {
				x.IdleCloses += int(p.idleCloses.Swap(0))
			}
		},
		GotFirstResponseByte: func() {
			x.answered = true
			x.FirstByte = p.arrival(x) - x.Start
		},
	}
	if p.settings.Trace != nil {
		// Composing changes trace in place.
		httptrace.WithClientTrace(httptrace.WithClientTrace(context.Background(), p.settings.Trace), trace)
	}
	return trace
}

// use notes the connection that x is being written to.
func (x *Exchange) use(conn *dial.Conn, now time.Duration) {
	x.conn, x.Address = conn, conn.Address
	x.wroteAt, x.writeLag = now, 0
}

// noteWriteLag takes how long x waited for the goroutine that wrote it.
func (x *Exchange) noteWriteLag(lag time.Duration) {
	x.writeLag = max(lag, 0).Truncate(time.Microsecond)
	x.wroteAt += x.writeLag
}

// arrival returns when the last byte that was read for x reached this machine,
// which may be well before we got round to reading it.
func (p *shared) arrival(x *Exchange) time.Duration {
	at := x.conn.Socket.Arrived().Sub(p.settings.Origin).Truncate(time.Microsecond)
	if at < x.wroteAt {
		return p.now() // those bytes were no answer to it
	}
	return at
}

// dial connects for x. If it cannot, it finishes x and returns nil.
func (p *shared) dial(x *Exchange, trace *httptrace.ClientTrace) *dial.Conn {
	ctx, cancel := context.WithDeadline(p.contextOf(x), p.deadline(x))
	defer cancel()
	conn, failure := x.Route.Dial(httptrace.WithClientTrace(ctx, trace))
	if failure == nil {
		x.Address = conn.Address
		return conn
	}
	x.Address = failure.Address
	if failure.Connected {
		x.Conn = history.NewConn
	}
	if failure.Reason == history.Reset {
		x.Cause = history.Race // nothing had been written
	}
	detail := failure.Error()
	if failure.Reason == history.Timeout {
		detail = "no usable connection after " + human.Duration(p.now()-x.Start)
	}
	p.fail(x, failure.Reason, detail)
	p.finish(x)
	return nil
}

func (p *shared) deadline(x *Exchange) time.Time {
	return p.settings.Origin.Add(p.timeUp(x))
}

func (p *shared) timeUp(x *Exchange) time.Duration { return x.Start + p.settings.Timeout - x.Spent }

// addExcess notes bytes past a judged response's end. Of the other failures,
// only a wrong status outranks that.
func (x *Exchange) addExcess(extra int64) {
	if extra == 0 {
		return
	}
	if x.Outcome == history.OK || x.Outcome == history.Invalid {
		x.Outcome, x.Reason = history.Invalid, history.ExcessBytes
		x.Detail = fmt.Sprintf("expected the body to end after %s, got at least %s more",
			human.Plural(x.Read, "byte"), human.Count(extra))
	}
	x.Read += extra
}

// SecretsIn returns the credentials in a request's head.
func SecretsIn(request *wire.Request) []string {
	found := secret.InURL(request.Target)
	for _, field := range request.Fields {
		found = append(found, secret.InHeader(field.Name, field.Value)...)
	}
	return secret.Values(found)
}

// Scrub makes text that may quote the server fit for x's record. It redacts the run's secrets and the request's own.
func (x *Exchange) Scrub(secrets *secret.Redactor, text string) string {
	if !x.Varies {
		return secrets.Scrub(text)
	}
	const searched = 64 << 10 // every request may fail, so this must be quick
	own := secret.Redactor{}
	own.Add(SecretsIn(x.Request)...)
	own.Add(secret.Values(secret.InBody(x.Request.Body[:min(len(x.Request.Body), searched)]))...)
	if x.Reply != nil {
		own.Add(x.Reply.Secrets...)
	}
	return secrets.Scrub(text, &own)
}

// RedactLabels redacts the request's own secrets where a record says who answered. Ok responses come here too, so it
// looks closely only at a label that shares some text with the request.
func (x *Exchange) RedactLabels(record *history.Record) {
	if !x.Varies {
		return
	}
	var held []string
	if x.Reply != nil {
		held = x.Reply.Secrets
	}
	for _, label := range []*string{&record.Version, &record.Instance, &record.Server} {
		overlaps := func(text string) bool { return secret.Overlaps(*label, text) }
		inField := func(field wire.Field) bool { return overlaps(field.Value) }
		if overlaps(x.Request.Target) || slices.ContainsFunc(x.Request.Fields, inField) ||
			slices.ContainsFunc(held, overlaps) {
			own := secret.Redactor{}
			own.Add(slices.Concat(SecretsIn(x.Request), held)...)
			*label = own.RedactWhole(*label)
		}
	}
}
