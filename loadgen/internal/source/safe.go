package source

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/idna"

	"github.com/loadcheck/loadcheck/internal/graphql"
)

// Frameworks take the method from these headers, if a request has one.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// OnlyReads reports whether the request is a GET, a HEAD or a GraphQL query.
func (r Request) OnlyReads() bool {
	if scheme := r.Origin.Scheme; scheme != "http" && scheme != "https" {
		return false
	}
	for _, name := range methodOverrides {
		if method := r.Header.Get(name); method != "" && !strings.EqualFold(method, http.MethodGet) {
			return false
		}
	}
	if r.Method != "" && r.Method != http.MethodGet && r.Method != http.MethodHead {
		return graphql.KindOf(r.Method, r.Target, r.Header.Get("Content-Type"), r.Body) == graphql.Query
	}
	// GraphQL forbids a mutation in a GET, but not every server does.
	hasDocument := strings.Contains(r.Target, "?query=") || strings.Contains(r.Target, "&query=")
	return !hasDocument || graphql.KindOf(http.MethodPost, r.Target, "", nil) != graphql.MayWrite
}

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && (a.Host == b.Host || portOf(a) == portOf(b) && hostOf(a) == hostOf(b))
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

func hostOf(u *url.URL) string {
	host, _ := idna.ToASCII(strings.ToLower(u.Hostname())) // it converts what it can
	return host
}
