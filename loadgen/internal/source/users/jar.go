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
)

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
