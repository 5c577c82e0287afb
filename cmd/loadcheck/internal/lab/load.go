package lab

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// idPlaceholder stands for the request's id in a JSON body and in its read-back.
const idPlaceholder = "{{id}}"

// request is one entry of an experiment's mix.
type request struct {
	Class  string    `yaml:"class"`
	Method string    `yaml:"method"`
	Path   string    `yaml:"path"`
	Weight int       `yaml:"weight"`
	JSON   string    `yaml:"json"`
	Verify *readBack `yaml:"verify"`
}

// readBack is a scenario's "verify": how to find a write after the load.
type readBack struct {
	Path   string        `yaml:"path"`
	Count  string        `yaml:"count"`
	Within time.Duration `yaml:"within"`
}

// stream is a kind of connection that is held open beside the mix.
type stream struct {
	Path      string `yaml:"path"`
	WebSocket bool   `yaml:"websocket"` // or else it is of server-sent events
	Count     int    `yaml:"count"`
	Seq       string `yaml:"seq"`
}

// checkPaths refuses a path that could name another host.
func (s setup) checkPaths() error {
	var paths []string
	for _, r := range s.Mix {
		paths = append(paths, r.Path)
		if r.Verify != nil {
			paths = append(paths, r.Verify.Path)
		}
	}
	for _, held := range s.Streams {
		paths = append(paths, held.Path)
	}
	if slices.ContainsFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "/") }) {
		return errors.New("each path must begin with /")
	}
	return nil
}

// load returns the configuration of the client that a setup aims at addr.
func (e *Experiment) load(s setup, addr string) loadgen.Config {
	cfg := loadgen.DefaultConfig()
	cfg.RPS = cmp.Or(s.RPS, cfg.RPS)
	cfg.Concurrency = cmp.Or(s.Concurrency, cfg.Concurrency)
	cfg.Conn = cmp.Or(s.Conn, history.Reuse)
	cfg.Rules.AttemptsHeader = e.proxy.AttemptsHeader
	cfg.Rules.VersionRegex = e.stack.VersionRegex
	cfg.Rules.InstanceHeader = e.stack.InstanceHeader
	for _, r := range s.Mix {
		cfg.Requests = append(cfg.Requests, r.build("http://"+addr, e.stack.Driver != backendDriver))
	}
	for _, held := range s.Streams {
		scheme := "http://"
		if held.WebSocket {
			scheme = "ws://"
		}
		url := scheme + addr + held.Path
		cfg.Streams = append(cfg.Streams, loadgen.Stream{URL: url, Count: held.Count, Seq: held.Seq})
	}
	return cfg
}

// build makes the request to send. With idInQuery, its URL ends in its id, where
// any access log shows it without the application's help.
func (r request) build(origin string, idInQuery bool) loadgen.Request {
	built := loadgen.Request{Class: r.Class, Method: r.Method, URL: origin + r.Path, Weight: r.Weight}
	if r.JSON != "" {
		built.Method = cmp.Or(r.Method, http.MethodPost)
		built.Header = http.Header{"Content-Type": {"application/json"}}
	}
	separator := "?"
	if strings.Contains(r.Path, "?") {
		separator = "&"
	}
	built.Vary = func(turn loadgen.Turn) (varied loadgen.Variation) {
		if idInQuery {
			varied.Target = r.Path + separator + "lab=" + turn.ID
		}
		if r.JSON != "" {
			varied.Body = []byte(strings.ReplaceAll(r.JSON, idPlaceholder, turn.ID))
		}
		return varied
	}
	if r.Verify != nil {
		built.Verify = r.Verify.build(origin)
	}
	return built
}

func (b readBack) build(origin string) *loadgen.Verify {
	vary := func(turn loadgen.Turn) loadgen.Variation {
		return loadgen.Variation{Target: strings.ReplaceAll(b.Path, idPlaceholder, turn.ID)}
	}
	return &loadgen.Verify{Request: loadgen.Request{URL: origin + b.Path, Vary: vary}, Count: b.Count, Within: b.Within}
}
