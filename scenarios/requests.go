package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/curl"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/scenario"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
	"github.com/loadcheck/loadcheck/validate"
)

// requestSources holds the inputs that decide which requests a run sends.
type requestSources struct {
	url         *url.URL // from the command line
	mix         string
	targetsPath string
	scenario    scenario.Scenario

	// These flags replace parts of every request.
	curl   *curl.Flags
	expect validate.Expect
	assets bool
}

// base returns the run's URL, or nil if it has none.
func (from *requestSources) base() *url.URL { return cmp.Or(from.url, from.scenario.URL) }

// list returns the requests as they were written. There are none if the run has
// no URL, or a WebSocket's.
func (from *requestSources) list(reader *files.Reader) ([]request.Request, error) {
	base := from.base()
	inScenario := from.scenario.Requests
	needsBase := inScenario != nil || from.mix != "" || from.scenario.Login != nil
	switch {
	case request.IsWebSocket(base) && (needsBase || from.targetsPath != ""):
		return nil, errors.New("a ws:// URL cannot take requests: make the URL http://, and give this one to --stream")
	case from.targetsPath != "" && from.mix != "":
		return nil, errors.New("give --mix or --targets, not both")
	case from.targetsPath != "" && base == nil && from.scenario.Login != nil:
		return nil, errors.New("--targets replaces the scenario's url, which its login needs: give a URL too")
	case from.targetsPath != "":
		return readTargets(reader, from.targetsPath, base)
	case base == nil && needsBase:
		return nil, errNoTarget
	case base == nil || request.IsWebSocket(base):
		return nil, nil
	case inScenario != nil && from.mix != "":
		return applyMix(inScenario, from.mix)
	case inScenario != nil:
		return inScenario, nil
	case from.mix != "":
		return mixRequests(base, from.mix)
	}
	return []request.Request{{}}, nil
}

var errNoTarget = errors.New("there is no target: give a URL, or a url in the scenario")

// compiler returns a Compiler in which a request overrides the scenario's defaults, and flags override both.
func (s *Settings) compiler() *request.Compiler {
	from := &s.requests
	defaults := from.scenario.Defaults
	defaults.Assets = &from.assets
	assetsByFlag := s.Options.GivenAsFlag("assets")
	return &request.Compiler{
		Templates: s.Templates, Warnings: &s.warnings, Seed: s.plan.Load.Seed,
		Base: from.base(), Defaults: defaults, CommonFlags: from.curl.WithHeaders,
		LoadFlags: func(r request.Request) request.Request {
			r.Expect = request.Overlay(r.Expect, from.expect)
			if assetsByFlag {
				r.Assets = &from.assets
			}
			return from.curl.WithBody(r)
		},
	}
}

var userInfo = regexp.MustCompile(`://[^/]*@`)

func withoutCredentials(written string) string {
	written, _, _ = strings.Cut(written, "?")
	return userInfo.ReplaceAllString(written, "://")
}

// label shows a scenario's target as it was written, so that what its variables
// and data hold stays out of the outputs. It is empty if the target has neither.
func (from *requestSources) label(requests []request.Request) string {
	shown := from.scenario.URLText
	if base := from.base(); shown == "" && base != nil {
		shown = base.String()
	}
	shown = withoutCredentials(shown)
	if len(requests) == 1 {
		only := requests[0]
		if only.Steps != nil {
			only = only.Steps[0]
		}
		if path, _, _ := strings.Cut(only.Path.Value, "?"); path != "" && shown != "" {
			shown = strings.TrimSuffix(shown, "/") + "/" + strings.TrimPrefix(path, "/")
		}
	}
	if strings.Contains(shown, "${") || strings.Contains(shown, "{{") {
		return shown
	}
	return ""
}

// compileTraffic gives the plan its login, its requests and its streams.
func (s *Settings) compileTraffic() error {
	from := &s.requests
	written, err := from.list(s.Files)
	if err != nil {
		return err
	}
	streams := s.streams.list(from.scenario.Streams, from.base())
	if len(written) == 0 && len(streams) == 0 {
		return errNoTarget
	}
	load := &s.plan.Load
	load.Label = from.label(written)
	load.Against.Base = from.base()
	if shown := withoutCredentials(from.scenario.AgainstText); strings.Contains(shown, "${") {
		load.Against.Label = shown
	}
	compiler := s.compiler()
	if load.Users.Login, err = compiler.Login(from.scenario.Login); err != nil {
		return s.inScenario(err)
	}
	requests := make([]loadgen.Request, len(written))
	for i, r := range written {
		written[i] = request.Request{} // a long list of targets need not be held twice
		if requests[i], err = compiler.Request(r); err != nil {
			return s.inScenario(err)
		}
	}
	load.Requests = requests
	if err := s.compileStreams(compiler, streams); err != nil {
		return err
	}
	return s.readData(compiler.Tables)
}

func (s *Settings) readData(tables []*template.Table) error {
	for _, table := range tables {
		content, err := s.Files.Bytes("", table.Path, files.MaxContent)
		if err != nil {
			return s.inScenario(fmt.Errorf("data: %w", err))
		}
		if err := table.Read(content); err != nil {
			return fmt.Errorf("%s: %w", table.Path, err)
		}
		load := &s.plan.Load
		users := max(load.Users.Count, load.Shard.Count, 1)
		load.Secrets = append(load.Secrets, table.Credentials(users)...)
		if table.HoldsCredentials() {
			s.SecretData = append(s.SecretData, table.Path)
		}
		if table.PerUser() && table.Rows() < users {
			s.warnings.Add(fmt.Sprintf("%s has fewer rows than the %d users, so some of them share an account",
				table.Path, users))
		}
	}
	return nil
}

// inScenario names the scenario file, if there is one, before an error.
func (s *Settings) inScenario(err error) error {
	if s.scenarioPath == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.scenarioPath, err)
}
