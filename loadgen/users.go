package loadgen

import (
	"errors"
	"regexp"
	"time"
)

// ErrLogin is wrapped by the error of a run that ended because a user could not
// log in before the load.
var ErrLogin = errors.New("could not log in")

// Users take turns to send a run's requests. Each keeps its own cookies, and the
// values that its login captured. The zero value is no users.
type Users struct {
	// Count is the number of users of all shards together. If it is zero and
	// there is a Login, each shard has one.
	Count int
	// Login holds the steps that each user takes before the load, and again when
	// its session is lost or about to expire. Their Turn has the user's number
	// as its Seq and Nth. A step that expects no particular status accepts a
	// redirect, which is not followed.
	Login []Step
	// Relogin, if set, is the longest that a user keeps a session.
	Relogin time.Duration
}

// Step is one request of a journey or a login. Its Class is its name: the step
// "pay" of the journey "checkout" is reported as the class "checkout.pay". A step
// without a name has its position, from 1. It has no Weight or Steps.
type Step struct {
	Request
	// After is the pause between the end of the previous step and this one.
	After time.Duration
}

// Capture takes a value from a response, for the requests that follow. Set one of
// JSON, Header and Regex. A response that lacks the value is a failure.
type Capture struct {
	Name   string
	JSON   string         // a dotted path in the body
	Header string         // a header's name
	Regex  *regexp.Regexp // the value is its first group in the body, or else its whole match
}

// Captured holds the values that a user's login and a journey's earlier steps
// have captured. They are the server's text, so escape them for where they land.
type Captured interface {
	Lookup(name string) (value string, found bool)
}

// Verify says how to read a write back once the load has ended.
type Verify struct {
	// Request asks for the write. Only its Method, URL, Header, Body and Vary are
	// used. Vary gets the write's Turn, with the write's own captures as well.
	Request Request
	// Count is the JSON path of a number or a list that says how many copies of
	// the write exist. Without it, a 2xx status is one copy. A 404 or 410 is none.
	Count string
	// Within is how long a write may take to appear.
	Within time.Duration
}
