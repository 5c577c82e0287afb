// Package users plays journeys, and keeps the users who take them logged in.
package users

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

// maxCaptured bounds a captured value, since it is kept and sent again.
const maxCaptured = 64 << 10

// Step is one request of a journey or a login.
type Step struct {
	Class    string
	After    time.Duration
	Build    Builder
	Captures []Capture
	// KeepBody asks for the response's body, for the Observers.
	KeepBody bool
	// Observers see each exchange of a journey's step that was started.
	Observers []func(*Exchange)
}

// Builder makes the request for one turn, without its cookies.
type Builder func(Turn) (source.Request, error)

// Turn is all that a request may depend on.
type Turn struct {
	Seq, Nth int64
	ID       string
	User     int
	Captured Captured
}

// Captured finds captured values by name.
type Captured interface {
	Lookup(name string) (value string, found bool)
}

// Capture says where in a response a value is. One of JSON, Header and Regex is set.
type Capture struct {
	Name   string
	JSON   string
	Header string
	Regex  *regexp.Regexp
}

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

// capture adds the step's captures to values. A capture that finds nothing fails
// the response. A response that has failed already may still give values, so
// that they are redacted and a write can be read back.
func (s *Step) capture(resp *source.Response, values map[string]string) {
	for _, c := range s.Captures {
		value, instead := c.find(resp)
		if len(value) > maxCaptured {
			value, instead = "", fmt.Sprintf("a value above the limit of %d KiB", maxCaptured>>10)
		}
		resp.AddSecret(c.Name, value)
		switch {
		case value != "" && (resp.Outcome == history.OK || resp.Outcome == history.Invalid):
			values[c.Name] = strings.Clone(value) // it would keep the whole body alive
		case resp.Outcome == history.OK:
			resp.Fail(history.Invalid, history.NoCapture, "expected to capture "+c.Name+", got "+instead)
		default:
			delete(values, c.Name)
		}
	}
}

func (s *Step) readsBody() bool {
	return s.KeepBody || slices.ContainsFunc(s.Captures, func(c Capture) bool { return c.Header == "" })
}
