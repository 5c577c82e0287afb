//go:build !windows

package socket

import "syscall"

// IsRefused reports whether nothing was listening. A Unix socket's file may be
// gone, or its queue full.
func IsRefused(err error) bool {
	return isAny(err, syscall.ECONNREFUSED, syscall.ENOENT, syscall.EAGAIN)
}

// IsReset reports whether the peer reset the connection.
func IsReset(err error) bool { return isAny(err, syscall.ECONNRESET, syscall.ECONNABORTED) }

// IsExhausted reports whether this machine ran out of descriptors or buffers.
func IsExhausted(err error) bool {
	return isAny(err, syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM)
}

// IsNoAddress reports whether there was no local address and port to use.
func IsNoAddress(err error) bool { return isAny(err, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE) }
