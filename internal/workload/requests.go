package workload

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/workload/curl"
	"github.com/loadcheck/loadcheck/internal/workload/files"
	"github.com/loadcheck/loadcheck/internal/workload/mix"
	"github.com/loadcheck/loadcheck/internal/workload/request"
	"github.com/loadcheck/loadcheck/internal/workload/scenario"
	"github.com/loadcheck/loadcheck/internal/workload/targets"
	"github.com/loadcheck/loadcheck/internal/workload/template"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate"
)

// requestSources is all that says which requests a run sends.
type requestSources struct {
	url         *url.URL // from the command line
	mix         string
	targetsPath string
	scenario    scenario.Scenario

	// These flags replace parts of every request.
	curl   *curl.Flags
	expect validate.Expect
}

// list returns the requests as they were written.
func (from *requestSources) list(reader *files.Reader) ([]request.Request, error) {
	base := cmp.Or(from.url, from.scenario.URL)
	switch {
	case from.targetsPath != "" && from.mix != "":
		return nil, errors.New("give --mix or --targets, not both")
	case from.targetsPath != "":
		return targets.Read(reader, from.targetsPath, base)
	case base == nil:
		return nil, errors.New("there is no target: give a URL, or a url in the scenario")
	case from.scenario.Requests == nil && from.mix != "":
		return mix.Requests(base, from.mix)
	case from.scenario.Requests == nil:
		return []request.Request{{Base: base}}, nil
	}
	requests := slices.Clone(from.scenario.Requests)
	for i := range requests {
		requests[i].Base = base
	}
	if from.mix != "" {
		return mix.Reweigh(requests, from.mix)
	}
	return requests, nil
}

// complete puts the scenario's defaults under a request, and the flags over it.
func (from *requestSources) complete(r request.Request) request.Request {
	r = from.curl.Apply(r.Under(from.scenario.Defaults))
	r.Expect = request.Overlay(r.Expect, from.expect)
	return r
}

var userInfo = regexp.MustCompile(`://[^/]*@`)

// label shows a scenario's target as it was written, so that what its variables
// and data hold stays out of the outputs. It is empty if the target has neither.
func (from *requestSources) label(requests []request.Request) string {
	shown, _, _ := strings.Cut(cmp.Or(from.scenario.URLText, requests[0].Base.String()), "?")
	shown = userInfo.ReplaceAllString(shown, "://")
	if path, _, _ := strings.Cut(requests[0].Path.Value, "?"); path != "" && len(requests) == 1 {
		shown = strings.TrimSuffix(shown, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	if strings.Contains(shown, "${") || strings.Contains(shown, "{{") {
		return shown
	}
	return ""
}

// compileRequests gives the plan its requests.
func (s *Settings) compileRequests() error {
	written, err := s.requests.list(s.Files)
	if err != nil {
		return err
	}
	load := &s.plan.Load
	load.Label = s.requests.label(written)
	compiler := request.Compiler{Templates: s.Templates, Warnings: &s.warnings, Seed: load.Seed}
	compiled := make([]loadgen.Request, len(written))
	for i, r := range written {
		written[i] = request.Request{} // a long list of targets need not be held twice
		if compiled[i], err = compiler.Compile(s.requests.complete(r)); err != nil {
			return s.inScenario(err)
		}
	}
	load.Requests = compiled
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
