package main_test

import (
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/nginx"
)

func realNginx(t *testing.T, keepAliveRequests int) (server *nginx.Server, served func() int) {
	testkit.Need(t, "nginx", "apt-get install nginx-light, and put /usr/sbin on PATH")
	server, err := nginx.Start(keepAliveRequests)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server, func() int {
		count, err := server.Requests()
		if err != nil {
			t.Fatal(err)
		}
		return int(count)
	}
}

// nginx ends each connection after ten requests here, and announces it.
func TestRealNginxPassesInEveryProtocol(t *testing.T) {
	t.Parallel()
	server, served := realNginx(t, 10)
	for i, args := range [][]string{
		{"http://" + server.HTTP, "--conn", "both"},
		{"https://" + server.HTTPS, "-H", "Accept-Encoding: gzip"},
		{"https://" + server.H2, "--http2", "-H", "Accept-Encoding: gzip"},
		{"http://" + server.H2C, "--http2", "--conn", "both"},
	} {
		run := judge(t, oneAtATime(append(args, "--cacert", server.Cert, "--rps", "100", "--dur", "400ms")...)...)
		run.want(t, 0, map[string]int{"ok": 40})
		if served() != 40*(i+1) || run.Checks["id"] != 40 || run.Checks["version"] != 40 ||
			run.Connections["opened"] < 4 {
			t.Errorf("%v: nginx counts %d in all; checks %v; %v", args, served(), run.Checks, run.Connections)
		}
	}
}

func TestHTTP2ThroughAnNginxReload(t *testing.T) {
	t.Parallel()
	server, served := realNginx(t, 1000)
	running := startJudging(t, "https://"+server.H2, "--http2", "--cacert", server.Cert, "--dur", "3s",
		"--concurrency", "1", "--idle-timeout", "1m")
	testkit.Eventually(t, "load", func() bool { return served() > 3 })
	if err := server.Reload(); err != nil {
		t.Fatal(err)
	}
	run := running.wait()
	run.want(t, 0, map[string]int{"ok": 60})
	if served() != 60 || run.Connections["opened"] != 2 {
		t.Errorf("nginx counts %d; %v", served(), run.Connections)
	}
}

// With a real round trip, some requests are on their way when nginx sends GOAWAY.
func TestRequestsThatCrossNginxsGoAwayAreServedOnce(t *testing.T) {
	t.Parallel()
	server, served := realNginx(t, 100)
	address := testkit.Delay(t, server.H2C, 30*time.Millisecond)
	run := judge(t, "http://"+address, "--http2", "--rps", "200", "--dur", "1.6s", "--concurrency", "32")
	run.want(t, 0, map[string]int{"ok": 320})
	if served() != 320 || run.Connections["resent"] == 0 {
		t.Errorf("nginx counts %d; %v", served(), run.Connections)
	}
}
