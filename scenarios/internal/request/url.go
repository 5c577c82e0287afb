package request

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// ParseURL reads an http or https URL.
func ParseURL(text string) (*url.URL, error) { return parseURL(text, "http", "https") }

// ParseTarget reads a URL of any kind that a run can talk to.
func ParseTarget(text string) (*url.URL, error) {
	return parseURL(text, "http", "https", "ws", "wss", "grpc", "grpcs")
}

// IsWebSocket reports whether there is a URL, and it is a WebSocket's.
func IsWebSocket(u *url.URL) bool { return u != nil && strings.HasPrefix(u.Scheme, "ws") }

// parseURL quotes nothing that may be a credential, as url.Parse's errors would.
func parseURL(text string, schemes ...string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("the URL is empty: is a variable unset?")
	}
	if !HasScheme(text) {
		if strings.HasPrefix(text, "/") {
			return nil, errors.New("the URL is only a path: is the variable for its host unset?")
		}
		return nil, errors.New("the URL has no scheme: put http:// or https:// before it")
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("the URL is not valid: check its host and port, " +
			"and percent-encode any special character in a password or path")
	case !slices.Contains(schemes, u.Scheme):
		return nil, fmt.Errorf("the URL's scheme is %s: it must be one of %s", u.Scheme, strings.Join(schemes, ", "))
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host: is a variable unset?")
	case u.Port() != "" && !IsPort(u.Port()):
		return nil, errors.New("the URL's port is not between 1 and 65535")
	}
	u.Fragment, u.RawFragment = "", ""
	u.RawQuery = escapeUnsafe(u.RawQuery)
	return u, nil
}

// HasScheme reports whether text begins as a whole URL does.
func HasScheme(text string) bool {
	scheme, _, ok := strings.Cut(text, "://")
	return ok && !strings.ContainsAny(scheme, "/?@:")
}

// IsPort reports whether text is a port number.
func IsPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// escapeUnsafe percent-encodes what cannot stand in a request line, and leaves
// the rest as the user wrote it.
func escapeUnsafe(text string) string {
	return template.PercentEncode(text, func(c byte) bool {
		return c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>\\^`{|}", c) >= 0
	})
}

// Origin returns a URL up to its path.
func Origin(u *url.URL) *url.URL {
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}
}

// joinTarget puts a path and query under those of base.
func joinTarget(base *url.URL, target string) string {
	path, query, _ := strings.Cut(target, "?")
	joined := base.EscapedPath()
	if path != "" || joined == "" {
		joined = strings.TrimSuffix(joined, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	if base.RawQuery != "" && query != "" {
		query = "&" + query
	}
	if query = base.RawQuery + query; query != "" {
		joined += "?" + query
	}
	return joined
}

// linkTarget returns the path and query of a link, such as a Location header
// holds. The link's own host is dropped. It is not ok for text that is no link.
func linkTarget(link string) (target string, ok bool) {
	u, err := url.Parse(link)
	if err != nil || u.Host == "" && !strings.HasPrefix(link, "/") {
		return "", false
	}
	return escapeUnsafe(u.RequestURI()), true
}

// CookieURL returns the http or https URL by which cookies are chosen for r. Any
// {{value}} in its path is left as it was written.
func (r Request) CookieURL() *url.URL {
	u := &url.URL{Scheme: "http", Host: r.host()}
	if slices.Contains([]string{"https", "wss", "grpcs"}, r.Base.Scheme) {
		u.Scheme = "https"
	}
	u.Path, _, _ = strings.Cut(joinTarget(r.Base, r.Path.Value), "?")
	return u
}
