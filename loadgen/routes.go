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

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// routes holds the way to each origin that the run talks to. Sources may add
// origins while it runs.
type routes struct {
	network Network
	pauses  *pause.Watch

	mu         sync.Mutex
	byKey      map[routeKey]*dial.Route
	names      map[nameKey]*dial.Addresses
	redirected int // how many of the routes are
}

const maxRedirectedRoutes = 1000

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
	// redirected says that a server named the origin, and not the user. It is shown no client certificate.
	redirected bool
}

func newRoutes(network Network, pauses *pause.Watch) *routes {
	return &routes{
		network: network,
		pauses:  pauses,
		byKey:   map[routeKey]*dial.Route{},
		names:   map[nameKey]*dial.Addresses{},
	}
}

// routeKind says how a request uses its connection.
type routeKind uint8

const (
	scheduled routeKind = iota
	unscheduled
	// A request that stays open is unscheduled, and is tunnelled through any forward proxy.
	staysOpen
)

// destination finds the way to a request's origin.
func (w *workload) destination(request *source.Request, kind routeKind) (*source.Destination, error) {
	u := *request.Origin
	if err := checkOrigin(&u); err != nil {
		return nil, err
	}
	isUpgrade := kind == staysOpen && request.Header.Get("Upgrade") != "" // which HTTP/2 does not have
	routes := w.routes
	if request.Baseline {
		routes = w.baseline.routes
	}
	route := routes.get(routeKey{
		scheme:     u.Scheme,
		nameKey:    nameKey{hostPort(&u), kind != scheduled},
		http2:      request.HTTP2 || w.Network.HTTP2 && !isUpgrade,
		tunnel:     kind == staysOpen && w.Network.Proxy != nil,
		redirected: request.OtherOrigin,
	})
	if route == nil {
		return nil, fmt.Errorf("redirects have led to the limit of %d other origins", maxRedirectedRoutes)
	}
	origin := wire.Origin{Scheme: u.Scheme, Authority: u.Host, IDHeader: w.Rules.IDHeader, ViaProxy: !route.Tunnel}
	origin.Defaults = []wire.Field{{Name: "User-Agent", Value: userAgent}, {Name: "Accept", Value: "*/*"}}
	if u.User != nil {
		w.secrets.AddURL(&url.URL{User: u.User})
		origin.Defaults = append(origin.Defaults, wire.Field{Name: "Authorization", Value: wire.BasicAuth(u.User)})
	}
	if origin.ViaProxy && route.Proxy.User != nil {
		credentials := wire.BasicAuth(route.Proxy.User)
		origin.Defaults = append(origin.Defaults, wire.Field{Name: "Proxy-Authorization", Value: credentials})
	}
	return &source.Destination{Route: route, Origin: origin}, nil
}

var userAgent = "loadcheck/" + buildinfo.Version()

// get returns the route to an origin, and makes it if it is new. It is nil past maxRedirectedRoutes.
func (r *routes) get(key routeKey) *dial.Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	route := r.byKey[key]
	if route == nil && key.redirected {
		if r.redirected == maxRedirectedRoutes {
			return nil
		}
		r.redirected++
	}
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
		if key.redirected {
			r.TLS.ServerName, r.TLS.Certificates, r.TLS.GetClientCertificate = "", nil, nil
		}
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

// parseURL reads an http or https URL.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, urlError(raw, err)
	}
	return u, checkOrigin(u)
}

// urlError never quotes the URL, whose password may be in any part of it if it
// was written wrongly.
func urlError(raw string, err error) error {
	if strings.Contains(raw, "@") {
		return errors.New("the URL does not parse: " +
			"check its port, and percent-encode any special character in the user or password")
	}
	return fmt.Errorf("the URL does not parse: %w", errors.Unwrap(err))
}

// checkOrigin checks a URL's scheme, host and port, and puts the host in its ASCII form.
func checkOrigin(u *url.URL) (err error) {
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("the URL must be http://HOST/… or https://HOST/…")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return errors.New("the URL's port is not between 1 and 65535")
	}
	if u.Host, err = httpguts.PunycodeHostPort(u.Host); err != nil {
		return fmt.Errorf("the URL's host is not a name: %w", err)
	}
	return nil
}
