package pool

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http2"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/socket"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// fail gives its outcome to an exchange that got no whole response.
func (p *shared) fail(x *Exchange, reason history.Reason, detail string) {
	p.noteEnd(x, p.now())
	x.Outcome, x.Reason = history.Transport, reason
	x.Detail = x.Scrub(p.settings.Secrets, detail)
	switch {
	case p.contextOf(x).Err() != nil:
		x.abandon(history.Interrupted, "it was abandoned in flight")
	case reason == history.Local:
		x.abandon(reason, x.Detail)
	}
}

// abandon makes a request unsent, for a reason that lies on our side.
func (x *Exchange) abandon(reason history.Reason, detail string) {
	x.Outcome = history.Unsent
	x.Reason, x.Detail = reason, detail
	x.Latency, x.Lag = 0, 0
	x.Cause = ""
}

// failWith is for an exchange that its connection or stream ended with err.
func (p *shared) failWith(x *Exchange, err error, end ending) {
	reason, detail := streamReason(err), err.Error()
	switch {
	case errors.Is(err, wire.ErrTimeout):
		reason, detail = history.Timeout, x.explainTimeout(p.settings.Timeout)
	case errors.Is(err, wire.ErrMalformed):
		reason = history.Protocol
	case isTLSAlert(err):
		reason = history.TLS
	case x.answered && reason == "":
		reason = history.Truncated
		detail = fmt.Sprintf("the connection was %s after %s", howEnded(err), x.progress())
	case x.answered:
		reason, detail = history.Truncated, fmt.Sprintf("after %s: %v", x.progress(), err)
	case errors.Is(err, http2.ErrUnprocessed):
		x.Cause = history.Race
	case reason == history.GoAway:
		x.Cause = history.InFlight
	case reason == "":
		reason = x.hangUpReason(err)
		x.Cause, detail = x.explainHangUp(howEnded(err), end)
	}
	p.fail(x, reason, detail)
}

func streamReason(err error) history.Reason {
	switch {
	case errors.Is(err, http2.ErrGoAway):
		return history.GoAway
	case errors.Is(err, http2.ErrRefused):
		return history.RefusedStream
	case errors.Is(err, http2.ErrReset):
		return history.StreamReset
	default:
		return ""
	}
}

// isTLSAlert matters after the handshake too: that is when TLS 1.3 refuses a
// client certificate. crypto/tls marks its alerts only by these two Ops.
func isTLSAlert(err error) bool {
	var op *net.OpError
	if errors.As(err, &op) && (op.Op == "remote error" || op.Op == "local error") {
		return true
	}
	return errors.As(err, new(tls.RecordHeaderError))
}

func isClose(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func howEnded(err error) string {
	switch {
	case socket.IsReset(err):
		return "reset"
	case isClose(err):
		return "closed"
	default:
		return "lost (" + err.Error() + ")"
	}
}

func (x *Exchange) hangUpReason(err error) history.Reason {
	switch {
	case x.Conn == history.ReusedConn:
		return history.StaleConn
	case socket.IsReset(err):
		return history.Reset
	default:
		return history.Closed
	}
}

func (x *Exchange) explainTimeout(timeout time.Duration) string {
	if x.isEventStream && x.Status == http.StatusOK {
		return fmt.Sprintf("the response is an event stream, still open after %s; check it with --stream",
			human.Duration(timeout))
	}
	return fmt.Sprintf("expected a whole response within %s, got %s", human.Duration(timeout), x.progress())
}

// progress says how much of the response has come.
func (x *Exchange) progress() string {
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

// isIdempotent reports whether sending a request twice does no more than sending
// it once (RFC 9110, section 9.2.2).
func isIdempotent(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	default:
		return method == "QUERY"
	}
}

// NoteWrite sets Write in a record of x, whose outcome is final.
func (x *Exchange) NoteWrite(record *history.Record) {
	record.Write = record.Outcome.Failed() && x.Request != nil && !isIdempotent(x.Request.Method)
}

// A close is this much earlier or later than it seems, at most: the kernel's
// clock may tick only every 10 ms, and a server needs a moment to act.
const closeTolerance = 10 * time.Millisecond

// ending is the evidence of how the server ended a connection.
type ending struct {
	at        time.Duration // when the close or reset arrived
	whileIdle bool          // we saw it before the request took the connection
	roundTrip time.Duration
	// unacknowledged counts the bytes that we wrote and the server never
	// acknowledged. It is zero if that is not known.
	unacknowledged int
}

// examine collects the evidence from a connection whose reader has just met its
// end, and which is still open on our side.
func (p *shared) examine(conn *dial.Conn, err error) ending {
	info := conn.Socket.Info()
	end := ending{at: p.now(), roundTrip: max(info.RoundTrip, conn.RoundTrip()), unacknowledged: info.Unacknowledged}
	if isClose(err) {
		// On a busy machine we read a close late, but the kernel knows when it came.
		end.at -= info.SinceLastPacket
	}
	return end
}

// explainHangUp says when a connection ended that gave x no byte of a response.
func (x *Exchange) explainHangUp(how string, end ending) (history.Cause, string) {
	delay := end.at - x.wroteAt
	reused := x.Conn == history.ReusedConn
	if end.whileIdle || reused && delay < -closeTolerance {
		before := human.Duration(max(-delay, 0))
		return history.IdleClose, fmt.Sprintf("the server had %s the idle connection %s before we wrote", how, before)
	}
	after := human.Duration(max(delay, 0))
	connection := "the connection"
	if !reused {
		connection = "a new connection"
	}
	switch {
	case x.size > 0 && end.unacknowledged >= x.size:
		return history.Race, fmt.Sprintf(
			"the server raced us: %s was %s as we wrote, and no byte of the request was acknowledged", connection, how)
	case delay <= 2*end.roundTrip+closeTolerance:
		return history.Race, fmt.Sprintf(
			"the server raced us: %s was open when we wrote, and %s %s later", connection, how, after)
	default:
		return history.InFlight, fmt.Sprintf(
			"%s was %s with no response %s after we wrote; the request may have been executed", connection, how, after)
	}
}
