package source

import (
	"net/http"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Request is a request that a source sends. Only URL must be set.
type Request struct {
	Method string // GET if empty
	URL    string // user:password in it becomes basic authentication
	// Header is sent as given, with the engine's defaults and the request's id.
	Header http.Header
	Body   []byte
	Expect *validate.Expect // nil asks for a 2xx status

	ID    string // for Do and Open: the request's id, made up if empty
	Fresh bool   // it goes on a new connection, which is then closed
	HTTP2 bool   // it goes over HTTP/2, whatever the rest of the run speaks

	// Purpose says in a transcript what a request to Do is for: "login",
	// "read-back", "asset" or "version".
	Purpose string
	// Sent, if set, is called by Open over HTTP/2 once the server's settings have
	// come and the request is on its way. From then on Open waits for the head as
	// long as its context lasts.
	Sent func()

	// Secrets are redacted in this request's record, as are the run's and those
	// in its own headers and query.
	Secrets []string
	// KeepBody asks for the response's Body.
	KeepBody bool
	// VersionPoll says that only the status and the version are wanted.
	VersionPoll bool
	// Translate, if set, sees a whole response before it is checked, with its
	// Status, Header, Trailer and Body. The checks see what it leaves there. It
	// may call Fail, which outranks them. It must be quick. A body that is
	// larger than validate.MaxBody is not translated.
	Translate func(*Response)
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
