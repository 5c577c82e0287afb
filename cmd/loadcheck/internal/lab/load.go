package lab

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/validate/history"
)

// request is one entry of an experiment's mix. Unlike a scenario's request, it may share its class with another, its
// json is text, and {{id}} is its only value.
type request struct {
	Class  string    `yaml:"class"`
	Method string    `yaml:"method"`
	Path   string    `yaml:"path"`
	Weight int       `yaml:"weight"`
	JSON   string    `yaml:"json"`
	Verify *readBack `yaml:"verify"`
}

// readBack says how to find a write after the load. It has the same keys in a scenario, as stream does.
type readBack struct {
	Path   string        `yaml:"path"`
	Count  string        `yaml:"count,omitempty"`
	Within time.Duration `yaml:"within,omitempty"`
}

// stream is a kind of connection that is held open beside the mix.
type stream struct {
	Path      string `yaml:"path"`
	WebSocket bool   `yaml:"websocket"` // or else it is of server-sent events
	Count     int    `yaml:"count,omitempty"`
	Seq       string `yaml:"seq,omitempty"`
}

// scenario is an experiment's load, in the form of a scenario file.
type scenario struct {
	URL         string            `yaml:"url"`
	RPS         float64           `yaml:"rps,omitempty"`
	Concurrency int               `yaml:"concurrency,omitempty"`
	Conn        history.ConnMode  `yaml:"conn"`
	Requests    []scenarioRequest `yaml:"requests"`
	Streams     []stream          `yaml:"streams,omitempty"`
}

type scenarioRequest struct {
	Method  string            `yaml:"method,omitempty"`
	Path    string            `yaml:"path"`
	Weight  int               `yaml:"weight,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty"`
	Body    string            `yaml:"body,omitempty"`
	Verify  *readBack         `yaml:"verify,omitempty"`
}

var (
	// literal keeps a scenario from finding variables or values in a text.
	literal = strings.NewReplacer("${", "$${", "{{", "{{{{").Replace
	// literalButID leaves it {{id}}.
	literalButID = strings.NewReplacer("{{id}}", "{{id}}", "${", "$${", "{{", "{{{{").Replace

	scenarioPosition = regexp.MustCompile(`^-: (line \d+: )?`)
)

// checkPaths refuses a path that could name another host.
func (s setup) checkPaths() error {
	var paths []string
	for _, r := range s.Mix {
		paths = append(paths, r.Path)
		if r.Verify != nil {
			paths = append(paths, r.Verify.Path)
		}
	}
	for _, stream := range s.Streams {
		paths = append(paths, stream.Path)
	}
	if slices.ContainsFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "/") }) {
		return errors.New("each path must begin with /")
	}
	return nil
}

// load returns the configuration of the client that a setup aims at addr.
func (e *Experiment) load(s setup, addr string) (loadgen.Config, error) {
	file := scenario{URL: "http://" + addr, RPS: s.RPS, Concurrency: s.Concurrency, Conn: cmp.Or(s.Conn, history.Reuse)}
	for _, r := range s.Mix {
		file.Requests = append(file.Requests, r.inScenario(e.stack.Driver != backendDriver))
	}
	for _, stream := range s.Streams {
		stream.Path = literal(stream.Path)
		file.Streams = append(file.Streams, stream)
	}
	cfg, err := file.read()
	if err != nil {
		return cfg, err
	}
	for i, r := range s.Mix {
		cfg.Requests[i].Class = r.Class
	}
	cfg.Rules.AttemptsHeader = e.proxy.AttemptsHeader
	cfg.Rules.VersionRegex = e.stack.VersionRegex
	cfg.Rules.InstanceHeader = e.stack.InstanceHeader
	return cfg, cfg.Validate()
}

// read gives the scenario to the reader of --scenario. Its errors name no line, since the user never sees this file.
func (s scenario) read() (loadgen.Config, error) {
	text, err := yaml.Marshal(s)
	settings := scenarios.New(bytes.NewReader(text))
	if err := errors.Join(err, settings.Options.Find("scenario").Set(option.FromFlag, "-")); err != nil {
		return loadgen.Config{}, err
	}
	plan, err := settings.Plan()
	if err != nil {
		err = errors.New(scenarioPosition.ReplaceAllString(err.Error(), ""))
	}
	return plan.Load, err
}

// inScenario translates the request. With idInQuery, its URL ends in its id, where any access log shows it without
// the application's help.
func (r request) inScenario(idInQuery bool) scenarioRequest {
	out := scenarioRequest{Method: r.Method, Path: literal(r.Path), Weight: r.Weight, Body: literalButID(r.JSON)}
	if idInQuery && strings.Contains(r.Path, "?") {
		out.Path += "&lab={{id}}"
	} else if idInQuery {
		out.Path += "?lab={{id}}"
	}
	if r.JSON != "" {
		out.Headers = map[string]string{"Content-Type": "application/json"}
	}
	if v := r.Verify; v != nil {
		out.Verify = &readBack{Path: literalButID(v.Path), Count: v.Count, Within: v.Within}
	}
	return out
}
