package validate

import (
	"errors"
	"fmt"
	"regexp"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// MaxBody is 4 MiB, the most of one body, as sent or decoded, that is held in memory;
// all the responses in flight together hold 32 times that. A larger body is checked
// as a stream, except by what needs all of it at once: patterns, KeepBody and Sample.
const MaxBody = content.MaxSize

// Rules say where a service puts the values that every response is checked
// for. An empty name means that the service has no such value. Fields are
// top-level JSON keys or dotted paths.
type Rules struct {
	IDHeader       string
	IDField        string
	VersionHeader  string
	VersionField   string
	InstanceHeader string

	// AttemptsHeader holds the proxy's list of upstreams tried, or a count
	// that is AttemptsBase when there was no retry.
	AttemptsHeader string
	AttemptsBase   int

	Require history.Checks // of CheckID and CheckVersion: absence is a failure
	Skip    history.Checks // turned off: any but CheckLength, CheckChunks and CheckExpect

	// VersionRegex finds the version in a body of any type, as the match of its
	// first group. If it is set, no header or field names the version.
	VersionRegex string
	// InstanceField names the instance, in preference to InstanceHeader.
	InstanceField string
}

const defaultVersionField = "version"

// DefaultRules returns the names that the demo backend uses.
func DefaultRules() Rules {
	return Rules{
		IDHeader: "X-Request-ID", IDField: "request_id",
		VersionHeader: "X-App-Version", VersionField: defaultVersionField,
		InstanceHeader: "X-Instance-ID",
	}
}

// Validate reports why the rules cannot be applied, if they cannot.
func (r Rules) Validate() error {
	for _, name := range []string{r.IDHeader, r.VersionHeader, r.InstanceHeader, r.AttemptsHeader} {
		if name != "" && !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%q is not a header name", name)
		}
	}
	if extra := r.Require &^ (history.CheckID | history.CheckVersion); extra != 0 {
		return fmt.Errorf("cannot require %s: only id and version can be required", extra)
	}
	const skippable = history.CheckID | history.CheckVersion | history.CheckJSON | history.CheckEncoding |
		history.CheckType | history.CheckGraphQL | history.CheckCORS | history.CheckShape
	if extra := r.Skip &^ skippable; extra != 0 {
		return fmt.Errorf(
			"cannot skip %s: only id, version, json, encoding, type, graphql, cors and shape can be skipped", extra)
	}
	if both := r.Require & r.Skip; both != 0 {
		return fmt.Errorf("%s is both required and skipped", both)
	}
	if r.Require&history.CheckID != 0 && r.IDHeader == "" {
		return errors.New("id is required, but there is no id header to send it in")
	}
	if r.AttemptsBase < 0 {
		return errors.New("the attempts base cannot be negative")
	}
	return validateVersionRegex(r.VersionRegex)
}

func validateVersionRegex(text string) error {
	pattern, err := regexp.Compile(text)
	if err != nil {
		return fmt.Errorf("the version regex: %w", err)
	}
	if text != "" && pattern.NumSubexp() == 0 {
		return fmt.Errorf(`the version regex %s has no group: put the version in parentheses, as in app-(\w+)\.js`,
			text)
	}
	return nil
}
