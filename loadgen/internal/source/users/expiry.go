package users

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

// maxLifetimeSeconds is longer than any run, and fits in a time.Duration.
const maxLifetimeSeconds = 1 << 30

// lifetime is how long a cookie or a token was said to last.
type lifetime struct{ from, until time.Time }

// after returns the time at which a share of the lifetime has passed.
func (l lifetime) after(share float64) time.Time {
	return l.from.Add(time.Duration(share * float64(l.until.Sub(l.from))))
}

// serverClock turns the times that a response names into times on our clock.
type serverClock struct {
	sent  time.Time     // when the request was sent
	ahead time.Duration // how far the server's clock is ahead of ours
}

func clockOf(resp *source.Response) serverClock {
	now := time.Now()
	clock := serverClock{sent: now.Add(resp.Lag - resp.Latency)}
	// Date is in whole seconds and may be a little stale, so a small difference
	// says nothing.
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err == nil && (date.After(now) || clock.sent.Sub(date) > 2*time.Second) {
		clock.ahead = date.Add(time.Second).Sub(now)
	}
	return clock
}

func (c serverClock) local(t time.Time) time.Time { return t.Add(-c.ahead) }

// jwtClaims finds the middle part of a JSON Web Token, whose first part is the
// base64 of a JSON object.
var jwtClaims = regexp.MustCompile(`ey[\w-]+\.([\w-]+)\.`)

// tokenExpiry returns the "exp" of a JSON Web Token in the text, or zero.
func tokenExpiry(text string, clock serverClock) time.Time {
	groups := jwtClaims.FindStringSubmatch(text)
	if groups == nil {
		return time.Time{}
	}
	var claims struct {
		Expires float64 `json:"exp"`
	}
	decoded, err := base64.RawURLEncoding.DecodeString(groups[1])
	if err != nil || json.Unmarshal(decoded, &claims) != nil || claims.Expires <= 0 {
		return time.Time{}
	}
	seconds := min(claims.Expires, float64(clock.sent.Unix())+maxLifetimeSeconds)
	return clock.local(time.UnixMilli(int64(seconds * 1000)))
}

// earliest returns the earlier of two times, of which a zero one is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// noteExpiry records until when a cookie or a token lasts. Only those that the
// login gave count, and a later response may extend or delete them.
func (s *Session) noteExpiry(name string, from, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, fromLogin := s.lifetimes[name]; !fromLogin && !s.loggingIn {
		return
	}
	if until.After(from) {
		s.lifetimes[name] = lifetime{from, until}
	} else {
		delete(s.lifetimes, name)
	}
}

// expiresAt returns when the first of the session's cookies and tokens has used
// up a share of its lifetime. It is zero if none has a lifetime.
func (s *Session) expiresAt(share float64) (at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lifetimes {
		at = earliest(at, l.after(share))
	}
	return at
}

func (s *Session) expired() bool {
	at := s.expiresAt(1)
	return !at.IsZero() && !time.Now().Before(at)
}
