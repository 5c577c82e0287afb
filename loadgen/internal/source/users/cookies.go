package users

import (
	"cmp"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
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
		pairs = append(pairs, strings.TrimPrefix(cookie.Name+"="+cookie.Value, "=")) // one may have no name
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
	if x.Request.Chain == nil { // which keeps those of each hop
		x.Session.keepCookies(x.Request, x.Response)
	}
}

func (s *Session) keepCookies(request source.Request, resp *source.Response) {
	lines := resp.Header.Values("Set-Cookie")
	if len(lines) == 0 {
		return
	}
	clock := clockOf(resp)
	var cookies []*http.Cookie
	for _, line := range lines {
		cookie := parseSetCookie(line)
		resp.AddSecret(cookie.Name, strings.Trim(cookie.Value, `"`))
		if !httpguts.ValidHeaderFieldValue(line) || !browsersKeep(cookie) {
			continue
		}
		cookies = append(cookies, cookie)
		if !cookie.Expires.IsZero() {
			cookie.Expires = clock.local(cookie.Expires)
		}
		s.noteExpiry("cookie "+cookie.Name, clock.sent, cookieExpiry(cookie, clock))
	}
	s.jar.SetCookies(cookieURL(request), cookies)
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

// browsersKeep has the rules that RFC 6265bis, 5.7, and partitioned cookies add to those of the jar.
func browsersKeep(cookie *http.Cookie) bool {
	name := strings.ToLower(cmp.Or(cookie.Name, cookie.Value))
	switch {
	case name == "":
		return false
	case strings.HasPrefix(name, "__host-"):
		return cookie.Name != "" && cookie.Secure && cookie.Path == "/" && cookie.Domain == ""
	case strings.HasPrefix(name, "__secure-"):
		return cookie.Name != "" && cookie.Secure
	default:
		return cookie.Secure || cookie.SameSite != http.SameSiteNoneMode && !cookie.Partitioned
	}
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

// These are Chromium's and Firefox's limits for one site.
const (
	maxCookies     = 180
	maxCookieBytes = 4096 // of the name and the value together
)

// jar is a cookie jar of bounded size. It is safe for concurrent use.
type jar struct {
	*cookiejar.Jar

	mu     sync.Mutex
	stored []storedCookie // in the order in which they were last set
}

// cookieID is what makes one cookie replace another: RFC 6265, 5.3.
type cookieID struct{ name, domain, path string }

type storedCookie struct {
	cookieID
	host    string    // that set it
	expires time.Time // zero if it never does
	pinned  bool
}

func (c storedCookie) expired() bool { return !c.expires.IsZero() && !c.expires.After(time.Now()) }

func newJar() *jar {
	inner, _ := cookiejar.New(nil) // it cannot fail
	return &jar{Jar: inner}
}

// SetCookies stores cookies, and evicts others if there are then too many.
func (j *jar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, cookie := range cookies {
		if len(cookie.Name)+len(cookie.Value) > maxCookieBytes {
			continue
		}
		j.Jar.SetCookies(u, []*http.Cookie{cookie})
		stored := describeCookie(u, cookie)
		if i := slices.IndexFunc(j.stored, func(c storedCookie) bool { return c.cookieID == stored.cookieID }); i >= 0 {
			stored.pinned = j.stored[i].pinned
			j.stored = slices.Delete(j.stored, i, i+1)
		}
		j.stored = append(j.stored, stored)
		if len(j.stored) > maxCookies {
			j.evict()
		}
	}
}

func describeCookie(u *url.URL, cookie *http.Cookie) storedCookie {
	domain := strings.ToLower(cmp.Or(strings.TrimPrefix(cookie.Domain, "."), u.Hostname()))
	c := storedCookie{cookieID: cookieID{cookie.Name, domain, cookie.Path}, host: u.Host, expires: cookie.Expires}
	if !strings.HasPrefix(c.path, "/") {
		directory, _ := path.Split(u.Path)
		c.path = cmp.Or(strings.TrimSuffix(directory, "/"), "/")
	}
	if cookie.MaxAge != 0 {
		c.expires = time.Now().Add(time.Duration(min(cookie.MaxAge, maxLifetimeSeconds)) * time.Second)
	}
	return c
}

// evict removes a cookie that has expired, or else the oldest that is not pinned.
func (j *jar) evict() {
	i := slices.IndexFunc(j.stored, storedCookie.expired)
	if i < 0 {
		i = max(slices.IndexFunc(j.stored, func(c storedCookie) bool { return !c.pinned }), 0)
	}
	c := j.stored[i]
	j.stored = slices.Delete(j.stored, i, i+1)
	deletion := &http.Cookie{Name: c.name, Domain: c.domain, Path: c.path, MaxAge: -1}
	if from := (&url.URL{Host: c.host}); strings.EqualFold(from.Hostname(), c.domain) {
		deletion.Domain = ""
	}
	j.Jar.SetCookies(&url.URL{Scheme: "https", Host: c.host}, []*http.Cookie{deletion})
}

// pin keeps the present cookies from being evicted. Evicting a login's would look like a session that the server lost.
func (j *jar) pin() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range j.stored {
		j.stored[i].pinned = true
	}
}
