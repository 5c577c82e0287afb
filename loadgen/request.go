package loadgen

import (
	"net/http"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate"
)

// Request is one kind of request in the mix. Only URL must be set.
type Request struct {
	Class  string // requests of a class are reported together; "default" if empty
	Weight int    // its share of the mix; 1 if zero
	Method string // GET if empty
	URL    string // user:password in it becomes basic authentication
	// Header is sent as given. Host and User-Agent replace the defaults.
	Header http.Header
	Body   []byte
	Expect validate.Expect
	// FollowRedirects follows up to 10 redirects as curl does, with cookies. The chain has one record and one timeout.
	FollowRedirects bool

	// Vary, if set, supplies the parts that differ from request to request. It
	// is called concurrently, and must be quick: it runs on the schedule's time.
	// An illegal target or header ends the run with an error.
	Vary func(Turn) Variation

	// Steps make this a journey, of which only Class and Weight are used besides.
	// Its steps share cookies and captured values, and one that fails ends it.
	Steps []Step
	// Capture takes values from the response, for Verify and for later steps.
	Capture []Capture
	// Verify makes this a write, which is read back after the load.
	Verify *Verify
	// Assets keeps fetching the scripts, stylesheets and preloads that the
	// response's HTML names.
	Assets bool
}

type (
	// Turn identifies one sending of a Request: by Seq, its position in the whole schedule; Nth, how often the Request
	// came due before; the request's ID; its User, from 0; and the values Captured so far.
	Turn = source.Turn
	// Variation replaces the Target (the escaped path and query), the whole Header or the Body of a Request for one
	// sending. A zero field leaves its part as it is.
	Variation = source.Variation
	// Capture takes the value Name from a response, for the requests that follow: by its JSON path, its Header or a
	// Regex. A response that lacks the value is a failure.
	Capture = users.Capture
)

// Step is one request of a journey or a login. Its Class is its name: the step
// "pay" of the journey "checkout" is reported as the class "checkout.pay". A step
// without a name has its position, from 1. It has no Weight or Steps.
type Step struct {
	Request
	// After is the pause between the end of the previous step and this one.
	After time.Duration
}

// Verify says how to read a write back once the load has ended.
type Verify struct {
	// Request asks for the write. Only its Method, URL, Header, Body, Vary and
	// FollowRedirects are used. Vary gets the write's Turn, with the write's own captures as well.
	Request Request
	// Count is the JSON path of a number or a list that says how many copies of
	// the write exist. Without it, a 2xx status is one copy. A 404 or 410 is none.
	Count string
	// Within is how long a write may take to appear.
	Within time.Duration
}

// Users take turns to send a run's requests. Each keeps its own cookies, and the
// values that its login captured. The zero value is no users.
type Users struct {
	// Count is the number of users of all shards together. If it is zero and
	// there is a Login, each shard has one.
	Count int
	// Login holds the steps that each user takes before the load, and again when
	// its session is lost or about to expire. Their Turn has the user's number
	// as its Seq and Nth. A step that expects no particular status accepts a
	// redirect.
	Login []Step
	// Relogin, if set, is the longest that a user keeps a session.
	Relogin time.Duration
}

// Stream is a kind of connection that a run holds open, and reopens when it ends.
// Only URL must be set.
type Stream struct {
	// URL is ws:// or wss:// for a WebSocket, http:// or https:// for server-sent
	// events, and grpc:// or grpcs:// for a server-streaming gRPC method.
	URL string
	// Count is how many to hold open, of all shards together; 10 if zero.
	Count  int
	Header http.Header
	// Send holds text messages that are sent on each new WebSocket.
	Send []string
	// Body is a gRPC method's request message, as JSON.
	Body []byte
	// Seq is the path of a JSON field that rises by one with each message, across
	// reconnects. "event-id" means the id of server-sent events.
	Seq string

	// Vary, if set, supplies the parts that differ from stream to stream. It is
	// called for each attempt to open one, with the stream's number as Seq and Nth.
	Vary func(Turn) Variation
}
