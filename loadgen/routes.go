package loadgen

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/validate/history"
)

// routes holds the way to each origin that the run talks to. Sources may add
// origins while it runs.
type routes struct {
	network Network
	pauses  *pause.Watch

	mu    sync.Mutex
	byKey map[routeKey]*dial.Route
	names map[nameKey]*dial.Addresses
}

// nameKey is a host:port whose connections take turns among its addresses.
// Requests outside the schedule take turns by themselves: in strict alternation
// with the load, each would only ever reach one of two addresses.
type nameKey struct {
	address     string
	unscheduled bool
}

type routeKey struct {
	nameKey
	scheme string
	http2  bool
	// tunnel asks a forward proxy for a tunnel even where it could pass requests on.
	tunnel bool
}

func newRoutes(network Network, pauses *pause.Watch) *routes {
	return &routes{
		network: network,
		pauses:  pauses,
		byKey:   map[routeKey]*dial.Route{},
		names:   map[nameKey]*dial.Addresses{},
	}
}

// get returns the route to an origin, and makes it if it is new.
func (r *routes) get(key routeKey) *dial.Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	route := r.byKey[key]
	if route == nil {
		route = r.network.newRoute(key)
		route.Index, route.Pauses = len(r.byKey), r.pauses
		if r.names[key.nameKey] == nil {
			r.names[key.nameKey] = &dial.Addresses{}
		}
		route.Addresses = r.names[key.nameKey]
		r.byKey[key] = route
	}
	return route
}

// addressEvents says how scheduled requests, or else the others, used the
// addresses of each name that has several.
func (r *routes) addressEvents(unscheduled bool) []*history.Address {
	r.mu.Lock()
	defer r.mu.Unlock()
	var events []*history.Address
	for key, addresses := range r.names {
		if key.unscheduled == unscheduled {
			events = append(events, addresses.Events(key.address)...)
		}
	}
	slices.SortStableFunc(events, func(a, b *history.Address) int { return strings.Compare(a.Name, b.Name) })
	return events
}

func (r *routes) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byKey)
}

func (n Network) newRoute(key routeKey) *dial.Route {
	r := &dial.Route{Address: key.address, HTTP2: key.http2, Resolve: n.Resolve, UnixSocket: n.UnixSocket, Tunnel: true}
	if key.scheme == "https" {
		host, _, _ := net.SplitHostPort(key.address)
		r.TLS = cmp.Or(n.TLS, &tls.Config{}).Clone()
		r.TLS.ServerName = cmp.Or(r.TLS.ServerName, host)
		r.TLS.NextProtos = []string{"http/1.1"}
		if key.http2 {
			r.TLS.NextProtos = []string{"h2", "http/1.1"} // so that a lack of h2 is named as such
		}
	}
	if n.Proxy != nil {
		r.Proxy = &url.URL{Scheme: n.Proxy.Scheme, User: n.Proxy.User, Host: hostPort(n.Proxy)}
		r.ProxyTLS = cmp.Or(n.TLS, &tls.Config{}).Clone()
		r.ProxyTLS.ServerName = r.Proxy.Hostname()
		r.ProxyTLS.NextProtos, r.ProxyTLS.Certificates = nil, nil
		r.Tunnel = key.tunnel || r.TLS != nil || key.http2 || strings.HasPrefix(r.Proxy.Scheme, "socks")
	}
	return r
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// parseURL never quotes the URL, whose password may be in any part of it if it
// was written wrongly.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil {
		if strings.Contains(raw, "@") {
			return nil, errors.New("the URL does not parse: " +
				"check its port, and percent-encode any special character in the user or password")
		}
		return nil, fmt.Errorf("the URL does not parse: %w", errors.Unwrap(err))
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the URL must be http://HOST/… or https://HOST/…")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("the URL's port is not between 1 and 65535")
	}
	if u.Host, err = httpguts.PunycodeHostPort(u.Host); err != nil {
		return nil, fmt.Errorf("the URL's host is not a name: %w", err)
	}
	return u, nil
}
