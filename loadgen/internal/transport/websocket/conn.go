// Package websocket is the client's side of RFC 6455, for connections that are many and mostly idle. Frames are
// gobwas/ws's. Whole clients keep 8 KiB of buffers for each connection, or cannot read all compressed messages.
package websocket

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gobwas/ws"
)

// hangUpWait is how long our last frame may take to be written.
const hangUpWait = time.Second

// Conn is an open WebSocket. One goroutine reads, and any may write. A write may block, and has no error, since a
// connection that cannot be written to shows in reading.
type Conn struct {
	wire io.ReadWriteCloser

	// The reader's.
	inflater   *inflater // nil without compression
	headIn     [ws.MaxHeaderSize]byte
	unread     int64 // of the current frame's payload
	fragmented bool  // the current message has more frames

	writing   sync.Mutex
	headOut   [ws.MaxHeaderSize]byte
	sentClose bool
}

// Open checks the header of the response that switched to the protocol, and takes over the connection. Its reads
// should be buffered.
func (o Offer) Open(header http.Header, wire io.ReadWriteCloser) (*Conn, error) {
	if err := o.check(header); err != nil {
		return nil, err
	}
	inflater, err := o.compression(header)
	if err != nil {
		return nil, err
	}
	return &Conn{wire: wire, inflater: inflater}, nil
}

// SendText sends a message.
func (c *Conn) SendText(text string) { c.send(ws.NewTextFrame([]byte(text))) }

// SendClose begins to close the connection in good order. The server's answer ends the reading.
func (c *Conn) SendClose() { c.send(closeFrame(ws.StatusNormalClosure)) }

// Ping does not wait for the pong, which is read like any other frame.
func (c *Conn) Ping() { c.send(ws.NewPingFrame(nil)) }

// Close drops the connection.
func (c *Conn) Close() error { return c.wire.Close() }

// send changes the frame's payload.
func (c *Conn) send(frame ws.Frame) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.sentClose {
		return
	}
	c.sentClose = frame.Header.OpCode == ws.OpClose
	if frame = ws.MaskFrameInPlace(frame); len(frame.Payload) == 0 {
		_ = ws.WriteHeaderBuffer(c.wire, frame.Header, c.headOut[:]) // so that a ping leaves no garbage
		return
	}
	whole, _ := ws.CompileFrame(frame) // no length is too great for it
	_, _ = c.wire.Write(whole)
}

// hangUp sends a close frame unless one has been sent, and drops the connection.
func (c *Conn) hangUp(code ws.StatusCode) {
	defer time.AfterFunc(hangUpWait, func() { c.Close() }).Stop()
	c.send(closeFrame(code))
	c.Close()
}

func closeFrame(code ws.StatusCode) ws.Frame {
	if code == ws.StatusNoStatusRcvd {
		return ws.NewCloseFrame(nil)
	}
	return ws.NewCloseFrame(ws.NewCloseFrameBody(code, ""))
}
