package loadgen

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
)

// Blanking anything shorter would mangle text and protect nothing.
const minSecret = 4

// looksSecret reports whether a header or a query parameter, by its name,
// carries a credential.
func looksSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "cookie", "key", "token", "secret", "pass", "session", "sig", "credential", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

// redactor returns what blanks the run's credentials in text that others wrote:
// a server may echo them, and a deploy script may print them.
func (w *workload) redactor() *strings.Replacer {
	secrets := secretSet{}
	secrets.add(w.Secrets...)
	if w.Network.Proxy != nil {
		secrets.addURL(w.Network.Proxy)
	}
	for _, t := range w.targets {
		secrets.addURL(t.url)
		for _, field := range t.fixed.Fields {
			if looksSecret(field.Name) {
				secrets.addHeader(field.Value)
			}
		}
	}
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(maps.Keys(secrets), longestFirst) {
		// The expected version is shown anyway, and blanked it could never match.
		if !strings.Contains(w.Criteria.ExpectVersion, secret) {
			pairs = append(pairs, secret, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

type secretSet map[string]struct{}

func (s secretSet) add(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			s[secret], s[url.QueryEscape(secret)], s[url.PathEscape(secret)] = struct{}{}, struct{}{}, struct{}{}
		}
	}
}

// addHeader adds a value, and alone the token of "Bearer TOKEN" and the values
// of "a=1; b=2".
func (s secretSet) addHeader(value string) {
	s.add(value)
	for part := range strings.SplitSeq(value, ";") {
		part = strings.TrimSpace(part)
		if i := strings.IndexAny(part, " ="); i >= 0 {
			s.add(part[i+1:])
		}
	}
}

func (s secretSet) addURL(u *url.URL) {
	if u.User != nil {
		password, _ := u.User.Password()
		s.add(cmp.Or(password, u.User.Username()))
		s.addHeader(dial.BasicAuth(u.User))
	}
	for name, values := range u.Query() {
		if looksSecret(name) {
			s.add(values...)
		}
	}
}
