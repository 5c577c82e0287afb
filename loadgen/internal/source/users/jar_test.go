package users

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

func TestTheJarEvictsTheOldestCookiesButNotTheLogins(t *testing.T) {
	for _, host := range []string{"www.shop.test", "127.0.0.1:8080", "[::1]:8080"} {
		for _, attributes := range []string{"", "; Path=/", "; Secure; Max-Age=60", "; Domain=.shop.test"} {
			if strings.Contains(attributes, "Domain") && !strings.Contains(host, "shop") {
				continue
			}
			j, u := newJar(), &url.URL{Scheme: "https", Host: host, Path: "/a/b"}
			set := func(line string) { j.SetCookies(u, []*http.Cookie{parseSetCookie(line)}) }
			set("sid=x")
			j.pin()
			for i := range 2 * maxCookies {
				set(fmt.Sprintf("c%d=x%s", i, attributes))
			}
			set("large=" + strings.Repeat("x", maxCookieBytes))
			var names []string
			for _, cookie := range j.Cookies(u) {
				names = append(names, cookie.Name)
			}
			if len(names) != maxCookies || !slices.Contains(names, "sid") || slices.Contains(names, "large") ||
				!slices.Contains(names, fmt.Sprint("c", 2*maxCookies-1)) {
				t.Errorf("%s%s: %d cookies: %v", host, attributes, len(names), names)
			}
		}
	}
}

func TestCookiesThatBrowsersKeepAreSentBack(t *testing.T) {
	lines := []string{`a={"u":"x"}`, `b="a\054b"`, "app:sess=x", "auth[token]=x", "c=é"}
	s, request := newSession(nil), source.Get(&url.URL{Scheme: "http", Host: "shop.test"})
	setCookie(s, request, http.Header{"Set-Cookie": lines})
	if got := s.Cookies(request); !slices.Equal(got, lines) {
		t.Errorf("got %q", got)
	}
}
