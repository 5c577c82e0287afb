package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/socket"
	"github.com/loadcheck/loadcheck/validate/history"
)

// classify tells the target's failures from this machine's own.
func (r *Route) classify(err error) *Error {
	var lookup *net.DNSError
	reason := history.Unreachable
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		reason = history.Timeout
	case errors.As(err, &lookup):
		reason = history.DNS
		if r.outOfDescriptors() {
			reason, err = history.Local, fmt.Errorf("out of file descriptors: %w", err)
		}
	case socket.IsExhausted(err):
		r.exhaustedAt.Store(time.Now().Unix())
		reason = history.Local
	case socket.IsNoAddress(err) && hasSourceAddress(err):
		reason, err = history.Local, fmt.Errorf("out of local ports: %w", err)
	case socket.IsRefused(err):
		reason = history.Refused
	case socket.IsReset(err):
		return &Error{Reason: history.Reset, Connected: true, Err: err}
	case os.IsTimeout(err):
		reason = history.Timeout
	}
	return &Error{Reason: reason, Err: err}
}

// outOfDescriptors is needed because the resolver turns that into "no such
// host". One may have come free since, so a recent shortage counts too.
func (r *Route) outOfDescriptors() bool {
	probe, err := os.Open(os.DevNull)
	if err == nil {
		probe.Close()
	} else if socket.IsExhausted(err) {
		r.exhaustedAt.Store(time.Now().Unix())
	}
	return time.Now().Unix()-r.exhaustedAt.Load() <= 1
}

// hasSourceAddress tells a lack of ports from a lack of IPv6, which give the
// same error. Connecting a UDP socket picks a source address and sends nothing.
func hasSourceAddress(err error) bool {
	var op *net.OpError
	if !errors.As(err, &op) || op.Addr == nil {
		return true
	}
	probe, err := net.Dial("udp", op.Addr.String())
	if err == nil {
		probe.Close()
	}
	return err == nil || socket.IsExhausted(err)
}
