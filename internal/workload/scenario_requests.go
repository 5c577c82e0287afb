package workload

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/validate"
)

// Each is a class, with histograms of its own.
const maxScenarioRequests = 100

func (s *Settings) readRequests(list entry) error {
	items := list.items()
	if isNull(list.value) || len(items) == 0 {
		return list.fail(errors.New("the list is empty"))
	} else if len(items) > maxScenarioRequests {
		return list.fail(fmt.Errorf("there are %s, and the limit is %d: use a data file or --targets", human.Count(len(items)), maxScenarioRequests))
	}
	for _, item := range items {
		item.key = "a request"
		r, err := s.readRequest(item)
		if err != nil {
			return err
		}
		path, _, _ := strings.Cut(r.path.value, "?")
		if r.name == "" {
			r.name = cmp.Or(r.method, http.MethodGet) + " /" + strings.TrimPrefix(path, "/")
		} else if slices.ContainsFunc(s.requests, func(other request) bool { return other.name == r.name }) {
			return onLine(item.line, fmt.Errorf("two requests are named %s", r.name))
		}
		s.requests = append(s.requests, r)
	}
	return nil
}

func (s *Settings) readRequest(item entry) (r request, err error) {
	if isNull(item.value) {
		return r, item.fail(errors.New("it is empty"))
	}
	plain := func(v *parse.Value) func(entry) error {
		return func(e entry) error { return s.readOption(v, e, nil) }
	}
	known := s.sharedReaders(&r)
	known["name"] = plain(parse.One(&r.name, parse.Text))
	known["weight"] = plain(parse.One(&r.weight, positive(parse.Whole[int])))
	known["method"] = plain(parse.One(&r.method, parseMethod))
	known["path"] = func(e entry) (err error) {
		if r.path, err = e.text(); hasScheme(r.path.value) {
			return e.fail(errors.New("want a path, such as /users: the scheme and host go in the scenario's url"))
		}
		r.path.value = strings.TrimSpace(r.path.value)
		return err
	}
	var bodyKey string
	for key, read := range map[string]func(entry, *request) error{
		"body": readBody, "json": readJSONBody, "body-file": s.readBodyFile, "body-template": s.readBodyTemplate,
	} {
		known[key] = func(e entry) error {
			if bodyKey != "" {
				return e.fail(fmt.Errorf("the request already has a body, from %s", bodyKey))
			}
			bodyKey = key
			return read(e, &r)
		}
	}
	if err = known.read(item); bodyKey != "" {
		r.method = cmp.Or(r.method, http.MethodPost)
	}
	return r, err
}

// sharedReaders reads the keys that may stand in a request or above them all.
func (s *Settings) sharedReaders(r *request) readers {
	return readers{
		"headers": func(e entry) error { return readHeaders(e, r) },
		"expect":  func(e entry) error { return s.readExpect(e, &r.expect) },
		"data":    func(e entry) error { return s.readOption(parse.One(&r.data, parse.Text).AsFile(), e, nil) },
	}
}

func readHeaders(mapping entry, r *request) error {
	entries, err := mapping.entries(strings.ToLower)
	r.header = headers{}
	for _, e := range entries {
		if err := checkHeader(e.key, ""); err != nil {
			return onLine(e.line, err)
		}
		name := http.CanonicalHeaderKey(e.key)
		if r.header[name] = nil; isNull(e.value) && e.value.Value != "" {
			continue
		}
		for _, item := range e.items() {
			value, err := item.text()
			if err != nil {
				return err
			}
			value.value = strings.TrimSpace(value.value)
			r.header[name] = append(r.header[name], value)
		}
	}
	return err
}

func readBody(e entry, r *request) error {
	if e.value.Kind != yaml.ScalarNode {
		return e.fail(errors.New("want text: put it in quotes, or use the key json for a structure"))
	}
	body, err := e.text()
	r.bodyText = &body
	return err
}

func readJSONBody(e entry, r *request) error {
	if e.value.Kind == yaml.ScalarNode {
		return e.fail(errors.New("want a mapping or a list: for JSON that is already text, use the key body"))
	}
	var b strings.Builder
	err := e.writeJSON(&b)
	r.bodyText, r.bodyType = &text{b.String(), e.line}, jsonType
	return err
}

func (s *Settings) readBodyFile(e entry, r *request) error {
	return s.readOption(&parse.Value{File: true, Read: func(path string) (err error) {
		r.body, err = s.Files.bytes("", path, maxContentFile)
		if regexp.MustCompile(`\{\{\s*(id\s*\}|seq\s*\}|random\b|data\.)`).Match(r.body[:min(len(r.body), 64<<10)]) {
			s.Load.Warnings = appendNew(s.Load.Warnings, path+" seems to hold {{values}}, but body-file sends it as it is: body-template fills them in")
		}
		return err
	}}, e, nil)
}

func (s *Settings) readBodyTemplate(e entry, r *request) error {
	return s.readOption(&parse.Value{File: true, Read: func(path string) error {
		content, err := s.Files.bytes("", path, maxSettingsFile)
		r.bodyText = &text{strings.TrimPrefix(string(content), "\ufeff"), e.line}
		return err
	}}, e, nil)
}

func (s *Settings) readExpect(mapping entry, expect *validate.Expect) error {
	places := map[string]place{"contains": asIs, "matches": inRegexp, "sha256": asIs}
	known := readers{}
	for _, o := range expectOptions(expect) {
		key := strings.TrimPrefix(o.key(), expectPrefix)
		known[key] = func(e entry) error { return s.readOption(o.Value, e, places[key]) }
	}
	delete(known, "header")
	known["headers"] = func(e entry) error { return s.readExpectedHeaders(e, expect) }
	known["json"] = func(e entry) error { return s.readExpectedJSON(e, expect) }
	before := s.filled
	err := known.read(mapping)
	expect.Private = s.filled > before
	return err
}

func (s *Settings) readExpectedHeaders(mapping entry, expect *validate.Expect) error {
	entries, err := mapping.entries(strings.ToLower)
	for _, e := range entries {
		written, err := e.text()
		if err != nil {
			return err
		}
		value, err := s.fill(written, asIs)
		if err != nil {
			return err
		}
		if err := checkHeader(e.key, value); err != nil {
			return onLine(e.line, err)
		}
		expect.Headers = append(expect.Headers, validate.HeaderValue{Name: e.key, Value: strings.TrimSpace(value)})
	}
	return err
}

func (s *Settings) readExpectedJSON(mapping entry, expect *validate.Expect) error {
	entries, err := mapping.entries(unchanged)
	for _, e := range entries {
		var b strings.Builder
		if err := e.writeJSON(&b); err != nil {
			return err
		}
		value, err := s.fill(text{b.String(), e.line}, inJSON())
		if err != nil {
			return err
		}
		expect.JSON = append(expect.JSON, validate.JSONValue{Path: strings.TrimPrefix(e.key, "$."), Value: value})
	}
	return err
}
