package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/writes"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	defaultClass = "default"
	// With history.Auto, at most this many requests a second go on fresh connections.
	maxAutoFresh = 50
)

// workload is a compiled Config. Compiling does no network I/O, and leaves sending
// little more to do than to copy bytes.
type workload struct {
	*Config
	mix     []*mixEntry // one for each of Requests
	spec    schedule.Spec
	sources sources

	// These are for the history's start.
	classes      []history.Class
	userLoad     *history.UserLoad // nil unless a request is sent in a session
	streams      []history.StreamTarget
	versionLabel string

	routes  *routes
	pauses  *pause.Watch
	secrets *secret.Redactor
	grpc    rpc.Client

	// Each of these is nil if the run does not use it.
	users    *users.Pool
	writes   *writes.Reader
	assets   *assets.Watcher
	baseline *baseline
}

// mixEntry is a compiled Request of the mix.
type mixEntry struct {
	steps []users.Step // one, unless it is a journey
	// inSession says that the steps are sent with cookies and captured values.
	inSession bool
	journeys  atomic.Int64 // how many have begun
	// awaited says that something needs the responses, so a goroutine waits for them.
	awaited bool
	// fixed is what a request sends that is not awaited and does not vary.
	fixed *wire.Request
}

func compile(cfg Config, secrets *secret.Redactor) (*workload, error) {
	if cfg.Once {
		cfg.reduceToOnce()
	}
	if err := cfg.checkSettings(); err != nil {
		return nil, err
	}
	if cfg.Transcript != nil {
		cfg.Transcript.Secrets = secrets
	}
	cfg.Warnings = slices.Clone(cfg.Warnings)
	w := &workload{Config: &cfg, pauses: &pause.Watch{}, secrets: secrets}
	w.routes = newRoutes(cfg.Network, w.pauses)
	w.spec = schedule.Spec{RPS: cfg.RPS, Poisson: cfg.Poisson, Seed: cfg.Seed, InOrder: cfg.Once}
	for _, stage := range cfg.Stages {
		w.spec.Stages = append(w.spec.Stages, schedule.Stage(stage))
	}
	if cfg.Conn == history.Auto && !cfg.Criteria.JudgesDeploy() {
		cfg.Conn = history.Reuse
	}
	if cfg.Conn == history.Auto {
		w.spec.MaxFresh = maxAutoFresh
	}
	for _, add := range []func() error{
		w.addUsers, w.addMix, w.addUserSources, w.addStreams, w.addPolls, w.addGRPC, w.addBaseline,
	} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	if len(cfg.Requests) == 0 && len(cfg.Streams) == 0 {
		return nil, errors.New("there is no request to send")
	}
	w.sources = append(w.sources, cfg.Sources...)
	return w, nil
}

// compileRequest refuses a request that cannot be sent. It also returns what the request sends if nothing changes it,
// unless it is one of gRPC. Then call says how it is used.
func (w *workload) compileRequest(r *Request, call rpc.Call) (source.Request, *wire.Request, error) {
	u, err := url.Parse(r.URL)
	switch {
	case err != nil && rpc.IsURL(r.URL):
		return source.Request{}, nil, rpc.ErrURL
	case err != nil:
		return source.Request{}, nil, urlError(r.URL, err)
	}
	request := source.Get(u)
	request.Method, request.Header, request.Body = r.Method, r.Header, r.Body
	request.Expect, request.Vary = &r.Expect, r.Vary
	if rpc.IsCall(request) { // its types may be known only once the server has been asked
		call.Request = request
		w.grpc.Add(call)
		return request, nil, nil
	}
	request.FollowRedirects = r.FollowRedirects
	x, err := w.newExchange(&request, scheduled) // which sets its Destination
	return request, x.Request, err
}

// addGRPC comes after all that may add a call, and its source before all that may make one.
func (w *workload) addGRPC() error {
	if w.grpc.HasCalls() {
		w.sources = slices.Insert(w.sources, 0, Source{Before: withEngine(w.grpc.Before)})
		return w.grpc.Compile(w.ProtoFiles)
	}
	if len(w.ProtoFiles) > 0 {
		w.Warnings = append(w.Warnings, "--proto has no effect without a grpc:// or grpcs:// URL")
	}
	return nil
}

