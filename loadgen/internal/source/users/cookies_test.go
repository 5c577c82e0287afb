package users

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

func setCookie(s *Session, request source.Request, header http.Header) {
	KeepCookies(&Exchange{Journey: &Journey{Session: s}, Request: request, Response: &source.Response{Header: header}})
}

func loggingIn() *Session {
	s := newSession(nil)
	s.loggingIn = true
	s.lifetimes = map[string]lifetime{}
	return s
}

func TestCookiesFollowTheHostHeaderAndReplaceGivenOnes(t *testing.T) {
	given := http.Header{"host": {"shop.test"}, "cookie": {"sid=old; theme=dark"}}
	request := source.Get(&url.URL{Scheme: "http", Host: "127.0.0.1"})
	request.Header = given
	s := newSession(nil)
	setCookie(s, request, http.Header{"Set-Cookie": {"sid=a,b; Domain=shop.test", `q="x"`, "other=1; Path=/other"}})
	AddCookies(&request, s.Cookies(request))
	if got := request.Header.Get("Cookie"); got != `sid=a,b; q="x"; theme=dark` || len(request.Header) != 2 {
		t.Errorf("got %v", request.Header)
	}
	if fmt.Sprint(given) != "map[cookie:[sid=old; theme=dark] host:[shop.test]]" {
		t.Errorf("the shared header became %v", given)
	}
}

func TestExpiryIsReadOnTheServersClock(t *testing.T) {
	const lifetime = 10 * time.Minute
	for _, ahead := range []time.Duration{0, time.Hour, -time.Hour} {
		serverNow := time.Now().Add(ahead).UTC()
		end := serverNow.Add(lifetime)
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, end.Unix()))
		for _, cookie := range []string{
			"sid=x; Max-Age=600",
			"sid=x; Expires=" + end.Format(http.TimeFormat),
			"sid=eyJhbGciOiJub25lIn0." + claims + ".; Max-Age=86400",
		} {
			s := loggingIn()
			request := source.Get(&url.URL{Scheme: "http", Host: "shop.test"})
			setCookie(s, request, http.Header{"Date": {serverNow.Format(http.TimeFormat)}, "Set-Cookie": {cookie}})
			left := time.Until(s.expiresAt(1))
			if left > lifetime || left < lifetime-time.Minute || len(s.Cookies(request)) != 1 {
				t.Errorf("%s from a server %v ahead has %v left", cookie, ahead, left)
			}
		}
	}
}

func TestOnlyTheLoginsCookiesSayWhenASessionExpires(t *testing.T) {
	s := loggingIn()
	request := source.Get(&url.URL{Scheme: "http", Host: "shop.test"})
	setCookie(s, request, http.Header{"Set-Cookie": {"sid=x; Max-Age=600", "flash=x; Max-Age=5"}})
	s.loggingIn = false
	setCookie(s, request, http.Header{"Set-Cookie": {"sid=x; Max-Age=7200", "flash=; Max-Age=0", "later=x; Max-Age=5"}})
	if left := time.Until(s.expiresAt(1)); left < time.Hour {
		t.Errorf("the session has %v left, want the two hours to which it was extended", left)
	}
}
