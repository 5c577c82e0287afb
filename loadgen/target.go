package loadgen

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// target is a request that is ready to send.
type target struct {
	source.Request
	url      *url.URL
	route    *dial.Route
	defaults []wire.Field // sent unless the user names them
	idHeader string
	fixed    *wire.Request // what is sent, unless it varies
}

// purpose says what a request is for, which decides its route.
type purpose uint8

const (
	scheduled purpose = iota + 1
	unscheduled
	// A request that stays open is unscheduled, and is tunnelled through any
	// forward proxy.
	staysOpen
)

func (w *workload) prepare(request source.Request, purpose purpose) (*target, error) {
	u, err := parseURL(request.URL)
	if err != nil {
		return nil, err
	}
	isUpgrade := purpose == staysOpen && request.Header.Get("Upgrade") != "" // which HTTP/2 does not have
	route := w.routes.get(routeKey{
		scheme:  u.Scheme,
		nameKey: nameKey{hostPort(u), purpose != scheduled},
		http2:   request.HTTP2 || w.Network.HTTP2 && !isUpgrade,
		tunnel:  purpose == staysOpen && w.Network.Proxy != nil,
	})
	t := &target{Request: request, url: u, route: route, idHeader: w.Rules.IDHeader}
	t.defaults = []wire.Field{{Name: "User-Agent", Value: w.userAgent}, {Name: "Accept", Value: "*/*"}}
	if u.User != nil {
		w.secrets.AddURL(&url.URL{User: u.User})
		t.defaults = append(t.defaults, wire.Field{Name: "Authorization", Value: wire.BasicAuth(u.User)})
	}
	if !route.Tunnel && route.Proxy.User != nil {
		credentials := wire.BasicAuth(route.Proxy.User)
		t.defaults = append(t.defaults, wire.Field{Name: "Proxy-Authorization", Value: credentials})
	}
	t.fixed, err = t.build(Variation{})
	return t, err
}

// build returns what to send with a variation.
func (t *target) build(v Variation) (*wire.Request, error) {
	m := &wire.Request{
		Method: cmp.Or(t.Method, http.MethodGet), Scheme: t.url.Scheme, Origin: t.url.Host, Host: t.url.Host,
		Target: cmp.Or(v.Target, escapeQuery(t.url.RequestURI())), IDHeader: t.idHeader, Body: t.Body,
	}
	if v.Body != nil {
		m.Body = v.Body
	}
	if v.Header == nil {
		v.Header = t.Header
	}
	if !httpguts.ValidHeaderFieldName(m.Method) || m.Method == http.MethodConnect {
		return nil, fmt.Errorf("%q is not a method that can be sent", m.Method)
	}
	if m.Target[0] != '/' || m.Target != escapeQuery(m.Target) {
		return nil, errors.New("the path must begin with / and have its spaces and control characters escaped")
	}
	if !t.route.Tunnel { // a forward proxy needs the whole URL
		m.Target = t.url.Scheme + "://" + t.url.Host + m.Target
	}
	if err := t.addFields(m, v.Header); err != nil {
		return nil, err
	}
	m.Prepare()
	return m, nil
}

// escapeQuery escapes what url.Parse lets stand in a query but a request line
// cannot hold.
func escapeQuery(target string) string {
	var out bytes.Buffer
	for _, c := range []byte(target) {
		if c <= ' ' || c >= 0x7f {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func (t *target) addFields(m *wire.Request, header http.Header) error {
	names := slices.Sorted(maps.Keys(header))
	for _, field := range t.defaults {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, field.Name) }) {
			m.Fields = append(m.Fields, field)
		}
	}
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%q is not a header name", name)
		}
		for _, value := range header[name] {
			if err := addField(m, name, strings.Trim(value, " \t")); err != nil {
				return fmt.Errorf("header %s: %w", name, err)
			}
		}
	}
	if !httpguts.ValidHostHeader(m.Host) || m.Host == "" {
		return fmt.Errorf("%q is not a host", m.Host)
	}
	return nil
}

func addField(m *wire.Request, name, value string) error {
	is := func(want string) bool { return strings.EqualFold(name, want) }
	switch {
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("its value holds a line break or another control character")
	case is("Host"):
		m.Host = value
	case is("Transfer-Encoding"):
		return errors.New("it cannot be set: bodies are sent with their Content-Length")
	case is("Content-Length"):
		if value != strconv.Itoa(len(m.Body)) {
			return fmt.Errorf("it does not match the body's %d bytes; leave it out", len(m.Body))
		}
	case is(m.IDHeader): // every request gets its own
	default:
		m.Close = m.Close || is("Connection") && httpguts.HeaderValuesContainsToken([]string{value}, "close")
		m.Fields = append(m.Fields, wire.Field{Name: name, Value: value})
	}
	return nil
}
