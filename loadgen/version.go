package loadgen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/poll"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
)

// addPolls adds the source that polls the Config's VersionURL, if it has one.
func (w *workload) addPolls() error {
	if w.VersionURL == "" {
		return nil
	}
	first := w.firstRequest()
	origin, _ := url.Parse(first.URL) // it has been compiled
	target, err := w.resolveVersionURL(origin)
	if err != nil {
		return fmt.Errorf("the version URL: %w", err)
	}
	w.secrets.AddURL(target)
	w.versionLabel = target.Scheme + "://" + target.Host + target.EscapedPath()
	request := source.Get(target)
	if rpc.IsURL(w.VersionURL) {
		w.grpc.Add(rpc.Call{Request: request})
	} else {
		request.FollowRedirects = first.FollowRedirects
	}
	sameHost := strings.EqualFold(origin.Hostname(), target.Hostname())
	model := source.Request{Header: first.Header, Vary: first.Vary}
	request.Vary = func(turn Turn) Variation {
		kept := maps.Clone(model.For(turn).Header)
		maps.DeleteFunc(kept, func(name string, _ []string) bool {
			return concernsOneResource(name) || !sameHost && !w.mayLeaveHost(name, first.Header[name])
		})
		return Variation{Header: kept}
	}
	period := time.Duration(1e6/w.sideRate()) * time.Microsecond
	poller := &poll.Poller{Shard: w.Shard, Request: request, Period: period}
	if sameHost { // a user's cookies and tokens stay with their host
		poller.Users = w.users
	}
	w.sources = append(w.sources, Source{Beside: func(ctx context.Context, s *Session) { poller.Run(ctx, s.engine) }})
	return nil
}

// firstRequest returns the request whose origin and headers the polls take.
func (c *Config) firstRequest() Request {
	switch {
	case len(c.Requests) > 0 && len(c.Requests[0].Steps) > 0:
		return c.Requests[0].Steps[0].Request
	case len(c.Requests) > 0:
		return c.Requests[0]
	case len(c.Streams) > 0:
		return c.Streams[0].opening()
	default:
		return Request{}
	}
}

func (w *workload) resolveVersionURL(origin *url.URL) (*url.URL, error) {
	raw := w.VersionURL
	if strings.HasPrefix(raw, "/") {
		if origin.Host == "" {
			return nil, errors.New("it is a path, but there is no request to take the host from")
		}
		raw = (&url.URL{Scheme: origin.Scheme, User: origin.User, Host: origin.Host}).String() + raw
	} else if !strings.Contains(raw, "://") {
		return nil, errors.New("it must be a whole URL, or a path that begins with /")
	}
	if u, err := url.Parse(raw); err == nil && rpc.IsURL(raw) {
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
