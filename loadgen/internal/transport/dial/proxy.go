package dial

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"

	"golang.org/x/net/proxy"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/http1"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

func (r *Route) crossProxy(ctx context.Context, conn *Conn) error {
	switch r.Proxy.Scheme {
	case "socks5", "socks5h":
		return r.crossSOCKS(ctx, conn)
	case "https":
		secure := tls.Client(conn.Conn, r.ProxyTLS)
		if err := secure.Handshake(); err != nil {
			return err
		}
		conn.Conn = secure
	}
	if !r.Tunnel {
		return nil
	}
	request := "CONNECT " + r.Address + " HTTP/1.1\r\nHost: " + r.Address + "\r\n"
	if r.Proxy.User != nil {
		request += "Proxy-Authorization: " + wire.BasicAuth(r.Proxy.User) + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return err
	}
	resp, err := http1.NewReader(bytewise{conn}).ReadResponse(true, ignore{io.Discard})
	if err == nil && resp.Status/100 != 2 {
		err = fmt.Errorf("CONNECT was answered %d %s", resp.Status, http.StatusText(resp.Status))
	}
	return err
}

// bytewise keeps a buffer from reading past the proxy's answer: an HTTP/2
// server speaks first.
type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:1]) }

type ignore struct{ io.Writer }

func (ignore) Header(_, _ []byte) {}

func (ignore) Trailer(_, _ []byte) {}

func (r *Route) crossSOCKS(ctx context.Context, conn *Conn) error {
	address := r.Address
	if r.Proxy.Scheme == "socks5" { // as in curl, only socks5h leaves names to the proxy
		present, err := r.resolve(ctx, address)
		if err != nil {
			return err
		}
		// A proxy's refusal ends the connection, so only the first address is tried.
		address = present[0]
		r.Addresses.noteOnlyFirst(present)
	}
	dialer, err := proxy.FromURL(r.Proxy, opened{conn.Conn})
	if err == nil {
		_, err = dialer.Dial("tcp", address)
	}
	return err
}

// opened is a dialer whose connection is already there.
type opened struct{ conn net.Conn }

func (o opened) Dial(_, _ string) (net.Conn, error) { return o.conn, nil }
