package socket

import "golang.org/x/sys/windows"

// IsRefused reports whether nothing was listening.
func IsRefused(err error) bool {
	return isAny(err, windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED)
}

// IsReset reports whether the peer reset the connection.
func IsReset(err error) bool {
	return isAny(err, windows.WSAECONNRESET, windows.WSAECONNABORTED, windows.ERROR_NETNAME_DELETED)
}

// IsExhausted reports whether this machine ran out of descriptors or buffers.
func IsExhausted(err error) bool { return isAny(err, windows.WSAEMFILE, windows.WSAENOBUFS) }

// IsNoAddress reports whether there was no local address and port to use.
func IsNoAddress(err error) bool { return isAny(err, windows.WSAEADDRNOTAVAIL, windows.WSAEADDRINUSE) }
