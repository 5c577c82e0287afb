package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/websocket"
)

// WebSocket is the Protocol of RFC 6455.
type WebSocket struct {
	Send []string // text messages for each new connection
}

func (p WebSocket) open(c *connection, request source.Request) (link, error) {
	addedOrigin := addOrigin(request)
	offer := websocket.NewOffer(request.Header)
	request.BufferSize = c.stream.holder.bufferSize
	resp, err := c.send(request)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body.Close()
		return nil, refusedUpgrade(resp, addedOrigin)
	}
	conn, err := offer.Open(resp.Header, resp.Body.(io.ReadWriteCloser))
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	c.identify(resp.Header)
	s := &socket{connection: c, conn: conn}
	s.writing.Lock()
	c.helpers.Go(func() {
		defer s.writing.Unlock()
		for _, text := range p.Send {
			conn.SendText(text)
		}
	})
	return s, nil
}

func refusedUpgrade(resp *http.Response, addedOrigin string) error {
	err := unexpectedStatus(http.StatusSwitchingProtocols, resp)
	// Servers refuse an origin with 403, and Action Cable with 404.
	if addedOrigin != "" && (resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusNotFound) {
		return fmt.Errorf("%w (sent with Origin: %s)", err, addedOrigin)
	}
	return err
}

// addOrigin sends the Origin of a page on the same host, as a browser would. It returns
// nothing if the request has its own. An empty one asks for none.
func addOrigin(request source.Request) (added string) {
	if given, isGiven := request.Header["Origin"]; isGiven {
		if strings.Join(given, "") == "" {
			request.Header.Del("Origin")
		}
		return ""
	}
	scheme, host := request.Origin.Scheme, cmp.Or(request.Header.Get("Host"), request.Origin.Host)
	usualPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	added = scheme + "://" + strings.TrimSuffix(strings.ToLower(host), usualPort)
	request.Header.Set("Origin", added)
	return added
}

// socket is an open WebSocket.
type socket struct {
	connection *connection
	conn       *websocket.Conn
	writing    sync.Mutex // held while the first messages or a ping are being written
}

// read also answers the server's pings. The end of the connection's context closes it, and so ends the read.
func (s *socket) read() ending {
	defer s.conn.Close()
	var m message
	for {
		m.reset(s.connection.keep())
		body, err := s.conn.NextMessage()
		if err == nil {
			err = m.readFrom(body)
		}
		if err != nil {
			return socketEnding(err)
		}
		s.connection.received(m.kept, m.whole())
	}
}

func socketEnding(err error) ending {
	frame, isFrame := errors.AsType[*websocket.CloseError](err)
	if !isFrame {
		return brokenBy(err, "the connection was closed without a close frame")
	}
	switch frame.Code {
	case websocket.NormalClosure, websocket.GoingAway, websocket.ServiceRestart, websocket.NoCode:
		return ending{orderly: true, detail: frame.Error()}
	default:
		return ending{erred: true, detail: frame.Error()}
	}
}

func (s *socket) ping() {
	if s.writing.TryLock() {
		defer s.writing.Unlock()
		s.conn.Ping()
	}
}

func (s *socket) sendClose() { s.conn.SendClose() }
