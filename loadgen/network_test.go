package loadgen_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
)

// hostServer answers 200 only to requests for the host.
func hostServer(t *testing.T, host string) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != host {
			w.WriteHeader(http.StatusMisdirectedRequest)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func trusting(server *httptest.Server) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{RootCAs: roots}
}

func over(t *testing.T, network loadgen.Network, url, host string) *recording {
	cfg := few(2, url)
	cfg.Network, cfg.Requests[0].Header = network, http.Header{"host": {host}}
	return record(t.Context(), t, cfg)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := hostServer(t, "app")
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	// The first address refuses, as a dead one of several would.
	network := loadgen.Network{TLS: trusting(server), Resolve: map[string][]string{"*:" + port: {"::1", "127.0.0.1"}}}
	over(t, network, "https://example.com:"+port, "app").want(t, tally{"tls": 2})
	network.TLS.Certificates = server.TLS.Certificates
	over(t, network, "https://example.com:"+port, "app").want(t, tally{"ok": 2})
	over(t, network, "https://other.test:"+port, "app").want(t, tally{"tls": 2})
	over(t, network, "https://"+okServer(t).URL[len("http://"):], "app").want(t, tally{"tls": 2})
}

func TestUnixSocketsAndIPv6(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "") // t.TempDir can be too long for a socket's name
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for network, address := range map[string]string{"unix": filepath.Join(dir, "s"), "tcp6": "[::1]:0"} {
		t.Run(network, func(t *testing.T) {
			ln, err := net.Listen(network, address)
			if err != nil {
				t.Skip(err)
			}
			server := hostServer(t, "app")
			server.Listener.Close()
			server.Listener = ln
			server.Start()
			if network == "unix" {
				over(t, loadgen.Network{UnixSocket: address}, "http://localhost/", "app").want(t, tally{"ok": 2})
			} else {
				over(t, loadgen.Network{}, server.URL, "app").want(t, tally{"ok": 2})
			}
		})
	}
}

func splice(client net.Conn, address string) {
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer upstream.Close()
	go func() {
		_, _ = io.Copy(upstream, client)
		upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}

func TestProxies(t *testing.T) {
	t.Parallel()
	origin := hostServer(t, "app")
	origin.EnableHTTP2, origin.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	origin.StartTLS()
	forward := func(conn net.Conn) {
		for in := bufio.NewReader(conn); ; {
			r, err := http.ReadRequest(in)
			switch {
			case err != nil:
				return
			case r.Header.Get("Proxy-Authorization") != "Basic dTpw":
				fmt.Fprint(conn, "HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
			case r.RequestURI == "example.com:443":
				fmt.Fprint(conn, "HTTP/1.1 200 Open\r\n\r\n")
				splice(conn, origin.Listener.Addr().String())
				return
			case r.RequestURI == "http://example.com/a?b":
				fmt.Fprint(conn, "HTTP/1.1 204 Fine\r\n\r\n")
			}
		}
	}
	socks := func(conn net.Conn) {
		const connect = "\x05\x01\x00\x03\x0bexample.com\x01\xbb"
		got := make([]byte, len(connect))
		_, _ = conn.Read(got)
		fmt.Fprint(conn, "\x05\x00")
		if _, _ = io.ReadFull(conn, got); string(got) == connect {
			fmt.Fprint(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
			splice(conn, origin.Listener.Addr().String())
		}
	}
	via := func(scheme string, user *url.Userinfo, handle func(net.Conn)) loadgen.Network {
		ln := testkit.Listen(t)
		if scheme == "https" {
			ln = tls.NewListener(ln, origin.TLS)
		}
		testkit.Serve(t, ln, handle)
		return loadgen.Network{TLS: trusting(origin),
			Proxy: &url.URL{Scheme: scheme, User: user, Host: ln.Addr().String()}}
	}
	user := url.UserPassword("u", "p")
	over(t, via("http", user, forward), "http://example.com/a?b", "app").want(t, tally{"ok": 2})
	over(t, via("http", nil, forward), "https://example.com/", "app").want(t, tally{"proxy": 2})
	for _, network := range []loadgen.Network{
		via("http", user, forward), via("https", user, forward), via("socks5h", nil, socks),
	} {
		for _, network.HTTP2 = range []bool{false, true} {
			over(t, network, "https://example.com/", "app").want(t, tally{"ok": 2})
		}
	}
}
