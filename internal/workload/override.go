package workload

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/validate"
)

// override holds the flags that replace parts of every request.
type override struct {
	method string
	header http.Header
	body   []byte
	expect validate.Expect
}

// apply has curl's defaults for a body: POST, as a form.
func (o override) apply(r request) request {
	r.header = r.header.with(literalHeaders(o.header))
	r.expect = overlay(r.expect, o.expect)
	if o.body != nil {
		r.body, r.bodyText = o.body, nil
		if r.method == "" {
			r.method, r.bodyType = http.MethodPost, formType
		}
	}
	r.method = cmp.Or(o.method, r.method)
	return r
}

func methods() []string {
	return []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
}

func parseMethod(text string) (string, error) {
	method := strings.ToUpper(strings.TrimSpace(text))
	if !httpguts.ValidHeaderFieldName(method) { // both are HTTP's "token"
		return "", errors.New("a method is one word, such as GET or POST")
	}
	return method, nil
}

func checkHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header is 'Name: value', and its name is one word")
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s holds a line break or another control character", name)
	}
	return nil
}

// addHeader reads what curl's -H does.
func (s *Settings) addHeader(text string) error {
	path, fromFile := strings.CutPrefix(text, "@")
	if !fromFile {
		return addHeaderLine(s.override.header, text)
	}
	content, err := s.Files.text("header", path, maxSettingsFile)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(content), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := addHeaderLine(s.override.header, line); err != nil {
			return fmt.Errorf("%s: %w", path, onLine(i+1, err))
		}
	}
	return nil
}

// addHeaderLine takes "Name:" to remove a header, and "Name;" for an empty one.
func addHeaderLine(header http.Header, line string) error {
	name, value, hasColon := strings.Cut(line, ":")
	if !hasColon {
		var empty bool
		if name, empty = strings.CutSuffix(strings.TrimSpace(line), ";"); !empty {
			return errors.New("a header is 'Name: value', and this has no colon")
		}
	}
	name, value = http.CanonicalHeaderKey(strings.Trim(name, " \t")), strings.Trim(value, " \t")
	if hasColon && value == "" {
		header[name] = nil
	} else {
		header[name] = append(header[name], value)
	}
	return checkHeader(name, value)
}

func (s *Settings) setBody(text string) (err error) {
	s.override.body = []byte(text)
	if path, fromFile := strings.CutPrefix(text, "@"); fromFile {
		s.override.body, err = s.Files.bytes("body", path, maxContentFile)
	}
	return err
}
