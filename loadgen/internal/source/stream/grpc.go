package stream

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
)

// refusalWait is how long a server has to refuse a call, before the call counts as
// open. Many servers send no head until they have a message.
const refusalWait = 250 * time.Millisecond

// GRPC is the Protocol of a server-streaming gRPC method.
type GRPC struct {
	Client *rpc.Client
}

// call is an open call, whose head may be still to come.
type call struct {
	connection *connection
	method     *rpc.Method

	answered chan struct{} // closed once resp or err is set
	resp     *http.Response
	err      error
}

func (p GRPC) open(c *connection, request source.Request) (link, error) {
	method, err := p.Client.Method(request)
	if err != nil {
		return nil, err
	}
	s := &call{connection: c, method: method, answered: make(chan struct{})}
	sent := make(chan struct{})
	request.BufferSize = c.stream.holder.bufferSize
	request.Sent = func() { close(sent) }
	c.helpers.Go(func() {
		defer close(s.answered)
		s.resp, s.err = c.send(request) //nolint:bodyclose // closed by refusal or read
	})
	select {
	case <-s.answered:
	case <-sent:
	}
	select {
	case <-s.answered:
		return s, s.refusal()
	case <-time.After(refusalWait):
		return s, nil
	}
}

// refusal waits for the head, and returns an error unless messages may follow it.
func (s *call) refusal() error {
	<-s.answered
	if s.err != nil {
		return s.err
	}
	err := rpc.CheckHead(s.resp.StatusCode, s.resp.Header)
	if err != nil {
		s.resp.Body.Close()
		return err
	}
	s.connection.identify(s.resp.Header)
	return nil
}

func (s *call) read() ending {
	const closedEarly = "the connection was closed before the call's status came"
	if err := s.refusal(); err != nil {
		return brokenBy(err, closedEarly)
	}
	defer s.resp.Body.Close()
	var m message
	for {
		err := s.readMessage(&m)
		if err == io.EOF { //nolint:errorlint // only this very value is a proper end
			break
		}
		if err != nil {
			return brokenBy(err, closedEarly)
		}
	}
	if err := rpc.CheckStatus(s.resp.Header, s.resp.Trailer); err != nil {
		return ending{detail: err.Error(), erred: true}
	}
	return ending{orderly: true, detail: "status 0 OK"}
}

// readMessage returns io.EOF if the body ended properly between two messages.
func (s *call) readMessage(m *message) error {
	head := make([]byte, rpc.PrefixSize)
	if _, err := io.ReadFull(s.resp.Body, head); err != nil {
		return err
	}
	prefix, err := rpc.ParsePrefix(head)
	if err != nil {
		return err
	}
	m.reset(s.connection.keep())
	if err := m.readFrom(io.LimitReader(s.resp.Body, prefix.Size)); err != nil {
		return err
	}
	if int64(m.size) < prefix.Size {
		return fmt.Errorf("the call ended %d bytes into a message of %d", m.size, prefix.Size)
	}
	s.method.NoteSize(prefix)
	if !m.whole() || !s.connection.wantsContent() {
		s.connection.received(nil, false)
		return nil
	}
	document, err := s.method.ToJSON(prefix, m.kept, s.resp.Header)
	if err != nil {
		return errors.New(err.Error()) // all of its words, where brokenBy would keep only the last
	}
	s.connection.received(document, true)
	return nil
}
