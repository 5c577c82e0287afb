package users

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

// cookieURL is the URL by which a request's cookies are kept: the one that the
// server sees.
func cookieURL(request source.Request) *url.URL {
	u := request.URL()
	for name, values := range request.Header {
		if strings.EqualFold(name, "Host") && len(values) > 0 {
			u.Host = values[0]
		}
	}
	return u
}

// Cookies returns the session's cookies for a request, each as "name=value".
func (s *Session) Cookies(request source.Request) []string {
	var pairs []string
	for _, cookie := range s.jar.Cookies(cookieURL(request)) {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return pairs
}

// AddCookies puts "name=value" pairs in a request's Cookie header. They replace
// those of the same name that it has.
func AddCookies(request *source.Request, pairs []string) {
	if len(pairs) == 0 {
		return
	}
	header := make(http.Header, len(request.Header)+1)
	all := slices.Clone(pairs)
	for name, values := range request.Header {
		if !strings.EqualFold(name, "Cookie") {
			header[name] = values
			continue
		}
		for given := range strings.SplitSeq(strings.Join(values, ";"), ";") {
			given = strings.TrimSpace(given)
			cookieName, _, _ := strings.Cut(given, "=")
			replacesIt := func(pair string) bool { return strings.HasPrefix(pair, cookieName+"=") }
			if given != "" && !slices.ContainsFunc(pairs, replacesIt) {
				all = append(all, given)
			}
		}
	}
	header.Set("Cookie", strings.Join(all, "; "))
	request.Header = header
}

// KeepCookies is the Hook that stores the cookies that a response sets, and adds them to its Secrets.
func KeepCookies(x *Exchange) {
	s, resp := x.Session, x.Response
	lines := resp.Header.Values("Set-Cookie")
	if len(lines) == 0 {
		return
	}
	clock := clockOf(resp)
	var cookies []*http.Cookie
	for _, line := range lines {
		cookie := parseSetCookie(line)
		resp.AddSecret(cookie.Name, strings.Trim(cookie.Value, `"`))
		if cookie.Name == "" || !httpguts.ValidHeaderFieldValue(line) {
			continue
		}
		cookies = append(cookies, cookie)
		if !cookie.Expires.IsZero() {
			cookie.Expires = clock.local(cookie.Expires)
		}
		s.noteExpiry("cookie "+cookie.Name, clock.sent, cookieExpiry(cookie, clock))
	}
	s.jar.SetCookies(cookieURL(x.Request), cookies)
}

// parseSetCookie takes any name and value as they are, as browsers do. net/http would drop sid={"u":"x"} or app:sess=x.
func parseSetCookie(line string) *http.Cookie {
	pair, attributes, _ := strings.Cut(line, ";")
	cookie, _ := http.ParseSetCookie("name=;" + attributes) // only a name or a value can be refused
	name, value, named := strings.Cut(pair, "=")
	if !named {
		name, value = "", pair
	}
	cookie.Name, cookie.Value = strings.TrimSpace(name), strings.TrimSpace(value)
	return cookie
}

// cookieExpiry returns when a cookie, or the token in it, stops working. It is
// zero if that is not known.
func cookieExpiry(cookie *http.Cookie, clock serverClock) time.Time {
	end := cookie.Expires
	if cookie.MaxAge != 0 {
		end = clock.sent.Add(time.Duration(min(cookie.MaxAge, maxLifetimeSeconds)) * time.Second)
	}
	return earliest(end, tokenExpiry(cookie.Value, clock))
}
