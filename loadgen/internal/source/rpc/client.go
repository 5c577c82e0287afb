// Package rpc speaks gRPC over the engine's own HTTP/2 connections. It frames
// messages, and turns them into JSON and back with types that come from .proto
// files or from the server's reflection.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// ErrURL says how a gRPC URL is written.
var ErrURL = errors.New("a gRPC URL is grpc://HOST:PORT/package.Service/Method, or grpcs:// for TLS")

// ErrNoAnswer is wrapped by the error of a server that could not be asked for its
// types, though it may answer later.
var ErrNoAnswer = errors.New("the server did not say what its messages look like")

// IsURL reports whether a URL is that of a gRPC method.
func IsURL(text string) bool {
	return strings.HasPrefix(text, "grpc://") || strings.HasPrefix(text, "grpcs://")
}

// IsCall reports whether a request calls a gRPC method, and has not been encoded yet.
func IsCall(request source.Request) bool {
	return request.Origin.Scheme == "grpc" || request.Origin.Scheme == "grpcs"
}

// address names a method.
type address struct {
	service, method string
}

func (a address) String() string { return a.service + "/" + a.method }

func parseAddress(request source.Request) (address, error) {
	u := request.URL()
	if u.Hostname() == "" || u.RawQuery != "" {
		return address{}, ErrURL
	}
	a := address{service: healthService, method: healthMethod}
	path := strings.Trim(u.Path, "/")
	if path == "" {
		return a, nil
	}
	a.service, a.method, _ = strings.Cut(path, "/")
	if !protoreflect.FullName(a.service).IsValid() || !protoreflect.Name(a.method).IsValid() {
		return a, fmt.Errorf("%q is not a gRPC method: "+
			"want /package.Service/Method, or no path for the health check", u.Path)
	}
	return a, nil
}

// Call is a call that a run is going to make.
type Call struct {
	source.Request
	Streaming   bool // it is to be held as a stream
	ReadsFields bool // something is looked up in its response
}

// Client knows the methods that a run calls. It is safe for concurrent use.
type Client struct {
	calls []Call
	files *protoregistry.Files // nil if the types come from reflection

	// These are set by Before.
	ctx    context.Context
	engine source.Engine

	methods  sync.Map   // of *Method, by methodKey
	learning sync.Mutex // one question to a server at a time
}

// methodKey is the URL of a method.
type methodKey struct{ scheme, host, target string }

// Add adds a call, before Compile.
func (c *Client) Add(call Call) {
	if call.Vary != nil {
		call.Body = nil // it is not known until it is sent
	}
	c.calls = append(c.calls, call)
}

// HasCalls reports whether any call was added.
func (c *Client) HasCalls() bool { return len(c.calls) > 0 }

// Compile compiles the .proto files, if there are any, and checks the calls as
// far as it can without a server.
func (c *Client) Compile(protoFiles []string) (err error) {
	if len(protoFiles) > 0 {
		if c.files, err = compileFiles(protoFiles); err != nil {
			return fmt.Errorf("--proto: %w", err)
		}
	}
	for _, call := range c.calls {
		a, err := parseAddress(call.Request)
		if err == nil && c.localFiles(a) != nil {
			err = c.check(call)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Before learns the types of every call, so that no request waits for them.
func (c *Client) Before(ctx context.Context, engine source.Engine) error {
	c.ctx = ctx
	c.engine = engine
	for _, call := range c.calls {
		// An interrupted run has no error, and sends nothing.
		if err := c.check(call); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (c *Client) check(call Call) error {
	method, err := c.Method(call.Request)
	if err != nil {
		return err
	}
	name := method.descriptor.FullName()
	switch streams := method.descriptor.IsStreamingServer(); {
	case streams && !call.Streaming:
		return fmt.Errorf("%s answers with a stream: hold it open with --stream", name)
	case !streams && call.Streaming:
		return fmt.Errorf("%s answers with one message, so it cannot be a --stream: give its URL as the target", name)
	}
	missing := missingType(method.descriptor.Output(), map[protoreflect.FullName]bool{})
	if missing != "" && call.ReadsFields {
		return unusable(fmt.Errorf("it lacks %s, which the response of %s holds", missing, name))
	}
	_, err = method.fromJSON(call.Body)
	return err
}

// localFiles returns the types of a service, or nil if its server must be asked.
func (c *Client) localFiles(a address) *protoregistry.Files {
	if a.service == healthService {
		return builtinFiles()
	}
	return c.files
}

// Method returns the method that a request calls. The first time, it may ask the
// server, with the request's headers.
func (c *Client) Method(request source.Request) (*Method, error) {
	key := methodKey{request.Origin.Scheme, request.Origin.Host, request.Target}
	if known, ok := c.methods.Load(key); ok {
		return known.(*Method), nil
	}
	a, err := parseAddress(request)
	if err != nil {
		return nil, err
	}
	c.learning.Lock()
	defer c.learning.Unlock()
	if known, ok := c.methods.Load(key); ok {
		return known.(*Method), nil
	}
	files := c.localFiles(a)
	if files == nil {
		if files, err = c.reflect(a.service, request); err != nil {
			return nil, err
		}
	}
	method, err := findMethod(files, a)
	if err != nil {
		return nil, err
	}
	method.target = "/" + a.String()
	method.warnOfSize = sync.OnceFunc(func() {
		c.engine.Mark(history.Mark{Kind: history.Warning, Text: a.String() + " sent a message of over 4 MiB, " +
			"which gRPC clients refuse by default: send less at a time, or raise their limit"})
	})
	c.methods.Store(key, method)
	return method, nil
}

// Encode turns a call with a JSON body into HTTP/2.
func (c *Client) Encode(request source.Request) (source.Request, error) {
	method, err := c.Method(request)
	if err != nil {
		return request, err
	}
	request.Target, request.Translate = method.target, method.translate
	request.Body, err = method.fromJSON(request.Body)
	return overHTTP2(request), err
}

// overHTTP2 is for a call whose body is a framed message.
func overHTTP2(request source.Request) source.Request {
	header := make(http.Header, len(request.Header)+2)
	maps.Copy(header, request.Header)
	header.Set("Content-Type", contentType)
	header.Set("Te", "trailers")
	origin := *request.Origin
	origin.Scheme = "http"
	if request.Origin.Scheme == "grpcs" {
		origin.Scheme = "https"
	}
	request.Method, request.Origin, request.Header = http.MethodPost, &origin, header
	request.HTTP2 = true
	return request
}
