package source

import (
	"net/http"
	"net/url"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Request is a compiled request. All that the engine sends is one of these. Copies share the Origin, the Header and
// the Body, so replace those and never write into them.
type Request struct {
	Method string   // GET if empty
	Origin *url.URL // the scheme, user and host. A user becomes basic authentication
	Target string   // the path and query, escaped
	// Header is sent as given, with the engine's defaults and the request's id.
	Header http.Header
	Body   []byte
	Expect *validate.Expect // nil asks for a 2xx status
	// Vary, if set, supplies the parts that For replaces.
	Vary func(Turn) Variation

	// Destination is how Origin is reached. If it is nil, the engine looks it up.
	Destination *Destination
	Endpoint    string  // as in validate.Request
	ID          string  // made up if empty
	Purpose     Purpose // of a request outside the schedule
	Fresh       bool    // it goes on a new connection, which is then closed
	HTTP2       bool    // it goes over HTTP/2, whatever the rest of the run speaks
	KeepBody    bool    // the response's Body is wanted
	ShowBody    bool    // it is wanted only to be shown, so nothing goes unchecked without it
	Baseline    bool    // it goes to the live service with which the target is compared

	// FollowRedirects asks a Journey that builds the request to give it a Chain.
	FollowRedirects bool
	Chain           Chain
	// These are set on a hop that follows a redirect. OtherOrigin says that it has left the first hop's origin.
	FirstTarget string
	OtherOrigin bool

	// Secrets are redacted in this request's record, as are the run's and those
	// in its own headers and query.
	Secrets []string
	// Sent, if set, is called by Open over HTTP/2 once the server's settings have
	// come and the request is on its way. From then on Open waits for the head as
	// long as its context lasts.
	Sent func()
	// BufferSize, if set, is that of the buffer through which Open's connection is read. Over HTTP/1 it also limits
	// a chunk's first line, and the trailers.
	BufferSize int
	// Translate, if set, sees a whole response before it is checked, with its
	// Status, Header, Trailer and Body. The checks see what it leaves there. It
	// may call Fail, which outranks them. It must be quick. Of a body that is
	// larger than validate.MaxBody it sees the start, with BodyMissing and Read, and cannot change it.
	Translate func(*Response)
}

// Chain leads one request from redirect to redirect.
type Chain interface {
	// Next takes each hop's response, and returns the hop that follows. It fails a redirect that it will not follow.
	Next(hop Request, response *Response) (next Request, goesOn bool)
}

// Follows reports whether a response is a redirect to follow. One that the request expects in place of a 200 is its
// answer.
func (r Request) Follows(status int, header http.Header) bool {
	return r.Chain != nil && isRedirect(status) && header.Get("Location") != "" &&
		(r.Expect == nil || !r.Expect.Status.Has(status) || r.Expect.Status.Has(http.StatusOK))
}

// Destination is the way to an origin, and what all requests to it share.
type Destination struct {
	Route *dial.Route
	wire.Origin
}

// Purpose says what a request outside the schedule is for.
type Purpose string

// The purposes.
const (
	Login    Purpose = "login"
	ReadBack Purpose = "read-back"
	// ControlReadBack shows whether a read-back can tell that a write is missing.
	ControlReadBack Purpose = "read-back of a write that was never made"
	Asset           Purpose = "asset"
	// VersionPoll wants only the status and the version, and no other check.
	VersionPoll Purpose = "version"
	Stream      Purpose = "stream"
	// Comparison is a scheduled request as the baseline gets it.
	Comparison Purpose = "--against"
)

// Turn identifies one sending of a request. All but ID are the same however the run is sharded.
type Turn struct {
	Seq  int64 // position in the whole schedule
	Nth  int64 // how many times this request came due before
	ID   string
	User int // which of the run's users sends it, from 0
	// Captured may be nil if the request has no user, steps or captures.
	Captured Captured
}

// Captured holds the values that a user's login and a journey's earlier steps
// have captured. They are the server's text, so escape them for where they land.
type Captured interface {
	Lookup(name string) (value string, found bool)
}

// Variation replaces parts of a request for one sending. A zero field leaves its part as it is.
type Variation struct {
	Target string      // the path and query, escaped
	Header http.Header // replaces the whole header
	Body   []byte
}

// Get returns a GET request for a URL.
func Get(u *url.URL) Request {
	return Request{Origin: &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}, Target: wire.TargetOf(u)}
}

// For returns the request of one turn.
func (r Request) For(turn Turn) Request {
	r.ID = turn.ID
	if r.Vary == nil {
		return r
	}
	v := r.Vary(turn)
	r.Vary = nil
	if v.Target != "" {
		r.Target = v.Target
	}
	if v.Header != nil {
		r.Header = v.Header
	}
	if v.Body != nil {
		r.Body = v.Body
	}
	return r
}

// URL returns the request's whole URL, which the caller may change.
func (r Request) URL() *url.URL {
	u, err := url.ParseRequestURI(r.Target)
	if err != nil {
		u = &url.URL{Path: r.Target}
	}
	u.Scheme, u.User, u.Host = r.Origin.Scheme, r.Origin.User, r.Origin.Host
	return u
}

// Response is what became of a Request.
type Response struct {
	// Record has the outcome, the status, the version and the times. The outcome
	// is Unsent if the request could not be built or the run was interrupted.
	history.Record

	// Header and Trailer hold whatever came, with credentials not yet redacted.
	Header, Trailer http.Header
	// Body is the content of a whole response, with its Content-Encoding undone.
	Body []byte
	// BodyMissing says that Body was wanted but could not be kept: it is larger
	// than validate.MaxBody, or in a coding that cannot be undone.
	BodyMissing bool

	// These are set if the request has a Chain. Hop is the URL that answered, fit to be shown, and HopID its request's id.
	Hop, HopID string
	ToLogin    bool // the redirect leads to the login, so it was not followed

	// Secrets are redacted in this record. They start as the request's.
	Secrets []string
	// Redactor is the run's, for a response that has no record to bring it the Secrets.
	Redactor *secret.Redactor
}

// AddSecret takes a cookie's or a capture's value. If it may be a credential, it is redacted in all output.
func (r *Response) AddSecret(name, value string) {
	if !secret.MayBe(name, value) {
		return
	}
	r.Secrets = append(r.Secrets, value)
	if r.Redactor != nil {
		r.Redactor.Learn(value)
	}
}

// Fail gives a response a failing outcome. The engine redacts the detail and
// cuts it short when the record enters the history.
func (r *Response) Fail(outcome history.Outcome, reason history.Reason, detail string) {
	r.Outcome = outcome
	r.Reason = reason
	r.Detail = detail
}

// IsRedirect reports whether the response sends the client to another URL.
func (r *Response) IsRedirect() bool { return isRedirect(r.Status) }

func isRedirect(status int) bool { return status/100 == 3 && status != http.StatusNotModified }

// MayWantLogin reports whether the status is one that a client gets who is not logged in.
func (r *Response) MayWantLogin() bool {
	return r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden || r.IsRedirect()
}
