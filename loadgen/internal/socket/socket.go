// Package socket adds to a connection what the scheduler needs in order never
// to block on it, and names the errors that differ between systems.
package socket

import (
	"errors"
	"slices"
	"syscall"
)

func isAny(err error, errnos ...syscall.Errno) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && slices.Contains(errnos, errno)
}
