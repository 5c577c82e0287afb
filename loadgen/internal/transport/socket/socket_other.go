//go:build !linux

package socket

import (
	"net"
	"time"
)

// Socket is a plain connection: callers take their slow paths.
type Socket struct{ net.Conn }

// New wraps a TCP or Unix connection.
func New(conn net.Conn) (*Socket, error) { return &Socket{conn}, nil }

// TryWrite writes nothing, since a write might wait.
func (*Socket) TryWrite([]byte) (int, error) { return 0, nil }

// Readable reports false: only the connection's reader sees a close.
func (*Socket) Readable() bool { return false }

// Prompt calls prompt at once.
func (*Socket) Prompt(prompt func()) { prompt() }

// Info returns nothing.
func (*Socket) Info() Info { return Info{} }

// Arrived returns the present time, since packets are not stamped.
func (*Socket) Arrived() time.Time { return time.Now() }

// Prepare does nothing.
func Prepare() (done func()) { return func() {} }
