// Package socket adds to a connection what the scheduler needs in order never
// to block on it, and names the errors that differ between systems.
package socket

import (
	"errors"
	"slices"
	"syscall"
	"time"
)

func isAny(err error, errnos ...syscall.Errno) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && slices.Contains(errnos, errno)
}

// Info is what the kernel knows of a TCP connection. A field is zero if it is not known.
type Info struct {
	RoundTrip time.Duration // the shortest that was measured
	// SinceLastPacket is how long ago the peer last sent anything but a reset.
	SinceLastPacket time.Duration
	// Unacknowledged counts the bytes written that the peer has not acknowledged.
	Unacknowledged int
}
