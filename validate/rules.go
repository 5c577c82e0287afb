package validate

import (
	"errors"
	"fmt"

	"golang.org/x/net/http/httpguts"
)

// MaxBody is the most bytes of one body, as sent or decoded, that are kept for
// inspection; all the responses in flight together keep 32 times that. A body
// that does not fit is still read to its end, and its length is checked.
const MaxBody = 4 << 20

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

	Require Checks // of CheckID and CheckVersion: absence is a failure
	Skip    Checks // of CheckID, CheckVersion and CheckJSON: turned off
}

// DefaultRules returns the names that the demo backend uses.
func DefaultRules() Rules {
	return Rules{
		IDHeader: "X-Request-ID", IDField: "request_id",
		VersionHeader: "X-App-Version", VersionField: "version",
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
	if extra := r.Require &^ (CheckID | CheckVersion); extra != 0 {
		return fmt.Errorf("cannot require %s: only id and version can be required", extra)
	}
	if extra := r.Skip &^ (CheckID | CheckVersion | CheckJSON); extra != 0 {
		return fmt.Errorf("cannot skip %s: only id, version and json can be skipped", extra)
	}
	if both := r.Require & r.Skip; both != 0 {
		return fmt.Errorf("%s is both required and skipped", both)
	}
	if r.Require&CheckID != 0 && r.IDHeader == "" {
		return errors.New("id is required, but there is no id header to send it in")
	}
	if r.AttemptsBase < 0 {
		return errors.New("the attempts base cannot be negative")
	}
	return nil
}
