package testkit

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// Serve handles each of the listener's connections in a goroutine, and closes
// them all when the test ends.
func Serve(t testing.TB, ln net.Listener, handle func(net.Conn)) {
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		ln.Close()
		running.Wait()
	})
}

// RawServer answers HTTP/1 requests with whatever bytes a test likes, and keeps
// its own account of what it was sent.
type RawServer struct {
	URL string

	mu    sync.Mutex
	conns int
	paths map[string]int
	ids   map[string]int
}

// Exchange is a request whose head has been read, and its connection.
type Exchange struct {
	net.Conn
	Request *http.Request
	ID      string
	Nth     int // of the requests on this connection, from 1
}

// NewRawServer starts a RawServer. The connection stays open for another request
// unless answer closes it or the client asked for that.
func NewRawServer(t testing.TB, answer func(*Exchange)) *RawServer {
	ln := Listen(t)
	s := &RawServer{URL: "http://" + ln.Addr().String(), paths: map[string]int{}, ids: map[string]int{}}
	Serve(t, ln, func(conn net.Conn) {
		s.mu.Lock()
		s.conns++
		s.mu.Unlock()
		in := bufio.NewReader(conn)
		for nth := 1; ; nth++ {
			request, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			x := &Exchange{Conn: conn, Request: request, ID: request.Header.Get("X-Request-ID"), Nth: nth}
			s.mu.Lock()
			s.paths[strings.TrimPrefix(request.URL.Path, "/")]++
			s.ids[x.ID]++
			s.mu.Unlock()
			answer(x)
			if _, err := io.Copy(io.Discard, request.Body); err != nil || request.Close {
				return
			}
		}
	})
	return s
}

// Conns returns how many connections the server has accepted.
func (s *RawServer) Conns() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns
}

// Paths returns how many requests came for each path, without its first slash.
func (s *RawServer) Paths() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.paths)
}

// IDs returns how often each request id came.
func (s *RawServer) IDs() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.ids)
}

// Send writes text, with {id} replaced by the request's id.
func (x *Exchange) Send(text string) {
	_, _ = io.WriteString(x, strings.ReplaceAll(text, "{id}", x.ID))
}

// Respond sends a whole response with its Content-Length.
func (x *Exchange) Respond(status int, body string, headers ...string) {
	body = strings.ReplaceAll(body, "{id}", x.ID)
	headers = append(headers, fmt.Sprintf("Content-Length: %d", len(body)))
	statusLine := fmt.Sprintf("HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	x.Send(statusLine + strings.Join(headers, "\r\n") + "\r\n\r\n" + body)
}

// Reset closes the connection with a TCP reset.
func (x *Exchange) Reset() {
	_ = x.Conn.(*net.TCPConn).SetLinger(0)
	x.Close()
}

// Hang sends nothing more, and returns when the client hangs up.
func (x *Exchange) Hang() { _, _ = io.Copy(io.Discard, x) }
