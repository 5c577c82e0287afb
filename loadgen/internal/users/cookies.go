package users

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

// cookieURL is the URL by which a request's cookies are kept: the one that the
// server sees.
func cookieURL(request source.Request) *url.URL {
	u, err := url.Parse(request.URL)
	if err != nil {
		return &url.URL{} // such a request is never sent
	}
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
		// Cookie.String would add quotes that a browser does not.
		value := cookie.Value
		if cookie.Quoted {
			value = `"` + value + `"`
		}
		pairs = append(pairs, cookie.Name+"="+value)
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

// KeepCookies stores the cookies that a response sets, and adds them to its Secrets.
func (s *Session) KeepCookies(request source.Request, resp *source.Response) {
	cookies := (&http.Response{Header: resp.Header}).Cookies()
	if len(cookies) == 0 {
		return
	}
	clock := clockOf(resp)
	for _, cookie := range cookies {
		resp.Secrets = append(resp.Secrets, cookie.Value)
		if !cookie.Expires.IsZero() {
			cookie.Expires = clock.local(cookie.Expires)
		}
		s.noteExpiry("cookie "+cookie.Name, clock.sent, cookieExpiry(cookie, clock))
	}
	s.jar.SetCookies(cookieURL(request), cookies)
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
