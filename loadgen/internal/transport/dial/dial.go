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

	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/socket"
	"github.com/loadcheck/loadcheck/validate/history"
)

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
	// Addresses is shared by the routes that take turns together.
	Addresses *Addresses
	Pauses    *pause.Watch

	proxyAddresses Addresses
	roundTrip      atomic.Int64 // the quickest handshake with the server itself; zero before the first
	exhaustedAt    atomic.Int64 // when descriptors last ran out, in Unix seconds
}

// Conn is an open connection.
type Conn struct {
	net.Conn                // what requests are written to
	Socket   *socket.Socket // what lies beneath
	Address  string         // the ip:port, if the origin's name has several
	route    *Route
}

// NoteHandshake takes the time of an exchange that the server answers without
// any work of the application's, such as a TLS handshake.
func (c *Conn) NoteHandshake(took time.Duration) {
	if known := c.RoundTrip(); known == 0 || took < known {
		c.route.roundTrip.Store(int64(took))
	}
}

// RoundTrip returns the quickest handshake on the connection's route, or zero.
// Unlike TCP's own measure, it reaches past tunnels and TCP balancers.
func (c *Conn) RoundTrip() time.Duration { return time.Duration(c.route.roundTrip.Load()) }

// Plain reports whether bytes go to the socket as they are.
func (c *Conn) Plain() bool { return c.Conn == net.Conn(c.Socket) }

// Close does not wait to send a TLS goodbye, which a stuck peer could hold up.
func (c *Conn) Close() error { return c.Socket.Close() }

// Error is a failure to connect.
type Error struct {
	Reason    history.Reason
	Connected bool   // the peer had accepted the connection
	Address   string // as in Conn
	Err       error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// ErrLocal matches an Error that is this machine's fault and not the server's, such as a lack of ports.
var ErrLocal = errors.New("this machine could not make a connection")

// Is makes a failure of this machine's own match ErrLocal.
func (e *Error) Is(target error) bool { return target == ErrLocal && e.Reason == history.Local }

// Dial connects. A httptrace.ClientTrace in ctx must have the DNS and TLS hooks.
func (r *Route) Dial(ctx context.Context) (*Conn, *Error) {
	conn, failure := r.connect(ctx)
	if failure != nil {
		return nil, failure
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	failure = r.handshake(ctx, conn)
	if !stop() {
		failure = &Error{Reason: history.Timeout, Err: ctx.Err()}
	}
	if failure != nil {
		conn.Close()
		failure.Connected, failure.Address = true, conn.Address
		return nil, failure
	}
	return conn, nil
}

// connect tries each address in turn. If all fail it reports the most telling
// failure: for localhost, a refusal over IPv4 rather than a lack of IPv6.
func (r *Route) connect(ctx context.Context) (*Conn, *Error) {
	if r.UnixSocket != "" {
		return r.connectTo(ctx, "unix", r.UnixSocket, 0)
	}
	name, addresses := r.Address, r.Addresses
	if r.Proxy != nil {
		name, addresses = r.Proxy.Host, &r.proxyAddresses
	}
	present, err := r.resolve(ctx, name)
	if err != nil {
		return nil, r.classify(err)
	}
	attempts, several := addresses.plan(present)
	planned := len(attempts)
	var failure *Error
	for i := 0; i < len(attempts); i++ {
		attempt := attempts[i]
		if i == len(attempts)-1 {
			attempt.wait = 0 // no other address is waiting
		} else if deadline, ok := ctx.Deadline(); ok {
			attempt.wait = min(attempt.wait, time.Until(deadline)/2)
		}
		shown := ""
		if several && r.Proxy == nil {
			shown = attempt.ipPort
		}
		began := time.Now()
		conn, next := r.connectTo(ctx, "tcp", attempt.ipPort, attempt.wait)
		if next == nil {
			addresses.noteConnected(attempt.address, time.Since(began))
			conn.Address = shown
			return conn, nil
		}
		next.Address = shown
		if failure == nil || next.Reason != history.Unreachable {
			failure = next
		}
		if next.Reason == history.Local || ctx.Err() != nil {
			break
		}
		wasSilent := next.Reason == history.Timeout
		if wasSilent && r.Pauses.Between(began, time.Now()) > 0 {
			i-- // it was we who were held up, so the address has another try
			continue
		}
		addresses.noteSkipped(attempt.address, wasSilent)
		if wasSilent && attempt.wait > 0 && len(attempts) == planned {
			attempts = append(attempts, attempt) // if the others fail, it gets the rest of the time
		}
	}
	return nil, failure
}

// connectTo connects to one address, within timeout unless that is zero.
func (r *Route) connectTo(ctx context.Context, network, address string, timeout time.Duration) (*Conn, *Error) {
	dialer := net.Dialer{KeepAlive: -1, Timeout: timeout}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, r.classify(err)
	}
	sock, err := socket.New(conn)
	if err != nil {
		conn.Close()
		return nil, &Error{Reason: history.Local, Err: err}
	}
	return &Conn{Conn: sock, Socket: sock, route: r}, nil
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
			return &Error{Reason: history.Proxy, Err: fmt.Errorf("proxy %s: %w", r.Proxy.Host, err)}
		}
	}
	if r.TLS == nil {
		return nil
	}
	trace := traceOf(ctx)
	trace.TLSHandshakeStart()
	secure := tls.Client(conn.Conn, r.TLS)
	began := time.Now()
	err := secure.Handshake()
	state := secure.ConnectionState()
	trace.TLSHandshakeDone(state, err)
	if err != nil {
		return &Error{Reason: history.TLS, Err: fmt.Errorf("TLS handshake: %w", err)}
	}
	if r.HTTP2 && state.NegotiatedProtocol != "h2" {
		return &Error{Reason: history.Protocol, Err: errors.New("the server did not agree to HTTP/2")}
	}
	conn.NoteHandshake(time.Since(began))
	conn.Conn = secure
	return nil
}
