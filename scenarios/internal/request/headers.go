package request

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Headers keep the case of their names. A name without values is not sent.
type Headers map[string][]template.Text

// LiteralHeaders returns headers that are sent as they are.
func LiteralHeaders(header http.Header) Headers {
	h := Headers{}
	for name, values := range header {
		h[name] = nil
		for _, value := range values {
			h[name] = append(h[name], template.Text{Value: value})
		}
	}
	return h
}

// Get finds a name in any case.
func (h Headers) Get(name string) (values []template.Text, found bool) {
	for key, values := range h {
		if strings.EqualFold(key, name) {
			return values, true
		}
	}
	return nil, false
}

// With returns h with each header that top names replaced. It changes neither,
// and the result may be one of them.
func (h Headers) With(top Headers) Headers {
	if len(top) == 0 {
		return h
	}
	if len(h) == 0 {
		return top
	}
	merged := Headers{}
	for name, values := range h {
		if _, replaced := top.Get(name); !replaced {
			merged[name] = values
		}
	}
	maps.Copy(merged, top)
	return merged
}

// CheckHeader reports why a header cannot be sent. It does not quote the value.
func CheckHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header is 'Name: value', and its name is one word")
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s holds a line break or another control character", name)
	}
	return nil
}

// AddHeaderLine reads a line as curl's -H does: "Name:" removes a header, and
// "Name;" sends an empty one.
func AddHeaderLine(header http.Header, line string) error {
	name, value, hasColon := strings.Cut(line, ":")
	if !hasColon {
		var empty bool
		if name, empty = strings.CutSuffix(strings.TrimSpace(line), ";"); !empty {
			return errors.New("a header is 'Name: value', and this has no colon")
		}
	}
	name = http.CanonicalHeaderKey(strings.Trim(name, " \t"))
	value = strings.Trim(value, " \t")
	if hasColon && value == "" {
		header[name] = nil
	} else {
		header[name] = append(header[name], value)
	}
	return CheckHeader(name, value)
}
