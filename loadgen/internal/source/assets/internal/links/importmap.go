package links

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// ImportMap resolves module specifiers, as in the HTML standard. Its zero value maps nothing.
type ImportMap struct {
	scopes    map[string]map[string]string // the top level is the scope ""
	integrity map[string]string
}

// add takes in a map, and returns the modules that it names. Of two rules for a specifier, the first holds.
func (m *ImportMap) add(text []byte, base *url.URL) (named []Link) {
	var written struct {
		Imports, Integrity map[string]string
		Scopes             map[string]map[string]string
	}
	_ = json.Unmarshal(text, &written) // browsers too ignore a bad map, or a bad entry
	if m.scopes == nil {
		m.scopes, m.integrity = map[string]map[string]string{}, map[string]string{}
	}
	for address, digest := range written.Integrity {
		m.integrity[normalize(address, base)] = digest
	}
	addScope := func(scope string, rules map[string]string) {
		if m.scopes[scope] == nil {
			m.scopes[scope] = map[string]string{}
		}
		for _, specifier := range slices.Sorted(maps.Keys(rules)) {
			key, address := normalize(specifier, base), normalize(rules[specifier], base)
			if _, taken := m.scopes[scope][key]; !taken {
				m.scopes[scope][key] = address
			}
			if u := asURL(address, base); u != nil && !strings.HasSuffix(address, "/") {
				link := m.module(u)
				link.URL = address
				named = append(named, link)
			}
		}
	}
	addScope("", written.Imports)
	for _, scope := range slices.Sorted(maps.Keys(written.Scopes)) {
		if u := Resolve(base, scope); u != nil {
			addScope(u.String(), written.Scopes[scope])
		}
	}
	return named
}

// asURL returns nil for a bare specifier, such as "react".
func asURL(specifier string, base *url.URL) *url.URL {
	for _, prefix := range []string{"/", "./", "../", "http:", "https:"} {
		if strings.HasPrefix(specifier, prefix) {
			return Resolve(base, specifier)
		}
	}
	return nil
}

func normalize(specifier string, base *url.URL) string {
	if u := asURL(specifier, base); u != nil {
		return u.String()
	}
	return specifier
}

// resolve returns what a script at a URL gets for a specifier, or nil.
func (m *ImportMap) resolve(specifier string, script *url.URL) *url.URL {
	specifier = normalize(specifier, script)
	for _, scope := range append(prefixes(script.String()), "") {
		rules := m.scopes[scope]
		if rules == nil {
			continue
		}
		for _, prefix := range prefixes(specifier) {
			if address, found := rules[prefix]; found {
				return asURL(address+specifier[len(prefix):], script)
			}
		}
	}
	return asURL(specifier, script)
}

// prefixes returns a text, and then each part of it that ends in a slash, the longest first.
func prefixes(text string) []string {
	all := []string{text}
	for i := len(text) - 2; i >= 0; i-- {
		if text[i] == '/' {
			all = append(all, text[:i+1])
		}
	}
	return all
}

func (m *ImportMap) module(u *url.URL) Link {
	return Link{Kind: Module, CORS: Anonymous, Integrity: m.integrity[u.String()]}
}
