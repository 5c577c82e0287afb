package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// request is a kind of request as it was written, from whichever source.
type request struct {
	name   string
	weight int
	method string
	base   *url.URL
	path   text
	header headers
	expect validate.Expect

	body     []byte
	bodyText *text  // in place of body
	bodyType string // unless a header says otherwise
	data     string // the file that {{data.COLUMN}} comes from
}

// headers keep the case of their names. A name without values is not sent.
type headers map[string][]text

func literalHeaders(header http.Header) headers {
	h := headers{}
	for name, values := range header {
		h[name] = nil
		for _, value := range values {
			h[name] = append(h[name], text{value: value})
		}
	}
	return h
}

func (h headers) get(name string) (values []text, found bool) {
	for key, values := range h {
		if strings.EqualFold(key, name) {
			return values, true
		}
	}
	return nil, false
}

// with returns h with each header that top names replaced.
func (h headers) with(top headers) headers {
	merged := headers{}
	for name, values := range h {
		if _, replaced := top.get(name); !replaced {
			merged[name] = values
		}
	}
	maps.Copy(merged, top)
	return merged
}

func (s *Settings) buildRequests() ([]loadgen.Request, error) {
	written, err := s.writtenRequests()
	if err != nil {
		return nil, err
	}
	s.Load.Label = s.label(written)
	requests := make([]loadgen.Request, len(written))
	var varying []*recipe
	for i, r := range written {
		written[i] = request{} // a long list of targets need not be held twice
		r.header, r.expect = s.shared.header.with(r.header), overlay(s.shared.expect, r.expect)
		r.data = cmp.Or(r.data, s.shared.data)
		c, err := s.compile(s.override.apply(r))
		if err == nil {
			requests[i], err = c.build()
		}
		if err != nil {
			return nil, s.inScenario(err)
		}
		if requests[i].Vary != nil {
			varying = append(varying, c)
		}
	}
	return requests, s.loadData(varying)
}

func (s *Settings) inScenario(err error) error {
	if s.scenario == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.scenario, err)
}

func (s *Settings) writtenRequests() (requests []request, err error) {
	switch {
	case s.targets != "" && s.mix != "":
		return nil, errors.New("give --mix or --targets, not both")
	case s.targets != "":
		return s.readTargets()
	case s.url == nil:
		return nil, errors.New("there is no target: give a URL, or a url in the scenario")
	case s.requests == nil && s.mix != "":
		return mixRequests(s.url, s.mix)
	case s.requests == nil:
		return []request{{base: s.url}}, nil
	}
	requests = slices.Clone(s.requests)
	for i := range requests {
		requests[i].base = s.url
	}
	if s.mix != "" {
		return reweigh(requests, s.mix)
	}
	return requests, nil
}

// label shows a scenario's target as it was written, so that what its variables
// and data hold stays out of the outputs. It is empty if there are none.
func (s *Settings) label(requests []request) string {
	shown, _, _ := strings.Cut(cmp.Or(s.urlText, requests[0].base.String()), "?")
	shown = regexp.MustCompile(`://[^/]*@`).ReplaceAllString(shown, "://")
	if path, _, _ := strings.Cut(requests[0].path.value, "?"); path != "" && len(requests) == 1 {
		shown = strings.TrimSuffix(shown, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	if strings.Contains(shown, "${") || strings.Contains(shown, "{{") {
		return shown
	}
	return ""
}
