package loadgen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptrace"
	"time"

	"github.com/loadcheck/loadcheck/internal/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/socket"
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
		x.Detail = l.scrub(result.Detail)
	}
}

func (x *exchange) note(result validate.Result) {
	x.Version, x.Instance, x.Retries = result.Version, result.Instance, result.Retries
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

// lose gives its outcome to an exchange that got no whole response.
func (l *lane) lose(x *exchange, reason validate.Reason, detail string) {
	x.Latency = l.Now() - x.Due
	x.Outcome, x.Reason, x.Detail = validate.Transport, reason, l.scrub(detail)
	if l.ctx.Err() != nil {
		x.Reason, x.Detail = validate.Interrupted, "it was abandoned in flight"
	}
	if x.Reason == validate.Interrupted || x.Reason == validate.Local {
		x.Outcome, x.Latency, x.Lag = validate.Unsent, 0, 0
	}
}

func (l *lane) loseToDial(x *exchange, failure *dial.Error) {
	detail := failure.Error()
	if failure.Reason == validate.Timeout {
		detail = "no connection after " + human.Duration(l.Now()-x.start)
	}
	l.lose(x, failure.Reason, detail)
}

func (l *lane) loseToTimeout(x *exchange) {
	l.lose(x, validate.Timeout, fmt.Sprintf("expected a whole response within %s, got %s", human.Duration(l.cfg.Timeout), x.progress()))
}

// loseToHangUp is for a connection that ended with err. If that was seen while
// it lay in the pool, closedAt says when.
func (l *lane) loseToHangUp(x *exchange, err error, closedAt time.Duration) {
	how, reason := "closed", validate.Closed
	var op *net.OpError
	switch {
	case socket.IsReset(err):
		how, reason = "reset", validate.Reset
	case errors.As(err, &op) && (op.Op == "remote error" || op.Op == "local error"), errors.As(err, new(tls.RecordHeaderError)):
		// These are TLS alerts. In TLS 1.3 a refused client certificate comes
		// only now, after the handshake.
		l.lose(x, validate.TLS, err.Error())
		return
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		how = "lost (" + err.Error() + ")"
	}
	switch {
	case x.answered:
		l.lose(x, validate.Truncated, fmt.Sprintf("the connection was %s after %s", how, x.progress()))
	case x.Conn == history.NewConn:
		l.lose(x, reason, fmt.Sprintf("a new connection was %s with no response, after %s", how, human.Duration(l.Now()-x.start)))
	case closedAt > 0:
		l.lose(x, validate.StaleConn, fmt.Sprintf("the server had %s the idle connection %s before we wrote", how, human.Duration(max(x.start-closedAt, 0))))
	default:
		l.lose(x, validate.StaleConn, fmt.Sprintf("the server raced us: the connection was open when we wrote, and %s %s later", how, human.Duration(l.Now()-x.start)))
	}
}

// progress says how much of the response has come.
func (x *exchange) progress() string {
	switch {
	case !x.answered:
		return "nothing"
	case x.Read == history.Unknown:
		return "part of the headers"
	case x.Declared != history.Unknown:
		return fmt.Sprintf("%s of %s declared", human.Count(x.Read), human.Plural(x.Declared, "byte"))
	default:
		return human.Plural(x.Read, "byte") + " of a body with no end"
	}
}
