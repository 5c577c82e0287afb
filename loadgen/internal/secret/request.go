package secret

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
)

// A header or a query parameter carries a credential if its name holds one of these.
var telltales = []string{"auth", "cookie", "key", "token", "secret", "pass", "session", "sig", "credential", "jwt"}

func looksSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(telltales, func(word string) bool { return strings.Contains(name, word) })
}

// OfRequest returns the credentials in a request's headers and query.
func OfRequest(request *wire.Request) *Set {
	s := &Set{}
	for _, field := range request.Fields {
		if looksSecret(field.Name) {
			s.addValue(field.Value)
		}
	}
	if _, query, ok := strings.Cut(request.Target, "?"); ok {
		s.AddURL(&url.URL{RawQuery: query})
	}
	return s
}

// LearnFrom learns the credentials in a request's headers and query.
func (s *Set) LearnFrom(request *wire.Request) {
	for secret := range OfRequest(request).fixed.secrets {
		s.Learn(secret)
	}
}

// AddHeader adds the credentials in a header.
func (s *Set) AddHeader(header http.Header) {
	for name, values := range header {
		if !looksSecret(name) {
			continue
		}
		for _, value := range values {
			s.addValue(strings.TrimSpace(value))
		}
	}
}

// addValue adds a value, and also the token of "Bearer TOKEN" and the values
// of "a=1; b=2" by themselves.
func (s *Set) addValue(value string) {
	s.Add(value)
	for part := range strings.SplitSeq(value, ";") {
		part = strings.TrimSpace(part)
		if i := strings.IndexAny(part, " ="); i >= 0 {
			s.Add(part[i+1:])
		}
	}
}

// AddURL adds the credentials in a URL's user and query.
func (s *Set) AddURL(u *url.URL) {
	if u.User != nil {
		password, _ := u.User.Password()
		s.Add(cmp.Or(password, u.User.Username()))
		s.addValue(wire.BasicAuth(u.User))
	}
	for name, values := range u.Query() {
		if looksSecret(name) {
			s.Add(values...)
		}
	}
}
