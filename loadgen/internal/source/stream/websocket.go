package stream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

// WebSocket is the Protocol of RFC 6455.
type WebSocket struct {
	Send []string // text messages for each new connection
}

// handshake carries the library's request over the run's own connection.
type handshake struct {
	connection *connection
	request    source.Request
	wire       io.Writer // the connection, after status 101
	status     int
	err        error // why there was no status 101
}

func (h *handshake) RoundTrip(req *http.Request) (*http.Response, error) {
	h.request.Header = req.Header
	resp, err := h.connection.send(h.request)
	if err == nil && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body.Close()
		h.status = resp.StatusCode
		err = unexpectedStatus(http.StatusSwitchingProtocols, resp)
	}
	if h.err = err; err != nil {
		return nil, err
	}
	h.wire, _ = resp.Body.(io.Writer)
	return resp, nil
}

func (p WebSocket) open(c *connection, request source.Request) (link, error) {
	transport := &handshake{connection: c, request: request}
	addedOrigin := addOrigin(request)
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}, HTTPHeader: request.Header}
	for _, list := range request.Header.Values("Sec-WebSocket-Protocol") {
		for name := range strings.SplitSeq(list, ",") {
			options.Subprotocols = append(options.Subprotocols, strings.TrimSpace(name))
		}
	}
	// The library makes its own offer, and knows no other extension.
	if strings.Contains(strings.Join(request.Header.Values("Sec-WebSocket-Extensions"), ","), "permessage-deflate") {
		options.CompressionMode = websocket.CompressionContextTakeover
	}
	request.Header.Del("Sec-WebSocket-Extensions")
	// The transport has the real URL, whose credentials must stay out of errors.
	conn, resp, err := websocket.Dial(c.ctx, "ws://stream", options) //nolint:bodyclose // the library closes it
	// Servers refuse an origin with 403, and Action Cable with 404.
	if addedOrigin != "" && (transport.status == http.StatusForbidden || transport.status == http.StatusNotFound) {
		return nil, fmt.Errorf("%w (sent with Origin: %s)", transport.err, addedOrigin)
	}
	if transport.err != nil {
		return nil, transport.err
	}
	if err != nil {
		return nil, rootCause(err)
	}
	if len(options.Subprotocols) > 0 && conn.Subprotocol() == "" {
		_ = conn.CloseNow()
		return nil, errors.New("the server chose none of the offered subprotocols, for which a browser fails it")
	}
	conn.SetReadLimit(-1) // a message is never held whole
	c.identify(resp.Header)
	s := &socket{connection: c, conn: conn, wire: transport.wire}
	s.writing.Lock()
	c.helpers.Go(func() {
		defer s.writing.Unlock()
		for _, text := range p.Send {
			// A connection that cannot be written to shows in reading.
			_ = conn.Write(c.ctx, websocket.MessageText, []byte(text))
		}
	})
	return s, nil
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
	wire       io.Writer
	writing    sync.Mutex // held while the first messages or a ping are being written
}

// read also answers the server's pings.
func (s *socket) read() ending {
	defer s.conn.CloseNow() //nolint:errcheck // it has ended either way
	var m message
	for {
		// The end of the connection's context closes it, and so ends this read.
		kind, body, err := s.conn.Reader(context.Background())
		if err == nil {
			m.reset(s.connection.keep())
			if kind == websocket.MessageText {
				body = &utf8Reader{Reader: body}
			}
			err = m.readFrom(body)
		}
		if err != nil {
			return socketEnding(err)
		}
		s.connection.received(m.kept, m.whole())
	}
}

var errNotUTF8 = errors.New("a text message was not UTF-8, for which a browser fails the connection")

// utf8Reader fails on text that is not UTF-8, without holding it.
type utf8Reader struct {
	io.Reader
	begun []byte // a character that the last read ended in
}

func (r *utf8Reader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	text := p[:n]
	if len(r.begun) > 0 {
		text = append(r.begun, text...)
	}
	whole := len(text)
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			whole = i
			break
		}
	}
	r.begun = bytes.Clone(text[whole:])
	if !utf8.Valid(text[:whole]) || err == io.EOF && len(r.begun) > 0 {
		return n, errNotUTF8
	}
	return n, err
}

func socketEnding(err error) ending {
	var frame websocket.CloseError
	if !errors.As(err, &frame) {
		return brokenBy(err, "the connection was closed without a close frame")
	}
	end := ending{detail: fmt.Sprintf("close frame %d", frame.Code)}
	switch frame.Code {
	case websocket.StatusNormalClosure, websocket.StatusGoingAway, websocket.StatusServiceRestart:
		end.orderly = true
	case websocket.StatusNoStatusRcvd:
		return ending{orderly: true, detail: "a close frame without a code"}
	default:
		end.erred = true
	}
	if frame.Reason != "" {
		end.detail += ": " + frame.Reason
	}
	return end
}

// ping writes its own frame. The library's Ping waits for the pong, and closes the
// connection if that wait is called off at the wrong moment. Here a pong is read
// like any other sign of life. The library's own control frames are one write each,
// so a ping cannot come in the middle of one.
func (s *socket) ping() {
	if !s.writing.TryLock() {
		return
	}
	defer s.writing.Unlock()
	const finalPing, maskedAndEmpty = 0x89, 0x80
	frame := [6]byte{finalPing, maskedAndEmpty}
	rand.Read(frame[2:]) // the mask
	_, _ = s.wire.Write(frame[:])
}

func (s *socket) sendClose() { _ = s.conn.Close(websocket.StatusNormalClosure, "") }
