package loadgen_test

import (
	"bufio"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// quietServer answers requests without a body, and allocates nothing for them.
func quietServer(b *testing.B) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { listener.Close() })
	response := []byte("HTTP/1.1 200 OK\r\nToken: 1\r\nContent-Length: 2\r\n\r\nok")
	serve := func(conn net.Conn) {
		defer conn.Close()
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if len(lines.Bytes()) == 0 {
				_, _ = conn.Write(response)
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "http://" + listener.Addr().String()
}

// BenchmarkSend is for its allocations. Its time is that of the schedule.
func BenchmarkSend(b *testing.B) {
	fixed := loadgen.Request{URL: quietServer(b) + "/items?page=1", Header: http.Header{"X-Shop": {"tea"}}}
	varied, capturing := fixed, fixed
	varied.Vary = func(turn loadgen.Turn) loadgen.Variation { return loadgen.Variation{Target: "/items/" + turn.ID} }
	capturing.Capture = []loadgen.Capture{{Name: "token", Header: "Token"}}
	for _, c := range []struct {
		name    string
		request loadgen.Request
		users   int
	}{
		{"fixed", fixed, 0},
		{"varied", varied, 0},
		{"user", fixed, 4},
		{"journey", loadgen.Request{Steps: []loadgen.Step{{Request: capturing}, {Request: varied}}}, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			cfg := few(0, "")
			cfg.Requests, cfg.Users.Count = []loadgen.Request{c.request}, c.users
			cfg.RPS, cfg.Duration = 5000, time.Duration(b.N)*time.Second/5000
			cfg.Concurrency = 16
			b.ReportAllocs()
			if err := loadgen.Run(b.Context(), cfg, history.Discard{}); err != nil {
				b.Fatal(err)
			}
		})
	}
}
