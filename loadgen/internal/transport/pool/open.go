package pool

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http2"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

const (
	// forever stands in for no deadline.
	forever = 100 * 365 * 24 * time.Hour
	// defaultBufferSize is that of net/http's client.
	defaultBufferSize = 4 << 10
)

// Open sends a request on a connection of its own, and returns the response as
// soon as its head has come. The connection lasts until ctx ends or the body is
// closed. The timeout is for the head, and bufferSize and sent are as in source.Request.
func Open(
	ctx context.Context, x *Exchange, timeout time.Duration, bufferSize int, sent func(),
) (*http.Response, error) {
	bufferSize = cmp.Or(bufferSize, defaultBufferSize)
	headCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, failure := x.Route.Dial(headCtx)
	if failure != nil {
		return nil, failure
	}
	disconnect := func() { conn.Close() }
	stop := context.AfterFunc(ctx, disconnect)
	cancelHeadTimeout := sync.OnceValue(context.AfterFunc(headCtx, disconnect))

	var resp *http.Response
	var err error
	if x.Route.HTTP2 {
		resp, err = openHTTP2(conn, x.Request, x.ID, bufferSize, func() {
			if sent != nil && cancelHeadTimeout() {
				sent()
			}
		})
	} else {
		resp, err = openHTTP1(conn, x.Request, x.ID, bufferSize)
	}
	if !cancelHeadTimeout() {
		if err == nil {
			resp.Body.Close()
		}
		err = fmt.Errorf("no response within %s: %w", human.Duration(timeout), wire.ErrTimeout)
	}
	if err != nil {
		stop()
		disconnect()
		return nil, cmp.Or(ctx.Err(), err)
	}
	resp.Body = &openBody{ReadCloser: resp.Body, conn: conn, stop: stop}
	return resp, nil
}

// openBody is a response's body that owns its connection. Writing is for a
// connection that has switched protocols.
type openBody struct {
	io.ReadCloser
	conn *dial.Conn
	stop func() bool
}

// Write is for one goroutine at a time.
func (b *openBody) Write(p []byte) (int, error) { return b.conn.Write(p) }

func (b *openBody) Close() error {
	b.stop()
	b.conn.Close() // first, or closing the body would read it to its end
	b.ReadCloser.Close()
	return nil
}

func openHTTP1(conn *dial.Conn, request *wire.Request, id string, bufferSize int) (*http.Response, error) {
	if _, err := conn.Write(append(request.AppendHead(nil, id, false), request.Body...)); err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: conn, N: wire.MaxHead}
	in := bufio.NewReaderSize(limited, bufferSize)
	for {
		resp, err := http.ReadResponse(in, &http.Request{Method: request.Method})
		switch {
		case err != nil && limited.N == 0:
			return nil, wire.ErrHeadTooLarge
		case err != nil:
			return nil, err
		case resp.StatusCode == http.StatusSwitchingProtocols:
			resp.Body = io.NopCloser(in)
		case resp.StatusCode < http.StatusOK:
			continue
		}
		limited.N = 1<<63 - 1
		return resp, nil
	}
}

func openHTTP2(raw *dial.Conn, request *wire.Request, id string, bufferSize int, sent func()) (*http.Response, error) {
	never := time.Now().Add(forever)
	conn, err := http2.Open(raw, never, forever, forever, bufferSize)
	if err != nil {
		return nil, err
	}
	s := &openStream{head: make(chan error, 1), served: make(chan struct{})}
	s.PipeReader, s.body = io.Pipe()
	s.resp = &http.Response{Proto: "HTTP/2.0", ProtoMajor: 2, Header: http.Header{}, Trailer: http.Header{}, Body: s}
	conn.Send(&http2.Stream{Request: request, RequestID: id, Deadline: never, Events: s}, true)
	go func() {
		defer close(s.served)
		conn.Serve(func(error) { raw.Close() })
	}()
	sent()
	if err := <-s.head; err != nil {
		<-s.served
		return nil, err
	}
	return s.resp, nil
}

// openStream turns the events of an HTTP/2 stream into a response and its body.
type openStream struct {
	*io.PipeReader
	body   *io.PipeWriter
	resp   *http.Response
	head   chan error    // gets nil when the head has come, or why it will not
	served chan struct{} // closed when the connection's goroutine has returned
}

func (*openStream) Accepted(*dial.Conn, bool, time.Duration) {}

func (*openStream) ExtendedDeadline() time.Time { return time.Now().Add(forever) }

func (*openStream) Answered() {}

func (s *openStream) Header(name, value string) { s.resp.Header.Add(name, value) }

func (s *openStream) Trailer(name, value string) { s.resp.Trailer.Add(name, value) }

func (s *openStream) Head(status int, declared int64) {
	s.resp.StatusCode = status
	s.resp.Status = fmt.Sprintf("%d %s", status, http.StatusText(status))
	s.resp.ContentLength = declared
	s.head <- nil
}

func (s *openStream) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return s.body.Write(p)
}

func (s *openStream) End(err error) {
	if err == io.EOF { //nolint:errorlint // only this very value would pass for a proper end
		err = io.ErrUnexpectedEOF
	}
	if s.resp.StatusCode == 0 {
		s.head <- err
	}
	s.body.CloseWithError(err)
}

// Close follows the close of the connection.
func (s *openStream) Close() error {
	s.PipeReader.Close()
	<-s.served
	return nil
}
