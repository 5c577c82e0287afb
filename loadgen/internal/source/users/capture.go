package users

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// maxCaptured bounds a captured value, since it is kept and sent again.
const maxCaptured = 64 << 10

// Capture takes a value from a response, for the requests that follow. Set one of
// JSON, Header and Regex. A response that lacks the value is a failure.
type Capture struct {
	Name   string
	JSON   string         // a dotted path in the body
	Header string         // a header's name
	Regex  *regexp.Regexp // the value is its first group in the body, or else its whole match
}

// ReadsBody reports whether the value is in the body.
func (c Capture) ReadsBody() bool { return c.Header == "" }

// find returns the value, or else what the response had in its place.
func (c Capture) find(resp *source.Response) (value, instead string) {
	switch {
	case c.Header != "":
		return resp.Header.Get(c.Header), "no header " + c.Header
	case resp.BodyMissing:
		return "", "a body that is too large to search, or in an unknown coding"
	case c.Regex != nil:
		instead = fmt.Sprintf("%s with no match for %s", human.Plural(len(resp.Body), "byte"), c.Regex)
		if groups := c.Regex.FindSubmatch(resp.Body); groups != nil {
			value = string(groups[min(1, len(groups)-1)])
		}
		return value, instead
	}
	field, valid := jsonpath.Get(string(resp.Body), c.JSON)
	if !valid {
		return "", "a body that is not JSON"
	}
	value, _ = field.Scalar()
	return value, "no string or number at " + c.JSON
}

// CaptureValues is the Hook that adds a step's captures to its journey.
// A capture that finds nothing fails the response. One that has failed already may
// still give values, so that they are redacted and a write can be read back.
func CaptureValues(x *Exchange) {
	resp := x.Response
	for _, c := range x.Step.Captures {
		value, instead := c.find(resp)
		if len(value) > maxCaptured {
			value, instead = "", fmt.Sprintf("a value above the limit of %d KiB", maxCaptured>>10)
		}
		resp.AddSecret(c.Name, value)
		switch {
		case value != "" && (resp.Outcome == history.OK || resp.Outcome == history.Invalid):
			x.Values[c.Name] = strings.Clone(value) // it would keep the whole body alive
		case resp.Outcome == history.OK:
			resp.Fail(history.Invalid, history.NoCapture, "expected to capture "+c.Name+", got "+instead)
		default:
			delete(x.Values, c.Name)
		}
	}
}
