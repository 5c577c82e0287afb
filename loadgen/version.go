package loadgen

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/poll"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

// newVersionPolls returns the source that polls the Config's VersionURL, if it has one.
func (w *workload) newVersionPolls(loggedIn *users.Pool) (*source.Source, error) {
	if w.VersionURL == "" {
		return nil, nil
	}
	model := w.firstRequest()
	origin, _ := url.Parse(model.URL)
	target, err := w.resolveVersionURL(origin)
	if err != nil {
		return nil, fmt.Errorf("the version URL: %w", err)
	}
	w.secrets.AddURL(target)
	sameHost := origin != nil && strings.EqualFold(origin.Hostname(), target.Hostname())
	if !sameHost {
		loggedIn = nil // a user's cookies and tokens stay with their host
	}
	buildModel := model.builder()
	header := func(turn users.Turn) http.Header {
		request, _ := buildModel(turn) // only its path can be in error, and a poll has its own
		kept := maps.Clone(request.Header)
		maps.DeleteFunc(kept, func(name string, _ []string) bool {
			return concernsOneResource(name) || !sameHost && !w.mayLeaveHost(name, model.Header[name])
		})
		return kept
	}
	poller := &poll.Poller{Shard: w.Shard}
	poller.Request = func(nth int64, withCookies bool) source.Request {
		session := loggedIn.Nth(int(nth))
		turn := users.Turn{Seq: nth, Nth: nth, ID: uuid.NewString(), User: session.User()}
		var withoutCookies http.Header
		request, _ := session.Build(func(turn users.Turn) (source.Request, error) {
			withoutCookies = header(turn)
			return source.Request{URL: target.String(), ID: turn.ID, Header: withoutCookies}, nil
		}, turn, nil)
		if !withCookies {
			request.Header = withoutCookies
		}
		return request
	}
	shown := target.Scheme + "://" + target.Host + target.EscapedPath()
	return &source.Source{Beside: poller.Run, Describe: func(load *history.Load) { load.VersionURL = shown }}, nil
}

// firstRequest returns the request whose origin and headers the polls take.
func (c *Config) firstRequest() Request {
	switch {
	case len(c.Requests) > 0 && len(c.Requests[0].Steps) > 0:
		return c.Requests[0].Steps[0].Request
	case len(c.Requests) > 0:
		return c.Requests[0]
	case len(c.Streams) > 0:
		stream := c.Streams[0]
		if rest, isWebSocket := strings.CutPrefix(stream.URL, "ws"); isWebSocket {
			stream.URL = "http" + rest
		}
		return Request{URL: stream.URL, Header: stream.Header, Vary: stream.Vary}
	default:
		return Request{}
	}
}

func (w *workload) resolveVersionURL(origin *url.URL) (*url.URL, error) {
	raw := w.VersionURL
	if strings.HasPrefix(raw, "/") {
		if origin == nil || origin.Host == "" {
			return nil, errors.New("it is a path, but there is no request to take the host from")
		}
		raw = (&url.URL{Scheme: origin.Scheme, User: origin.User, Host: origin.Host}).String() + raw
	} else if !strings.Contains(raw, "://") {
		return nil, errors.New("it must be a whole URL, or a path that begins with /")
	}
	if u, err := url.Parse(raw); err == nil && w.encoderFor(raw) != nil {
		return u, nil
	}
	return parseURL(raw)
}

// concernsOneResource reports whether a header describes a request's body, or
// asks for a part or a form of one resource. It would spoil a poll.
func concernsOneResource(name string) bool {
	name = http.CanonicalHeaderKey(name)
	return strings.HasPrefix(name, "Content-") || strings.HasPrefix(name, "If-") || name == "Range" || name == "Expect"
}

// mayLeaveHost reports whether a header of the first request may go to another
// host: it must be the whole run's, and not that request's alone.
func (c *Config) mayLeaveHost(name string, values []string) bool {
	lacksIt := func(r Request) bool { return len(r.Steps) == 0 && !slices.Equal(r.Header[name], values) }
	return !strings.EqualFold(name, "Host") && !slices.ContainsFunc(c.Requests, lacksIt)
}
