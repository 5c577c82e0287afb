package loadgen

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/wire"
)

const (
	// Blanking anything shorter would mangle text and protect nothing.
	minSecret = 4
	blank     = "***"
)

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
		secrets.addFields(t.fixed.Fields)
	}
	// The expected version is shown anyway, and blanked it could never match.
	maps.DeleteFunc(secrets, func(secret string, _ struct{}) bool { return strings.Contains(w.Criteria.ExpectVersion, secret) })
	var pairs []string
	for _, secret := range secrets.longestFirst() {
		pairs = append(pairs, secret, blank)
	}
	return strings.NewReplacer(pairs...)
}

// redact blanks the credentials that only this request had, such as a token from
// a data file, which the run's redactor cannot know.
func (x *exchange) redact(texts ...*string) {
	if x.target.Vary == nil {
		return
	}
	secrets := secretSet{}
	secrets.addFields(x.request.Fields)
	if _, query, ok := strings.Cut(x.request.Target, "?"); ok {
		secrets.addURL(&url.URL{RawQuery: query})
	}
	for _, secret := range secrets.longestFirst() {
		for _, text := range texts {
			*text = strings.ReplaceAll(*text, secret, blank)
		}
	}
}

type secretSet map[string]struct{}

// longestFirst keeps a secret that is part of another from hiding that one.
func (s secretSet) longestFirst() []string {
	return slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func (s secretSet) addFields(fields []wire.Field) {
	for _, field := range fields {
		if looksSecret(field.Name) {
			s.addHeader(field.Value)
		}
	}
}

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
