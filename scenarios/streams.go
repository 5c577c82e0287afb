package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/scenario"
	"github.com/loadcheck/loadcheck/validate"
)

// streamFlags holds the options of the connections that a run keeps open.
type streamFlags struct {
	streams []request.Stream
	count   int
	send    []string
	seq     string
}

func (f *streamFlags) options(load *loadgen.Config, reader *files.Reader) []*option.Option {
	proto := &option.Option{
		Name:     "proto",
		Usage:    "take gRPC's types from this `FILE`, and not by reflection; repeatable",
		NotInJob: "the pods would lack the files that it imports: let the server describe itself, by reflection",
	}
	proto.Value = option.Many(&load.ProtoFiles, func(path string) (string, error) {
		if _, err := parse.Path(path); err != nil {
			return "", err
		}
		_, err := reader.Bytes(proto.FlagName(), path, files.MaxSettings) // so that it counts as an input
		return path, err
	}).AsFile()
	f.count = 10
	return []*option.Option{{
		Name: "stream", Value: option.Many(&f.streams, request.ParseStream),
		Usage: "hold streams open to this `URL`: ws(s)://, http(s):// or a path for server-sent events, " +
			"or grpc(s)://; repeatable",
	}, {
		Name: "streams", Value: option.Count(&f.count),
		Usage: "hold `N` open for each --stream",
	}, {
		Name: "stream-send", Value: option.Many(&f.send, parse.Text), Variables: option.InMessage,
		Usage: "send this `TEXT` on each new WebSocket; repeatable",
	}, {
		Name: "stream-seq", Value: option.One(&f.seq, parse.JSONPath),
		Usage: "find missed messages by the JSON field `PATH` that counts them, or by event-id",
	}, proto}
}

// list returns the run's streams as they were written.
func (f *streamFlags) list(inScenario []request.Stream, target *url.URL) []request.Stream {
	streams := slices.Concat(f.streams, inScenario)
	// A ws:// URL is a stream too, unless it is only the base of a scenario's.
	isPath := func(s request.Stream) bool { return s.Base == nil }
	if request.IsWebSocket(target) && !slices.ContainsFunc(inScenario, isPath) {
		streams = slices.Insert(streams, 0, request.Stream{Request: request.Request{Base: target}})
	}
	return streams
}

// apply gives a stream the options that are common to all streams. As flags they override the stream's own
// settings, and as keys they are only defaults.
func (f *streamFlags) apply(s *loadgen.Stream, options option.Table) {
	if s.Count == 0 || options.GivenAsFlag("streams") {
		s.Count = f.count
	}
	if s.Seq == "" || options.GivenAsFlag("stream-seq") {
		s.Seq = f.seq
	}
	if isWebSocket(*s) && (s.Send == nil || options.GivenAsFlag("stream-send")) {
		s.Send = f.send
	}
}

func isWebSocket(s loadgen.Stream) bool { return strings.HasPrefix(s.URL, "ws") }

func isGRPC(s loadgen.Stream) bool { return strings.HasPrefix(s.URL, "grpc") }

func callsGRPC(requests []loadgen.Request) bool {
	return slices.ContainsFunc(requests, func(r loadgen.Request) bool {
		return strings.HasPrefix(r.URL, "grpc") || len(r.Steps) > 0 && strings.HasPrefix(r.Steps[0].URL, "grpc")
	})
}

// compileStreams gives the plan its streams.
func (s *Settings) compileStreams(compiler *request.Compiler, written []request.Stream) error {
	load := &s.plan.Load
	body := s.requests.curl.WithBody(request.Request{}).Body
	for _, w := range written {
		stream, err := compiler.Stream(w)
		if err != nil {
			return s.inScenario(err)
		}
		s.streams.apply(&stream, s.Options)
		if isGRPC(stream) && stream.Body == nil {
			stream.Body = body
		}
		load.Streams = append(load.Streams, stream)
	}
	return cmp.Or(checkStreamFlags(load, s.Options), checkOnlyStreams(load, s.Options, s.requests.curl.BodyFlag()))
}

// checkStreamFlags refuses flags for streams that the run does not have.
func checkStreamFlags(load *loadgen.Config, options option.Table) error {
	for _, name := range []string{"streams", "stream-send", "stream-seq"} {
		if options.GivenAsFlag(name) && len(load.Streams) == 0 {
			return fmt.Errorf("--%s has no effect without --stream", name)
		}
	}
	if options.GivenAsFlag("proto") && !slices.ContainsFunc(load.Streams, isGRPC) && !callsGRPC(load.Requests) {
		return errors.New("--proto has no effect without a grpc:// or grpcs:// URL")
	}
	if options.GivenAsFlag("stream-send") && !slices.ContainsFunc(load.Streams, isWebSocket) {
		return errors.New("--stream-send is for a WebSocket, and no stream is ws:// or wss://")
	}
	return nil
}

// checkOnlyStreams refuses flags for requests in a run that sends none.
func checkOnlyStreams(load *loadgen.Config, options option.Table, bodyFlag string) error {
	if len(load.Requests) > 0 {
		return nil
	}
	if bodyFlag != "" && !slices.ContainsFunc(load.Streams, isGRPC) {
		return fmt.Errorf("--%s has no effect on a stream: --stream-send sends a message on a WebSocket", bodyFlag)
	}
	names := []string{"request", "head", "assets"}
	for _, o := range scenario.ExpectOptions(&validate.Expect{}) {
		names = append(names, o.Name)
	}
	if i := slices.IndexFunc(names, options.GivenAsFlag); i >= 0 {
		return fmt.Errorf("--%s is for requests, and this run has only streams: give it an http URL too", names[i])
	}
	return nil
}
