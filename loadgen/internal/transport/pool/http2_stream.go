package pool

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http2"
	"github.com/loadcheck/loadcheck/validate/history"
)

// http2Stream is an exchange over HTTP/2. It implements http2.Events.
type http2Stream struct {
	http2.Stream
	pool     *http2Pool
	x        Exchange
	trace    *httptrace.ClientTrace
	receiver *receiver
	field    []byte     // the name and value of the field in hand
	link     *http2Link // its connection, once it has one
}

func newHTTP2Stream(p *http2Pool) *http2Stream {
	s := &http2Stream{pool: p, receiver: p.newReceiver()}
	s.trace = p.newTrace(&s.x)
	return s
}

func (s *http2Stream) begin() {
	s.Stream = http2.Stream{Request: s.x.Request, RequestID: s.x.ID, Deadline: s.pool.deadline(&s.x), Events: s}
	s.receiver.begin(&s.x)
}

func (s *http2Stream) Accepted(conn *dial.Conn, reused bool, idle time.Duration) {
	s.x.use(conn, s.pool.now())
	s.trace.GotConn(httptrace.GotConnInfo{Conn: conn.Conn, Reused: reused, WasIdle: idle > 0, IdleTime: idle})
}

func (s *http2Stream) ExtendedDeadline() time.Time {
	return s.pool.settings.Origin.Add(s.pool.extendedDeadline(&s.x, s.pool.now()))
}

func (s *http2Stream) Answered() {
	if !s.x.answered {
		s.trace.GotFirstResponseByte()
	}
}

func (s *http2Stream) Header(name, value string) { s.receiver.Header(s.asBytes(name, value)) }

func (s *http2Stream) Trailer(name, value string) { s.receiver.Trailer(s.asBytes(name, value)) }

// asBytes converts a field without allocating. The slices last until the next call.
func (s *http2Stream) asBytes(name, value string) (nameBytes, valueBytes []byte) {
	s.field = append(s.field[:0], name...)
	s.field = append(s.field, value...)
	return s.field[:len(name)], s.field[len(name):]
}

func (s *http2Stream) Head(status int, declared int64) {
	s.x.Status = status
	s.x.Declared, s.x.Read = declared, 0
}

func (s *http2Stream) Write(p []byte) (int, error) {
	s.x.Read += int64(len(p))
	return s.receiver.Write(p)
}

func (s *http2Stream) End(err error) {
	x, p := &s.x, s.pool
	// RFC 9113, 8.7 names these two ways to promise that a request was not processed.
	if (errors.Is(err, http2.ErrResendable) || errors.Is(err, http2.ErrRefused)) && !x.answered && !x.Resent {
		x.Resent = true
		p.start(s)
		return
	}
	if !s.WriteBegan.IsZero() {
		// Until the writer was free, the server may have been slow to read.
		ready := max(x.wroteAt, s.WriterFree.Sub(p.settings.Origin))
		x.noteWriteLag(s.WriteBegan.Sub(p.settings.Origin) - ready)
	}
	length, framing := s.expectedLength()
	switch {
	case err != nil:
		s.receiver.abandon(framing)
		p.failWith(x, err, s.link.end)
		p.emit(x)
	case x.Read < length:
		s.receiver.abandon(framing)
		p.fail(x, history.Truncated, "the stream was ended after "+x.progress())
		p.emit(x)
	default:
		excess := x.Read - length
		x.Read = length
		p.emitWhole(x, s.receiver.complete(framing), excess)
	}
	p.release(x.Reply)
	p.streams.Put(s)
}

// expectedLength returns how long the body should be, and the check that says so.
func (s *http2Stream) expectedLength() (int64, history.Checks) {
	switch x := &s.x; {
	case x.Status == 0, x.Request.Method == http.MethodHead:
		return 0, 0
	case x.Status == http.StatusNoContent, x.Status == http.StatusNotModified:
		return 0, 0
	case x.Declared == history.Unknown:
		return x.Read, history.CheckChunks
	default:
		return x.Declared, history.CheckLength
	}
}