func (w *workload) addMix() error {
	totalWeight := 0
	for i := range w.Requests {
		request := &w.Requests[i]
		entry, err := w.compileEntry(request, i)
		if err != nil {
			return err
		}
		weight := cmp.Or(request.Weight, 1)
		if weight < 0 || weight > maxTotalWeight-totalWeight {
			return fmt.Errorf("weights must be positive and add up to %s at most", human.Count(maxTotalWeight))
		}
		totalWeight += weight
		w.mix = append(w.mix, entry)
		class := w.addToClass(entry.steps[0].Class, weight)
		w.spec.Kinds = append(w.spec.Kinds, schedule.Kind{Weight: weight, Class: class, Steps: len(entry.steps)})
		for _, step := range entry.steps[1:] {
			w.addToClass(step.Class, weight)
		}
		if len(w.classes) > maxClasses {
			return fmt.Errorf("a run has at most %d classes, and each step of a journey is one", maxClasses)
		}
	}
	return nil
}

// addToClass returns the class's position, adding it if it is new.
func (w *workload) addToClass(name string, weight int) int {
	i := slices.IndexFunc(w.classes, func(c history.Class) bool { return c.Name == name })
	if i < 0 {
		i = len(w.classes)
		w.classes = append(w.classes, history.Class{Name: name})
	}
	w.classes[i].Weight += weight
	return i
}

func (w *workload) compileEntry(r *Request, index int) (*mixEntry, error) {
	class := cmp.Or(r.Class, defaultClass)
	if w.users != nil || len(r.Steps) > 0 || len(r.Capture) > 0 || r.Verify != nil || r.Assets {
		steps, err := w.compileJourney(class, r)
		for i := range steps {
			steps[i].Endpoint = fmt.Sprintf("step %d of %d", i, index)
		}
		return &mixEntry{steps: steps, inSession: true, awaited: true}, err
	}
	request, fixed, err := w.compileRequest(r, rpc.Call{ReadsFields: r.readsFields()})
	if err != nil && len(w.Requests) > 1 {
		err = fmt.Errorf("request %d (%s): %w", index+1, class, err)
	}
	if err != nil {
		return nil, err
	}
	request.Endpoint = "request " + strconv.Itoa(index)
	if fixed != nil && r.Vary == nil { // a list of targets may name the same one many times
		head := fixed.AppendHead([]byte(request.Destination.Route.Address), "", false)
		request.Endpoint = fmt.Sprintf("%x %x", xxhash.Sum64(head), xxhash.Sum64(fixed.Body))
	}
	return &mixEntry{
		steps: []users.Step{{Request: request, Class: class}}, fixed: fixed,
		inSession: request.FollowRedirects, // for the cookies from hop to hop
		awaited:   request.FollowRedirects || rpc.IsCall(request) || w.Transcript != nil,
	}, nil
}

// readsFields reports whether something is looked up in the response.
func (r *Request) readsFields() bool {
	return len(r.Capture)+len(r.Expect.Contains)+len(r.Expect.Matches)+len(r.Expect.JSON) > 0
}

// newRedactor returns a redactor that knows the credentials in all that a Config says to send.
func newRedactor(cfg *Config) *secret.Redactor {
	redactor := &secret.Redactor{Allowlist: cfg.Criteria.ExpectVersion} // redacted, it could never match
	redactor.Add(cfg.Secrets...)
	if cfg.Network.Proxy != nil {
		redactor.AddURL(cfg.Network.Proxy)
	}
	scanned := map[*byte]bool{} // targets may share a large body
	var add func(Request)
	add = func(r Request) {
		if len(r.Body) == 0 || scanned[&r.Body[0]] {
			r.Body = nil
		} else {
			scanned[&r.Body[0]] = true
		}
		redactor.Add(secret.Values(secret.InRequest(r.URL, r.Header, r.Body))...)
		for _, step := range r.Steps {
			add(step.Request)
		}
		if r.Verify != nil {
			add(r.Verify.Request)
		}
	}
	for _, request := range cfg.Requests {
		add(request)
	}
	add(Request{Steps: cfg.Users.Login})
	for _, stream := range cfg.Streams {
		add(Request{URL: stream.URL, Header: stream.Header, Body: stream.Body})
		for _, message := range stream.Send {
			add(Request{Body: []byte(message)})
		}
	}
	return redactor
}
