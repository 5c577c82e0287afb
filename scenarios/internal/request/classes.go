package request

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const (
	maxRouteClasses = 20
	maxHostClasses  = 100 // as many as a run can have
)

// A segment of a path that names one thing of many: a number, a UUID, a token.
var identifier = regexp.MustCompile(`^\d+$|\d.*\d|^.{24,}$`)

// Classify names each request's class as finely as the limit on classes allows:
// by its route, by its first segments, by its method, or not at all. Where hosts
// share a route, the class has the host too, so that one which is down is named.
func Classify(requests []Request) {
	var namings []naming
	for _, depth := range []int{math.MaxInt, 2, 1, 0} {
		namings = append(namings, byRoute(depth))
	}
	if hostsShareARoute(requests) {
		namings = slices.Concat(withHosts(namings), []naming{{Request.host, maxHostClasses}}, namings)
	}
	for _, n := range namings {
		if len(requests) > 1 && n.apply(requests) {
			return
		}
	}
	for i := range requests {
		requests[i].Name = ""
	}
}

// naming is one way to name classes, and how many it may make.
type naming struct {
	name  func(Request) string
	limit int
}

// apply reports whether the names were within the limit.
func (n naming) apply(requests []Request) bool {
	classes := map[string]bool{}
	for i, r := range requests {
		requests[i].Name = n.name(r)
		classes[requests[i].Name] = true
		if len(classes) > n.limit {
			return false
		}
	}
	return true
}

func byRoute(depth int) naming {
	name := func(r Request) string { return safetext.Clip(r.Method+" "+Route(r.Path.Value, depth), 60) }
	return naming{name, maxRouteClasses}
}

func withHosts(namings []naming) []naming {
	var hosted []naming
	for _, n := range namings {
		name := func(r Request) string { return r.WithHost(n.name(r)) }
		hosted = append(hosted, naming{name, n.limit})
	}
	return hosted
}

func hostsShareARoute(requests []Request) bool {
	if !slices.ContainsFunc(requests, func(r Request) bool { return r.host() != requests[0].host() }) {
		return false
	}
	hosts := map[string]string{} // by route
	for _, r := range requests {
		route := r.Method + " " + Route(r.Path.Value, math.MaxInt)
		if host, seen := hosts[route]; seen && host != r.host() {
			return true
		}
		hosts[route] = r.host()
	}
	return false
}

// WithHost puts the request's host into a name like "GET /path".
func (r Request) WithHost(name string) string { return strings.Replace(name, " ", " "+r.host(), 1) }

// host returns the Host header as it was written, or else the URL's host.
func (r Request) host() string {
	if values, _ := r.Header.Get("Host"); len(values) > 0 {
		return safetext.Clip(values[0].Value, 100)
	}
	if r.Base == nil {
		return ""
	}
	return r.Base.Host
}

// Route returns a path with "*" for identifiers, and for all below a depth.
func Route(target string, depth int) string {
	path, _, _ := strings.Cut(target, "?")
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	if len(segments) > depth {
		segments = append(segments[:depth], "*")
	}
	for i, segment := range segments {
		if identifier.MatchString(segment) {
			segments[i] = "*"
		}
	}
	return "/" + strings.Join(segments, "/")
}
