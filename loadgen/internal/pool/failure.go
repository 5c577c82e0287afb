package pool

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/http2"
	"github.com/loadcheck/loadcheck/loadgen/internal/socket"
	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
	"github.com/loadcheck/loadcheck/validate"
)

// A close that comes later than this after the write did not cross it on the
// way: the server had the request.
const raceWindow = 250 * time.Millisecond

// fail gives its outcome to an exchange that got no whole response.
func (p *shared) fail(x *Exchange, reason validate.Reason, detail string) {
	x.Latency = p.now() - x.Due
	x.Outcome, x.Reason = validate.Transport, reason
	x.Detail = x.Scrub(p.settings.Secrets, detail)
	if p.ctx.Err() != nil {
		x.Reason, x.Detail = validate.Interrupted, "it was abandoned in flight"
	}
	if x.Reason == validate.Interrupted || x.Reason == validate.Local {
		x.Outcome = validate.Unsent
		x.Latency, x.Lag = 0, 0
	}
}

// failWith is for an exchange that its connection or stream ended with err. If
// that was seen while the connection lay in the pool, closedAt says when.
func (p *shared) failWith(x *Exchange, err error, closedAt time.Duration) {
	reason, detail := streamReason(err), err.Error()
	switch {
	case errors.Is(err, wire.ErrTimeout):
		reason, detail = validate.Timeout, fmt.Sprintf("expected a whole response within %s, got %s", human.Duration(p.settings.Timeout), x.progress())
	case errors.Is(err, wire.ErrMalformed):
		reason = validate.Protocol
	case isTLSAlert(err):
		reason = validate.TLS
	case reason == "":
		reason, detail = x.explainHangUp(err, p.now(), closedAt)
	case x.answered:
		reason, detail = validate.Truncated, fmt.Sprintf("after %s: %v", x.progress(), err)
	}
	p.fail(x, reason, detail)
}

func streamReason(err error) validate.Reason {
	switch {
	case errors.Is(err, http2.ErrGoAway):
		return validate.GoAway
	case errors.Is(err, http2.ErrRefused):
		return validate.RefusedStream
	case errors.Is(err, http2.ErrReset):
		return validate.StreamReset
	default:
		return ""
	}
}

// isTLSAlert matters after the handshake too: that is when TLS 1.3 refuses a
// client certificate. crypto/tls marks its alerts only by these two Ops.
func isTLSAlert(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "remote error" || op.Op == "local error") || errors.As(err, new(tls.RecordHeaderError))
}

func (x *Exchange) explainHangUp(err error, now, closedAt time.Duration) (validate.Reason, string) {
	how, reason, after := "closed", validate.Closed, human.Duration(now-x.Start)
	if socket.IsReset(err) {
		how, reason = "reset", validate.Reset
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		how = "lost (" + err.Error() + ")"
	}
	switch {
	case x.answered:
		return validate.Truncated, fmt.Sprintf("the connection was %s after %s", how, x.progress())
	case x.Conn == history.NewConn:
		return reason, fmt.Sprintf("a new connection was %s with no response, after %s", how, after)
	case closedAt > 0:
		return validate.StaleConn, fmt.Sprintf("the server had %s the idle connection %s before we wrote", how, human.Duration(max(x.Start-closedAt, 0)))
	case now-x.Start > raceWindow:
		return validate.StaleConn, fmt.Sprintf("the connection was %s with no response %s after we wrote; the request may have been executed", how, after)
	default:
		return validate.StaleConn, fmt.Sprintf("the server raced us: the connection was open when we wrote, and %s %s later", how, after)
	}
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
