package pool

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/validate/history"
)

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
