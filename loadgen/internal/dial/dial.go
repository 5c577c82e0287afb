// Package dial opens one connection to an origin, through whatever lies
// between, and says in a reason why it could not.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/socket"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate"
)

// addressPatience is how long a silent address may hold up the next one. It
// allows for one lost SYN.
const addressPatience = 2 * time.Second

// Route is the way to one origin. Names are resolved anew for each connection,
// since deploys move addresses.
type Route struct {
	Index      int // its position among the run's routes
	HTTP2      bool
	Address    string      // the origin's host:port
	TLS        *tls.Config // nil for clear text
	Resolve    map[string][]string
	UnixSocket string
	Proxy      *url.URL
	ProxyTLS   *tls.Config // for an https proxy
	// Tunnel asks an HTTP proxy for a tunnel; otherwise requests go to it as
	// they are.
	Tunnel bool

	exhaustedAt atomic.Int64 // when descriptors last ran out, in Unix seconds
}

// Conn is an open connection.
type Conn struct {
	net.Conn                // what requests are written to
	Socket   *socket.Socket // what lies beneath
}

// Plain reports whether bytes go to the socket as they are.
func (c *Conn) Plain() bool { return c.Conn == net.Conn(c.Socket) }

// Close does not wait to send a TLS goodbye, which a stuck peer could hold up.
func (c *Conn) Close() error { return c.Socket.Close() }

// Error is a failure to connect.
type Error struct {
	Reason    validate.Reason
	Connected bool // the peer had accepted the connection
	Err       error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Is makes a failure of this machine's own match source.ErrLocal.
func (e *Error) Is(target error) bool { return target == source.ErrLocal && e.Reason == validate.Local }

// Dial connects. A httptrace.ClientTrace in ctx must have the DNS and TLS hooks.
func (r *Route) Dial(ctx context.Context) (*Conn, *Error) {
	sock, failure := r.connect(ctx)
	if failure != nil {
		return nil, failure
	}
	conn := &Conn{Conn: sock, Socket: sock}
	stop := context.AfterFunc(ctx, func() { sock.Close() })
	failure = r.handshake(ctx, conn)
	if !stop() {
		failure = &Error{Reason: validate.Timeout, Err: ctx.Err()}
	}
	if failure != nil {
		sock.Close()
		failure.Connected = true
		return nil, failure
	}
	return conn, nil
}

// connect tries each address in turn, and reports the most telling failure:
// for localhost, a refusal over IPv4 rather than a lack of IPv6.
func (r *Route) connect(ctx context.Context) (*socket.Socket, *Error) {
	network, addresses, err := r.firstHop(ctx)
	if err != nil {
		return nil, r.classify(err)
	}
	var failure *Error
	for i, address := range addresses {
		dialer := net.Dialer{KeepAlive: -1}
		if deadline, ok := ctx.Deadline(); ok && i < len(addresses)-1 {
			dialer.Timeout = min(time.Until(deadline)/2, addressPatience)
		}
		conn, err := dialer.DialContext(ctx, network, address)
		if err == nil {
			sock, err := socket.New(conn)
			if err != nil {
				conn.Close()
				return nil, &Error{Reason: validate.Local, Err: err}
			}
			return sock, nil
		}
		if next := r.classify(err); failure == nil || next.Reason != validate.Unreachable {
			failure = next
		}
	}
	return nil, failure
}

func (r *Route) firstHop(ctx context.Context) (network string, addresses []string, err error) {
	switch {
	case r.UnixSocket != "":
		return "unix", []string{r.UnixSocket}, nil
	case r.Proxy != nil:
		addresses, err = r.resolve(ctx, r.Proxy.Host)
	default:
		addresses, err = r.resolve(ctx, r.Address)
	}
	return "tcp", addresses, err
}

// resolve turns a host:port into one or more ip:port.
func (r *Route) resolve(ctx context.Context, address string) ([]string, error) {
	host, port, _ := net.SplitHostPort(address)
	ips := r.Resolve[strings.ToLower(address)]
	if len(ips) == 0 {
		ips = r.Resolve["*:"+port]
	}
	var addresses []string
	for _, ip := range ips {
		addresses = append(addresses, net.JoinHostPort(strings.Trim(ip, "[]"), port))
	}
	if len(addresses) > 0 {
		return addresses, nil
	}
	found, err := lookup(ctx, host)
	for _, ip := range found {
		addresses = append(addresses, net.JoinHostPort(ip.String(), port))
	}
	return addresses, err
}

// lookup fires the DNS hooks itself and hides the trace from the resolver, whose
// own connections would fire the connect hooks, and concurrently.
func lookup(ctx context.Context, host string) (found []net.IPAddr, err error) {
	if _, notIP := netip.ParseAddr(host); notIP == nil {
		return net.DefaultResolver.LookupIPAddr(context.Background(), host)
	}
	trace := traceOf(ctx)
	trace.DNSStart(httptrace.DNSStartInfo{Host: host})
	found, err = net.DefaultResolver.LookupIPAddr(valueless{ctx}, host)
	trace.DNSDone(httptrace.DNSDoneInfo{Addrs: found, Err: err})
	return found, err
}

// noTrace has the hooks that Dial fires itself.
var noTrace = &httptrace.ClientTrace{
	DNSStart:          func(httptrace.DNSStartInfo) {},
	DNSDone:           func(httptrace.DNSDoneInfo) {},
	TLSHandshakeStart: func() {},
	TLSHandshakeDone:  func(tls.ConnectionState, error) {},
}

func traceOf(ctx context.Context) *httptrace.ClientTrace {
	return cmp.Or(httptrace.ContextClientTrace(ctx), noTrace)
}

// valueless is a context without its values.
type valueless struct{ context.Context }

func (valueless) Value(any) any { return nil }

func (r *Route) handshake(ctx context.Context, conn *Conn) *Error {
	if r.Proxy != nil {
		if err := r.crossProxy(ctx, conn); err != nil {
			return &Error{Reason: validate.Proxy, Err: fmt.Errorf("proxy %s: %w", r.Proxy.Host, err)}
		}
	}
	if r.TLS == nil {
		return nil
	}
	trace := traceOf(ctx)
	trace.TLSHandshakeStart()
	secure := tls.Client(conn.Conn, r.TLS)
	err := secure.Handshake()
	state := secure.ConnectionState()
	trace.TLSHandshakeDone(state, err)
	if err != nil {
		return &Error{Reason: validate.TLS, Err: fmt.Errorf("TLS handshake: %w", err)}
	}
	if r.HTTP2 && state.NegotiatedProtocol != "h2" {
		return &Error{Reason: validate.Protocol, Err: errors.New("the server did not agree to HTTP/2")}
	}
	conn.Conn = secure
	return nil
}
