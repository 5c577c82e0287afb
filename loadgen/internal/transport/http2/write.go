package http2

import (
	"bytes"
	"slices"
	"time"

	"golang.org/x/net/http2"
)

const (
	// Request bodies are framed only this far ahead of the socket.
	uploadAhead = 256 << 10
	// A server that makes us owe it this much without reading is given up on.
	maxQueued = 16 << 20
)

// queue is where the framer writes, with the lock held. It cannot fail, so
// neither can the framer's writes.
type queue struct{ *Conn }

func (c queue) Write(p []byte) (int, error) {
	if c.out.Len() == 0 {
		c.wakeWriter()
	}
	return c.out.Write(p)
}

func (c *Conn) wakeWriter() {
	select {
	case c.flush <- struct{}{}:
	default:
	}
}

// writeUntil is the only goroutine that can block on the socket's buffer. It
// leaves the streams of a broken connection for the reader to end.
func (c *Conn) writeUntil(done <-chan struct{}) {
	batch := new(bytes.Buffer)
	var free time.Time // when the last write ended
	for {
		c.mu.Lock()
		now := time.Now()
		c.noteWriteBegan(now, free)
		c.frameUploads()
		batch, c.out = c.out, batch
		c.mu.Unlock()
		if batch.Len() > 0 {
			// A stuck write holds a lock of crypto/tls that a read may need.
			_ = c.conn.SetWriteDeadline(now.Add(c.timeout))
			if _, err := batch.WriteTo(c.conn); err != nil {
				c.mu.Lock()
				c.last = true
				c.mu.Unlock()
				return
			}
			free = time.Now()
			continue
		}
		select {
		case <-c.flush:
		case <-done:
			return
		}
	}
}

func (c *Conn) noteWriteBegan(now, free time.Time) {
	for ; c.unwrittenID < c.nextID; c.unwrittenID += 2 {
		if s := c.streams[c.unwrittenID]; s != nil {
			s.WriteBegan, s.WriterFree = now, free
		}
	}
}

func (c *Conn) writeHeaders(s *Stream) {
	block := c.encoder.encode(s.Request, s.RequestID)
	first := block.Next(c.frameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: s.id, BlockFragment: first, EndStream: len(s.Request.Body) == 0, EndHeaders: block.Len() == 0,
	})
	for block.Len() > 0 {
		next := block.Next(c.frameSize)
		_ = c.framer.WriteContinuation(s.id, block.Len() == 0, next)
	}
}

func (c *Conn) frameUploads() {
	for _, s := range c.uploads {
		for c.out.Len() < uploadAhead {
			n := min(int64(len(s.unsent)), int64(c.frameSize), s.window, c.window)
			if n <= 0 {
				break
			}
			_ = c.framer.WriteData(s.id, n == int64(len(s.unsent)), s.unsent[:n])
			s.unsent = s.unsent[n:]
			s.window -= n
			c.window -= n
		}
	}
	c.uploads = slices.DeleteFunc(c.uploads, func(s *Stream) bool { return len(s.unsent) == 0 })
}
