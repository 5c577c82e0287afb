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

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
)

// workload is a Config worked out once, so that sending is little more than
// copying bytes.
type workload struct {
	*Config
	targets []*target
	routes  []*dial.Route // one per origin
	classes []history.Class
	spec    schedule.Spec

	origins   map[string]int // scheme://host:port → index in routes
	userAgent string
}

func compile(cfg *Config) (*workload, error) {
	if len(cfg.Requests) == 0 {
		return nil, errors.New("there is no request to send")
	}
	if err := cfg.checkSettings(); err != nil {
		return nil, err
	}
	w := &workload{Config: cfg, origins: map[string]int{}, userAgent: "loadcheck/" + buildinfo.Version()}
	w.spec = schedule.Spec{RPS: cfg.RPS, Poisson: cfg.Poisson, Seed: cfg.Seed}
	for _, stage := range cfg.Stages {
		w.spec.Stages = append(w.spec.Stages, schedule.Stage(stage))
	}
	total := 0
	for i := range cfg.Requests {
		request := &cfg.Requests[i]
		t, err := w.newTarget(request)
		if err != nil && len(cfg.Requests) > 1 {
			err = fmt.Errorf("request %d (%s): %w", i+1, cmp.Or(request.Class, defaultClass), err)
		}
		if err != nil {
			return nil, err
		}
		weight := cmp.Or(request.Weight, 1)
		if weight < 0 || weight > maxTotalWeight-total {
			return nil, fmt.Errorf("weights must be positive and add up to %s at most", human.Count(maxTotalWeight))
		}
		total += weight
		w.targets = append(w.targets, t)
		w.spec.Kinds = append(w.spec.Kinds, schedule.Kind{Weight: weight, Class: w.addToClass(t.class, weight)})
		if len(w.classes) > maxClasses {
			return nil, fmt.Errorf("a run has at most %d classes", maxClasses)
		}
	}
	return w, nil
}

func (w *workload) addToClass(name string, weight int) int {
	i := slices.IndexFunc(w.classes, func(c history.Class) bool { return c.Name == name })
	if i < 0 {
		i, w.classes = len(w.classes), append(w.classes, history.Class{Name: name})
	}
	w.classes[i].Weight += weight
	return i
}

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[scheme]
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort(u.Scheme)))
}

// parseURL never quotes the URL, whose password may be in any part of it if it
// was written wrongly.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil {
		if strings.Contains(raw, "@") {
			return nil, errors.New("the URL does not parse: check its port, and percent-encode any special character in the user or password")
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

// route returns the index of the way to u's origin.
func (w *workload) route(u *url.URL) int {
	origin := u.Scheme + "://" + hostPort(u)
	if i, ok := w.origins[origin]; ok {
		return i
	}
	network := w.Network
	r := &dial.Route{Address: hostPort(u), Resolve: network.Resolve, UnixSocket: network.UnixSocket, Tunnel: true}
	if u.Scheme == "https" {
		r.TLS = cmp.Or(network.TLS, &tls.Config{}).Clone()
		r.TLS.ServerName = cmp.Or(r.TLS.ServerName, u.Hostname())
		r.TLS.NextProtos = []string{"http/1.1"}
		if network.HTTP2 {
			r.TLS.NextProtos = []string{"h2", "http/1.1"} // so that a lack of h2 is named as such
		}
	}
	if network.Proxy != nil {
		r.Proxy = &url.URL{Scheme: network.Proxy.Scheme, User: network.Proxy.User, Host: hostPort(network.Proxy)}
		r.ProxyTLS = cmp.Or(network.TLS, &tls.Config{}).Clone()
		r.ProxyTLS.ServerName, r.ProxyTLS.NextProtos, r.ProxyTLS.Certificates = r.Proxy.Hostname(), nil, nil
		r.Tunnel = r.TLS != nil || network.HTTP2 || strings.HasPrefix(r.Proxy.Scheme, "socks")
	}
	w.origins[origin] = len(w.routes)
	w.routes = append(w.routes, r)
	return len(w.routes) - 1
}
