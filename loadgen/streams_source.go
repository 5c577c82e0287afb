package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/stream"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	defaultStreams   = 10
	maxStreams       = 100_000 // of all URLs together
	maxStreamTargets = 100
)

// newStreams returns the source that holds the run's streams, or nil if it has none.
func (w *workload) newStreams(client *rpc.Client, pool *users.Pool) (*source.Source, error) {
	if len(w.Streams) == 0 {
		return nil, nil
	}
	if len(w.Streams) > maxStreamTargets {
		return nil, fmt.Errorf("a run holds streams to at most %d URLs", maxStreamTargets)
	}
	var targets []stream.Target
	var described []history.StreamTarget
	total := 0
	for i := range w.Streams {
		s := &w.Streams[i]
		count := cmp.Or(s.Count, defaultStreams)
		if count < 0 || count > maxStreams-total {
			return nil, fmt.Errorf("the number of streams must be between 1 and %s in all", human.Count(maxStreams))
		}
		total += count
		target, err := w.newStreamTarget(s, client, pool)
		if err != nil {
			return nil, fmt.Errorf("stream %d: %w", i+1, err)
		}
		if count < w.Shard.Count {
			return nil, fmt.Errorf("%d shards cannot share %s: each needs at least one",
				w.Shard.Count, human.Plural(count, "stream"))
		}
		for number := w.Shard.Index; number < count; number += max(w.Shard.Count, 1) {
			target.Numbers = append(target.Numbers, number)
		}
		targets = append(targets, target)
		described = append(described, history.StreamTarget{URL: w.streamLabel(s), Count: count, Seq: s.Seq})
	}
	holder := stream.NewHolder(targets, w.Rules, w.Timeout)
	return &source.Source{
		Before: holder.Before, Beside: holder.Beside, After: holder.After, Close: holder.Close,
		Target:   described[0].URL,
		Describe: func(load *history.Load) { load.Streams = described },
	}, nil
}

// streamLabel is for a Stream whose URL parses. A scenario's variable is redacted
// like a credential, and a WebSocket's host may come from one that says http.
func (w *workload) streamLabel(s *Stream) string {
	u, _ := url.Parse(s.URL)
	host := u.Host
	if origin := strings.Replace(u.Scheme, "ws", "http", 1) + "://" + host; w.secrets.Scrub(origin) != origin {
		host = secret.Mask
	}
	return w.secrets.Scrub(u.Scheme + "://" + host + u.EscapedPath())
}

// protocol returns how the stream is spoken, and the request that opens it.
func (s *Stream) protocol(client *rpc.Client) (stream.Protocol, *Request, error) {
	request := &Request{URL: s.URL, Header: s.Header, Body: s.Body, Vary: s.Vary}
	scheme, rest, _ := strings.Cut(s.URL, "://")
	isSocket := scheme == "ws" || scheme == "wss"
	isEvents := scheme == "http" || scheme == "https"
	switch {
	case !isSocket && !isEvents && !rpc.IsURL(s.URL):
		return nil, nil, errors.New("its URL must begin with ws://, wss://, http://, https://, grpc:// or grpcs://")
	case len(s.Send) > 0 && !isSocket:
		return nil, nil, errors.New("only a WebSocket can be sent messages")
	case len(s.Body) > 0 && !rpc.IsURL(s.URL):
		return nil, nil, errors.New("only a gRPC stream has a body")
	case s.Seq == stream.EventID && !isEvents:
		return nil, nil, fmt.Errorf("only server-sent events have an %s: give the path of a JSON field", stream.EventID)
	case isSocket:
		request.URL = strings.Replace(scheme, "ws", "http", 1) + "://" + rest
		return stream.WebSocket{Send: s.Send}, request, nil
	case isEvents:
		return stream.Events{}, request, nil
	default:
		return stream.GRPC{Client: client}, request, nil
	}
}

func (w *workload) newStreamTarget(s *Stream, client *rpc.Client, pool *users.Pool) (stream.Target, error) {
	protocol, request, err := s.protocol(client)
	if err != nil {
		return stream.Target{}, err
	}
	if err := w.checkRequest(request); err != nil {
		return stream.Target{}, err
	}
	build := request.builder()
	prepare := func(number int) (source.Request, func(int, http.Header), error) {
		session := pool.Nth(number / max(w.Shard.Count, 1))
		turn := users.Turn{Seq: int64(number), Nth: int64(number), ID: uuid.NewString(), User: session.User()}
		built, err := session.Build(build, turn, nil)
		built.ID = turn.ID
		built.Header = canonicalCopy(built.Header)
		answered := func(status int, header http.Header) { w.streamAnswered(session, built, status, header) }
		return built, answered, err
	}
	return stream.Target{Protocol: protocol, Seq: s.Seq, Prepare: prepare}, nil
}

// streamAnswered tells a user's session how its stream was answered.
func (w *workload) streamAnswered(session *users.Session, request source.Request, status int, header http.Header) {
	answer := &source.Response{Header: header, Redactor: w.secrets}
	session.KeepCookies(request, answer)
	// Where there are requests, they notice a lost session, and count it.
	turnedAway := status == http.StatusUnauthorized || status == http.StatusForbidden || users.IsRedirect(status)
	if len(w.Requests) == 0 && turnedAway {
		session.Replace()
	}
}

// canonicalCopy returns a header that is not nil, and that Get and Set work on.
func canonicalCopy(header http.Header) http.Header {
	copied := http.Header{}
	for name, values := range header {
		for _, value := range values {
			copied.Add(name, value)
		}
	}
	return copied
}
