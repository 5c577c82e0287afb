// Package request has the one form in which flags, scenario files and lists of
// targets describe a request, and turns it into a loadgen.Request.
package request

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
	"github.com/loadcheck/loadcheck/validate"
)

// Request is a kind of request as it was written.
type Request struct {
	Name   string // its class
	Weight int
	Method string
	Base   *url.URL // Path goes under it; nil for the run's URL
	// Elsewhere says that Base is another service, which gets none of the run's headers or credentials.
	Elsewhere bool
	Path      template.Text // with the query
	Header    Headers
	Expect    validate.Expect
	// Follow says whether redirects are followed. It is nil if that was not said.
	Follow *bool

	Body     []byte
	BodyText *template.Text // in place of Body
	BodyFile string         // the scenario's body-file, from which Body was read
	BodyType string         // the Content-Type, unless Header has one
	// Untyped says that BodyText is sent as a form, unless it is given a type. Its looks decide how it is escaped.
	Untyped bool
	Data    string // the file that {{data.COLUMN}} comes from

	// Steps make it a journey. Its headers, expectations and data file are then
	// defaults for the steps.
	Steps   []Request
	After   time.Duration // for a step, the pause since the previous one
	Capture []loadgen.Capture
	Verify  *Verify
	Assets  *bool // nil if it was not said
}

// Verify says how to read a write back.
type Verify struct {
	Request Request
	Count   string
	Within  time.Duration
}

// Under returns r with the headers, expectations, data file and other settings
// of defaults, where it has none of its own.
func (r Request) Under(defaults Request) Request {
	r.Header = defaults.Header.With(r.Header)
	r.Expect = Overlay(defaults.Expect, r.Expect)
	r.Data = cmp.Or(r.Data, defaults.Data)
	r.Assets = cmp.Or(r.Assets, defaults.Assets)
	r.Follow = cmp.Or(r.Follow, defaults.Follow)
	return r
}

// ParseMethod reads a method in either case.
func ParseMethod(text string) (string, error) {
	method := strings.ToUpper(strings.TrimSpace(text))
	if !httpguts.ValidHeaderFieldName(method) { // both are HTTP's "token"
		return "", errors.New("a method is one word, such as GET or POST")
	}
	return method, nil
}

// Overlay returns base with each kind of expectation that top has replaced.
func Overlay(base, top validate.Expect) validate.Expect {
	if !top.Status.IsZero() {
		base.Status = top.Status
	}
	if top.Headers != nil {
		base.Headers = top.Headers
	}
	if top.Contains != nil {
		base.Contains = top.Contains
	}
	if top.Matches != nil {
		base.Matches = top.Matches
	}
	if top.JSON != nil {
		base.JSON = top.JSON
	}
	if top.MinSize != 0 || top.MaxSize != nil {
		base.MinSize, base.MaxSize = top.MinSize, top.MaxSize
	}
	if top.SHA256 != nil {
		base.SHA256 = top.SHA256
	}
	base.Private = base.Private || top.Private
	return base
}

// Stream is a kind of connection to hold open, as it was written.
type Stream struct {
	// Request opens it. Without a Base, its Path is under the run's URL.
	Request
	// FromRoot says that Path replaces the path of the run's URL.
	FromRoot bool
	// WebSocket makes an http or https URL a WebSocket's.
	WebSocket bool

	Count int // zero for the default
	Send  []string
	Seq   string
	Line  int
}

// ParseStream reads a stream's URL, or a path on the run's host.
func ParseStream(text string) (s Stream, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "/") {
		return Stream{Request: Request{Path: template.Text{Value: text}}, FromRoot: true}, nil
	}
	s.Base, err = ParseTarget(text)
	return s, err
}

// opening returns the request that opens the stream in a run with this URL.
func (s Stream) opening(runURL *url.URL) (Request, error) {
	r := s.Request
	switch {
	case r.Base != nil:
	case runURL == nil:
		return r, errors.New("the stream is only a path, and the run has no URL: give one, or the stream's whole URL")
	case s.FromRoot:
		r.Base = Origin(runURL)
	default:
		r.Base = runURL
	}
	if s.WebSocket {
		upgraded := *r.Base
		upgraded.Scheme = strings.Replace(upgraded.Scheme, "http", "ws", 1)
		r.Base = &upgraded
	}
	return r, nil
}
