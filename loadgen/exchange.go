package loadgen

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http/httptrace"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
	"github.com/loadcheck/loadcheck/validate"
)

// exchange is one request on its way.
type exchange struct {
	history.Record
	target  *target
	request *wire.Request
	start   time.Duration
	// answered is whether any byte of a response has come.
	answered bool
}

// newTrace returns hooks that fill in x, and then fire the user's own.
func (l *lane) newTrace(x *exchange) *httptrace.ClientTrace {
	var began time.Duration
	trace := &httptrace.ClientTrace{
		DNSStart:          func(httptrace.DNSStartInfo) { began = l.Now() },
		DNSDone:           func(httptrace.DNSDoneInfo) { x.DNS += l.Now() - began },
		ConnectStart:      func(_, _ string) { began = l.Now() },
		ConnectDone:       func(_, _ string, _ error) { x.Connect += l.Now() - began },
		TLSHandshakeStart: func() { began = l.Now() },
		TLSHandshakeDone:  func(tls.ConnectionState, error) { x.TLS = l.Now() - began },
		GotConn: func(info httptrace.GotConnInfo) {
			x.Conn, x.Idle = history.NewConn, info.IdleTime
			if info.Reused {
				x.Conn = history.ReusedConn
			}
			if l.idleCloses.Load() > 0 {
				x.IdleCloses = int(l.idleCloses.Swap(0))
			}
		},
		GotFirstResponseByte: func() { x.answered, x.FirstByte = true, l.Now()-x.start },
	}
	if l.userTrace != nil {
		// Composing changes trace in place.
		httptrace.WithClientTrace(httptrace.WithClientTrace(context.Background(), l.userTrace), trace)
	}
	return trace
}

// judge gives a whole response its outcome.
func (l *lane) judge(x *exchange, inspector *validate.Inspector, framing validate.Checks) {
	x.Latency = l.Now() - x.Due
	result := inspector.Finish(x.Status)
	x.note(result)
	x.Outcome, x.Reason, x.Checked, x.TooLarge = result.Outcome, result.Reason, result.Checked|framing, result.TooLarge
	if result.Detail != "" {
		x.Detail = l.detail(x, result.Detail)
	}
}

func (x *exchange) note(result validate.Result) {
	x.Version, x.Instance, x.Retries = result.Version, result.Instance, result.Retries
	if x.Version != "" || x.Instance != "" {
		x.redact(&x.Version, &x.Instance)
	}
}

func (l *lane) detail(x *exchange, text string) string {
	x.redact(&text)
	return l.scrub(text)
}

// overran notes bytes past a judged response's end. Only a wrong status comes
// before that.
func (x *exchange) overran(extra int64) {
	if x.Outcome == validate.OK || x.Outcome == validate.Invalid {
		x.Outcome, x.Reason = validate.Invalid, validate.ExcessBytes
		x.Detail = fmt.Sprintf("expected the body to end after %s, got at least %s more", human.Plural(x.Read, "byte"), human.Count(extra))
	}
	x.Read += extra
}

// dial connects for x. If it cannot, it finishes x and returns nil.
func (l *lane) dial(x *exchange, trace *httptrace.ClientTrace) *dial.Conn {
	ctx, cancel := context.WithDeadline(l.ctx, l.deadline(x))
	defer cancel()
	conn, failure := l.cfg.routes[x.target.route].Dial(httptrace.WithClientTrace(ctx, trace))
	if failure == nil {
		return conn
	}
	if failure.Connected {
		x.Conn = history.NewConn
	}
	detail := failure.Error()
	if failure.Reason == validate.Timeout {
		detail = "no usable connection after " + human.Duration(l.Now()-x.start)
	}
	l.lose(x, failure.Reason, detail)
	l.finish(x)
	return nil
}

func (l *lane) deadline(x *exchange) time.Time { return l.origin.Add(x.start + l.cfg.Timeout) }
