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

// addStreams adds the source that holds the run's streams, if it has any.
func (w *workload) addStreams() error {
	if len(w.Streams) == 0 {
		return nil
	}
	if len(w.Streams) > maxStreamTargets {
		return fmt.Errorf("a run holds streams to at most %d URLs", maxStreamTargets)
	}
	var targets []stream.Target
	total := 0
	for i := range w.Streams {
		s := &w.Streams[i]
		count := cmp.Or(s.Count, defaultStreams)
		if count < 0 || count > maxStreams-total {
			return fmt.Errorf("the number of streams must be between 1 and %s in all", human.Count(maxStreams))
		}
		total += count
		target, err := w.compileStream(s)
		if err != nil {
			return fmt.Errorf("stream %d: %w", i+1, err)
		}
		if count < w.Shard.Count {
			return fmt.Errorf("%d shards cannot share %s: each needs at least one",
				w.Shard.Count, human.Plural(count, "stream"))
		}
		for number := w.Shard.Index; number < count; number += max(w.Shard.Count, 1) {
			target.Numbers = append(target.Numbers, number)
		}
		targets = append(targets, target)
		w.streams = append(w.streams, history.StreamTarget{URL: w.streamLabel(s), Count: count, Seq: s.Seq})
	}
	holder := stream.NewHolder(targets, w.Rules, w.Timeout)
	w.sources = append(w.sources, Source{
		Before: withEngine(holder.Before), Beside: hook(holder.Beside), After: hook(holder.After), Close: holder.Close,
	})
	return nil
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

// opening returns the request that opens the stream.
func (s *Stream) opening() Request {
	request := Request{URL: s.URL, Header: s.Header, Body: s.Body, Vary: s.Vary}
	if rest, isWebSocket := strings.CutPrefix(s.URL, "ws"); isWebSocket {
		request.URL = "http" + rest
	}
	return request
}

// protocol returns how the stream is spoken.
func (s *Stream) protocol(client *rpc.Client) (stream.Protocol, error) {
	scheme, _, _ := strings.Cut(s.URL, "://")
	isSocket := scheme == "ws" || scheme == "wss"
	isEvents := scheme == "http" || scheme == "https"
	switch {
	case !isSocket && !isEvents && !rpc.IsURL(s.URL):
		return nil, errors.New("its URL must begin with ws://, wss://, http://, https://, grpc:// or grpcs://")
	case len(s.Send) > 0 && !isSocket:
		return nil, errors.New("only a WebSocket can be sent messages")
	case len(s.Body) > 0 && !rpc.IsURL(s.URL):
		return nil, errors.New("only a gRPC stream has a body")
	case s.Seq == stream.EventID && !isEvents:
		return nil, fmt.Errorf("only server-sent events have an %s: give the path of a JSON field", stream.EventID)
	case isSocket:
		return stream.WebSocket{Send: s.Send}, nil
	case isEvents:
		return stream.Events{}, nil
	default:
		return stream.GRPC{Client: client}, nil
	}
}

func (w *workload) compileStream(s *Stream) (stream.Target, error) {
	protocol, err := s.protocol(&w.grpc)
	if err != nil {
		return stream.Target{}, err
	}
	opening, _, err := w.compileRequest(new(s.opening()), rpc.Call{Streaming: true, ReadsFields: s.Seq != ""})
	prepare := func(number int) (source.Request, func(int, http.Header)) {
		journey := users.Journey{Session: w.users.SessionOf(number)}
		request := journey.Build(opening, Turn{Seq: int64(number), Nth: int64(number), ID: uuid.NewString()})
		request.Header = canonicalCopy(request.Header)
		return request, func(status int, header http.Header) {
			response := &source.Response{Header: header, Redactor: w.secrets}
			response.Status = status
			users.KeepCookies(&users.Exchange{Journey: &journey, Request: request, Response: response})
			// Where there are requests, they notice a lost session, and count it.
			if len(w.Requests) == 0 && response.MayWantLogin() {
				journey.Session.Replace()
			}
		}
	}
	return stream.Target{Protocol: protocol, Seq: s.Seq, Prepare: prepare}, err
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
