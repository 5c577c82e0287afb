package pool

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http1"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/socket"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// A request up to this size is copied together and written in one call.
	smallRequest = 16 << 10
	// Once a response has ended, its request gets this long to finish being written.
	writeGrace = 50 * time.Millisecond
)

// http1Conn is an HTTP/1 connection. The sender's goroutine writes each request. The
// connection's own goroutine is always reading, so that it also sees what the
// server does between requests.
type http1Conn struct {
	*decoder
	pool         *http1Pool
	route        *dial.Route
	conn         *dial.Conn
	trace        *httptrace.ClientTrace
	offer        func()        // returnToPool, made once so that using it allocates nothing
	finishWrite  func()        // writeRest, likewise
	readDeadline time.Duration // as last set on the socket

	mu        sync.Mutex
	state     connState
	x         Exchange   // the reader's alone while the state is busy
	held      bool       // x has ended, and its record waits for excess bytes
	check     *slowCheck // which has the held record, if judging it takes long
	excess    int64      // bytes that followed the held response
	idleSince time.Duration
	idleLimit time.Duration // how long it may lie in the pool
	idleUntil time.Duration // when that time is up
	closedAt  time.Duration // when the server ended it while idle, if it did
	claimed   chan struct{} // wakes the reader of such a connection

	writing       sync.Mutex // locked from a claim until the request is written
	out, body     []byte     // the head with a small body, and a large one
	unwritten     []byte     // of out
	writeDeadline time.Duration
	// writeBegan is when a goroutine began to write all of the request, or zero.
	writeBegan atomic.Int64
	writeErr   error
}

type connState uint8

const (
	busy    connState = iota + 1
	idle              // in the pool
	retired           // not to be used again, but watched for excess bytes
)

// run is the connection's goroutine, from dial to close.
func (c *http1Conn) run() {
	c.trace = c.pool.newTrace(&c.x)
	if c.conn = c.pool.dial(&c.x, c.trace); c.conn == nil {
		return
	}
	defer c.conn.Close()
	defer context.AfterFunc(c.pool.contextOf(&c.x), func() { c.conn.Close() })()
	c.decoder = c.pool.decoders.Get().(*decoder)
	defer c.pool.decoders.Put(c.decoder)
	c.reader.Reset(c)
	c.offer, c.finishWrite = c.returnToPool, c.writeRest
	c.idleLimit = c.pool.settings.IdleTimeout

	c.setDeadline(c.pool.timeUp(&c.x))
	c.writing.Lock()
	c.compose(httptrace.GotConnInfo{Conn: c.conn.Conn}, c.pool.now())
	c.write()
	for {
		_, err := c.reader.Peek(1)
		if !c.concernsExchange(err) || !c.receive(err) {
			return
		}
	}
}

// compose prepares the bytes of x. It runs before the reader can touch x.
func (c *http1Conn) compose(info httptrace.GotConnInfo, now time.Duration) {
	c.trace.GotConn(info)
	c.writeDeadline = c.pool.timeUp(&c.x)
	c.out = c.x.Request.AppendHead(c.out[:0], c.x.ID, c.x.Mode == history.Fresh)
	c.body = c.x.Request.Body
	c.x.use(c.conn, now)
	c.writeBegan.Store(0)
	c.x.size = len(c.out) + len(c.body)
	if len(c.body) <= smallRequest {
		c.out, c.body = append(c.out, c.body...), nil
	}
}

// write never blocks: what the socket does not take at once goes on in a
// goroutine, while the reader waits for a server that may answer early.
func (c *http1Conn) write() {
	c.unwritten = c.out
	if c.conn.Plain() {
		n, err := c.conn.Socket.TryWrite(c.out)
		if c.unwritten = c.out[n:]; err != nil || len(c.unwritten)+len(c.body) == 0 {
			c.wrote(err)
			return
		}
	}
	// A stuck write holds a lock of crypto/tls that a read may need.
	_ = c.conn.SetWriteDeadline(c.pool.settings.Origin.Add(c.writeDeadline))
	c.pool.workers.start(c.finishWrite)
}

func (c *http1Conn) writeRest() {
	if len(c.unwritten) == len(c.out) {
		c.writeBegan.Store(int64(c.pool.now()))
	}
	_, err := c.conn.Write(c.unwritten)
	if err == nil && len(c.body) > 0 {
		_, err = c.conn.Write(c.body)
	}
	_ = c.conn.SetWriteDeadline(time.Time{})
	c.wrote(err)
}

func (c *http1Conn) wrote(err error) {
	c.writeErr = err
	c.writing.Unlock()
	if c.trace.WroteRequest != nil {
		c.trace.WroteRequest(httptrace.WroteRequestInfo{Err: err})
	}
}

// endWrite returns the write's error. It cuts short a write that the server is
// no longer reading.
func (c *http1Conn) endWrite() error {
	if !c.writing.TryLock() {
		_ = c.conn.SetWriteDeadline(time.Now().Add(writeGrace))
		c.writing.Lock()
		_ = c.conn.SetWriteDeadline(time.Time{})
	}
	defer c.writing.Unlock()
	return c.writeErr
}

// receive ends the exchange, whose wait for a first byte ended with err. It
// reports whether the connection is still to be read.
func (c *http1Conn) receive(err error) bool {
	x, p := &c.x, c.pool
	x.noteWriteLag(time.Duration(c.writeBegan.Load()) - x.wroteAt)
	c.receiver.begin(x)
	var resp http1.Response
	if err == nil && c.closedAt > 0 {
		err = wire.Malformed("bytes that answer no request were waiting on the idle connection")
	}
	if err == nil {
		c.trace.GotFirstResponseByte()
		resp, err = c.reader.ReadResponse(x.Request.Method == http.MethodHead, c.receiver)
		x.Status, x.Declared = resp.Status, resp.Declared
		if resp.Framing != 0 {
			x.Read = resp.Read
		}
	}
	// A reset is reported once, to whichever call comes first.
	if (errors.Is(err, io.EOF) || err == nil && resp.Framing == http1.UntilClose) && socket.IsReset(c.endWrite()) {
		err = c.writeErr
	}
	if err != nil {
		x.uploadTimedOut = errors.Is(err, wire.ErrTimeout) && c.endWrite() != nil
		c.receiver.abandon(framingCheck(resp.Framing))
		p.failWith(x, err, c.ending(err))
		p.finish(x)
		return false
	}
	check := c.receiver.complete(framingCheck(resp.Framing))
	reusable := c.endWrite() == nil && !resp.Close && !x.Request.Close && x.Mode == history.Reuse
	if excess := c.reader.Buffered(); excess > 0 || resp.Framing == http1.UntilClose {
		if c.idleTimeoutNotice() {
			excess = 0
		}
		p.emitWhole(x, check, int64(excess))
		p.release(x.Reply)
		return false
	}
	c.becomeIdle(reusable, check, resp.IdleLimit)
	return true
}

func (c *http1Conn) ending(err error) ending {
	if c.closedAt > 0 {
		return ending{at: c.closedAt, whileIdle: true}
	}
	return c.pool.examine(c.conn, err)
}

func framingCheck(framing http1.Framing) history.Checks {
	switch framing {
	case http1.ByLength:
		return history.CheckLength
	case http1.Chunked:
		return history.CheckChunks
	default:
		return 0
	}
}
