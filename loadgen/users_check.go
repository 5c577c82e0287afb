package loadgen

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	maxUsers   = 10_000
	maxSteps   = 50
	maxPause   = time.Hour // before a step, or for a write to appear
	minRelogin = 250 * time.Millisecond
)

// count returns how many users the shards have together.
func (u *Users) count(shard history.Shard) (int, error) {
	shards := max(shard.Count, 1)
	switch {
	case u.Count < 0 || u.Count > maxUsers:
		return 0, fmt.Errorf("the number of users must be between 1 and %s, not %d", human.Count(maxUsers), u.Count)
	case u.Relogin != 0 && len(u.Login) == 0:
		return 0, errors.New("relogin needs a login")
	case u.Relogin != 0 && (u.Relogin < minRelogin || u.Relogin > maxDuration):
		return 0, fmt.Errorf("relogin must be between %v and a year, not %v", minRelogin, u.Relogin)
	case u.Count == 0 && len(u.Login) > 0:
		return shards, nil
	case u.Count > 0 && u.Count < shards:
		return 0, fmt.Errorf("%d shards cannot share %s: each needs one", shards, human.Plural(u.Count, "user"))
	default:
		return u.Count, nil
	}
}

// check is for the step at a position in its journey or login.
func (s *Step) check(position int) error {
	switch {
	case len(s.Steps) > 0:
		return errors.New("a step cannot have steps of its own")
	case s.After < 0 || s.After > maxPause:
		return fmt.Errorf("after must be between zero and %v", maxPause)
	case s.After > 0 && position == 0:
		return errors.New("the first step cannot have after, since no step comes before it")
	}
	for i, c := range s.Capture {
		places := 0
		for _, isSet := range []bool{c.JSON != "", c.Header != "", c.Regex != nil} {
			if isSet {
				places++
			}
		}
		switch {
		case c.Name == "":
			return errors.New("a capture needs a name")
		case places != 1:
			return fmt.Errorf("capture %s needs exactly one of json, header and regex", c.Name)
		case c.Header != "" && !httpguts.ValidHeaderFieldName(c.Header):
			return fmt.Errorf("capture %s: %q is not a header name", c.Name, c.Header)
		case slices.ContainsFunc(s.Capture[:i], func(other Capture) bool { return other.Name == c.Name }):
			return fmt.Errorf("%s is captured twice", c.Name)
		}
	}
	return nil
}

// checkRequest refuses a request that cannot be sent.
func (w *workload) checkRequest(r *Request) error {
	if w.encoderFor(r.URL) != nil {
		return nil
	}
	_, err := w.prepare(r.forSource(), scheduled)
	return err
}

// builder returns what makes the request for each turn.
func (r *Request) builder() users.Builder {
	var origin string
	if u, err := url.Parse(r.URL); err == nil {
		origin = (&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}).String()
	}
	return func(turn users.Turn) (source.Request, error) {
		request := r.forSource()
		if r.Vary == nil {
			return request, nil
		}
		v := r.Vary(Turn{Seq: turn.Seq, Nth: turn.Nth, ID: turn.ID, User: turn.User, Captured: turn.Captured})
		if v.Header != nil {
			request.Header = v.Header
		}
		if v.Body != nil {
			request.Body = v.Body
		}
		if v.Target == "" {
			return request, nil
		}
		if v.Target[0] != '/' { // it would become part of the host
			return request, errors.New("the path must begin with /")
		}
		request.URL = origin + v.Target
		return request, nil
	}
}

// parseOrigins reads the origins that assets may come from.
func parseOrigins(written []string) ([]string, error) {
	var origins []string
	for _, text := range written {
		u, err := parseURL(text)
		if err != nil || u.User != nil || strings.Trim(u.RequestURI(), "/") != "" {
			return nil, errors.New("an origin for assets is only a scheme and a host, such as https://cdn.example.com")
		}
		origins = append(origins, assets.Origin(u))
	}
	return origins, nil
}
