package loadgen

import (
	"net"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/http2"
	"github.com/loadcheck/loadcheck/validate"
)

// stream2 is an exchange over HTTP/2. It implements http2.Events.
type stream2 struct {
	http2.Stream
	pool      *pool2
	x         exchange
	trace     *httptrace.ClientTrace
	inspector *validate.Inspector
	field     []byte
	closedAt  time.Duration // when the server ended its connection, if before it began
}

func newStream2(p *pool2) *stream2 {
	s := &stream2{pool: p, inspector: p.checker.NewInspector()}
	s.trace = p.newTrace(&s.x)
	return s
}

func (s *stream2) begin(x exchange) {
	s.x, s.closedAt = x, 0
	s.Stream = http2.Stream{Request: x.request, RequestID: x.ID, Deadline: s.pool.deadline(&x), Events: s}
	s.inspector.Begin(x.ID, &x.target.Expect)
}

func (s *stream2) Accepted(conn net.Conn, reused bool, idle time.Duration) {
	s.trace.GotConn(httptrace.GotConnInfo{Conn: conn, Reused: reused, WasIdle: idle > 0, IdleTime: idle})
}

func (s *stream2) Answered() {
	if !s.x.answered {
		s.trace.GotFirstResponseByte()
	}
}

func (s *stream2) Header(name, value string) {
	s.field = append(append(s.field[:0], name...), value...)
	s.inspector.Header(s.field[:len(name)], s.field[len(name):])
}

func (s *stream2) Head(status int, declared int64) {
	s.x.Status, s.x.Declared, s.x.Read = status, declared, 0
}

func (s *stream2) Write(p []byte) (int, error) {
	s.x.Read += int64(len(p))
	return s.inspector.Write(p)
}

func (s *stream2) End(err error) {
	x, p := &s.x, s.pool
	length, check := s.expectedLength()
	if err == nil && x.Read >= length {
		p.judge(x, s.inspector, check)
		if extra := x.Read - length; extra > 0 {
			x.Read = length
			x.overran(extra)
		}
	} else {
		x.note(s.inspector.Abandon())
		x.Checked = check
		if err == nil {
			p.lose(x, validate.Truncated, "the stream was ended after "+x.progress())
		} else {
			p.loseTo(x, err, s.closedAt)
		}
	}
	p.finish(x)
	p.streams.Put(s)
}

// expectedLength returns how long the body should be, and the check that says so.
func (s *stream2) expectedLength() (int64, validate.Checks) {
	switch x := &s.x; {
	case x.Status == 0 || x.request.Method == http.MethodHead || x.Status == http.StatusNoContent || x.Status == http.StatusNotModified:
		return 0, 0
	case x.Declared == history.Unknown:
		return x.Read, validate.CheckChunks
	default:
		return x.Declared, validate.CheckLength
	}
}
