//go:build unix

package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

type clientConn struct {
	net.Conn
	*testing.T
}

func send(t *testing.T, addr, path string) clientConn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(stepTimeout))
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nX-Request-ID: %s\r\n\r\n", path, addr, path)
	return clientConn{conn, t}
}

func (c clientConn) wantOKFromV1() {
	c.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(c.Conn), nil)
	if err != nil {
		c.Fatal(err)
	}
	defer resp.Body.Close()
	_, err = io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK || resp.Header.Get("X-App-Version") != "v1" {
		c.Fatalf("got %s, %v, %v", resp.Status, resp.Header, err)
	}
}

func TestSlowRequestSurvivesReloadAndSIGTERMButIdleConnectionDoesNot(t *testing.T) {
	t.Parallel()
	needProxy(t, "caddy")
	e, err := read("caddy-blue-green")
	if err != nil {
		t.Fatal(err)
	}
	l, err := New(t.Context(), []*Experiment{e}, Options{Binary: string(bin)})
	if err != nil {
		t.Fatal(err)
	}
	r, err := l.openTestbed(t.Context(), e, e.Cases[0].Setup, "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.close() }()
	perform := func(steps ...step) {
		t.Helper()
		if err := r.perform(t.Context(), steps, func(string) {}); err != nil {
			t.Fatal(err)
		}
	}
	inFlight := func() bool {
		a, _ := r.driver.(*fleet).replica("blue").activity()
		return a.inFlight == 1
	}
	perform(step{Start: "green", Version: "v2", Serve: []string{"--not-ready=0"}})

	idle := send(t, r.addr, "/fast")
	idle.wantOKFromV1()
	slow := send(t, r.addr, "/slow?delay=6s")
	testkit.Eventually(t, "the slow request to start", inFlight)
	perform(step{Route: []string{"green"}}, step{Term: "blue"})
	if !inFlight() {
		t.Fatal("the slow request ended before the SIGTERM")
	}

	if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("reading the idle connection gave %v, want it closed", err)
	}
	slow.wantOKFromV1()
	perform(step{Stop: "blue"}, step{See: "v2"})
	if err := r.checkAlive(); err != nil {
		t.Error(err)
	}
}
