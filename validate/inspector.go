// Package validate holds the checks on one response, which give it an outcome and a reason.
package validate

import (
	"crypto/sha256"
	"hash"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/internal/text/ascii"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
	"github.com/loadcheck/loadcheck/validate/shape"
)

// A Checker holds what the Inspectors of one run share. It is safe for
// concurrent use.
type Checker struct {
	rules        Rules
	versionRegex *regexp.Regexp
	redact       func(string) string
	budget       *content.Budget
	types        typeMemory
	grants       grantMemory

	warnedOf atomic.Uint32 // a bit for each content.Obstacle
}

// NewChecker returns a Checker for rules that are valid. Whatever it cuts short of
// a server's text passes through redact first, unless that is nil.
func NewChecker(rules Rules, redact func(string) string) *Checker {
	if rules.IDHeader == "" {
		rules.Skip |= history.CheckID // no id was sent, so none can come back
	}
	if redact == nil {
		redact = func(text string) string { return text }
	}
	c := &Checker{rules: rules, redact: redact, budget: content.NewBudget()}
	if rules.VersionRegex != "" {
		c.versionRegex = regexp.MustCompile(rules.VersionRegex)
	}
	return c
}

// Request is what an Inspector needs to know about the request that a response
// answers.
type Request struct {
	ID     string
	Method string
	Expect *Expect // nil asks only for a 2xx status

	// Endpoint is the same for requests that should get the same type of content:
	// those with one URL or template, and the same headers and body. If it is
	// empty, CheckType and CheckCORS do not apply.
	Endpoint string
	// Variant is the path and query that were sent, if Endpoint is a template.
	Variant string

	// GraphQL says that the request is one of GraphQL, whose errors come in the body.
	GraphQL bool
	// CrossOrigin is set if a browser would apply CORS to the response.
	CrossOrigin *CrossOrigin

	// VersionPoll says that the request only asks for the version, which may then
	// also be a short body of plain text. The response is OK if its status is as
	// expected and it names a version. No other check applies.
	VersionPoll bool
	// KeepBody asks for Result.Body, for a check of the caller's that cannot do without it.
	// ShowBody asks for it too, but leaves nothing unchecked if it cannot be kept.
	KeepBody, ShowBody bool
	// Sample asks for Result.Sample.
	Sample bool
	// KeepServer asks for Result.Server, whatever the outcome.
	KeepServer bool
}

// An Inspector judges responses one after another, each as it streams in: call
// Begin, Header for each field, Write for the body, Trailer for each
// trailing field, then Finish or Abandon. Framing is the caller's to judge. A
// healthy response costs no allocation.
type Inspector struct {
	checker *Checker
	rules   *Rules
	labels  labels
	// settled is the latest endpoint whose type needs no more noting. See checkType.
	settled endpointName
	body    content.Body
	response

	// These keep their memory from one response to the next. The header values
	// are empty if there was no such header.
	versionHeader, location, server []byte
	codings                         []string
	fields                          []jsonpath.Field
	cors                            corsFields
	cache                           cacheFields
}

// response is what is known of the response in hand.
type response struct {
	request Request
	expect  *Expect

	media    mediaType
	hasID    bool
	wrongID  *string
	instance string
	attempts attempts
	grpc     grpcFields
	expected http.Header // only the fields that expect names
	sum      hash.Hash   // of the body as sent; nil unless a digest is expected
}

// NewInspector returns an Inspector, for one goroutine at a time.
func (c *Checker) NewInspector() *Inspector {
	return &Inspector{checker: c, rules: &c.rules, labels: labels{redact: c.redact}, body: content.NewBody(c.budget)}
}

var expectSuccess Expect

// Begin starts on the response to a request.
func (in *Inspector) Begin(request Request) {
	in.response = response{request: request, expect: request.Expect}
	if in.expect == nil {
		in.expect = &expectSuccess
	}
	if in.expect.SHA256 != nil {
		in.sum = sha256.New()
	}
	in.body.Reset()
	in.versionHeader = in.versionHeader[:0]
	in.location = in.location[:0]
	in.server = in.server[:0]
	in.codings = in.codings[:0]
	in.cache.reset()
	if request.CrossOrigin != nil {
		in.cors.reset()
	}
}

// Header takes one field of the final response. It keeps neither slice.
func (in *Inspector) Header(name, value []byte) {
	switch {
	case ascii.EqualFold(name, "Content-Type"):
		in.media = parseMediaType(value)
	case ascii.EqualFold(name, "Content-Encoding"):
		in.codings = content.AppendCodings(in.codings, value)
	case ascii.EqualFold(name, "Location"):
		in.location = append(in.location[:0], value...)
	case ascii.EqualFold(name, "Server"):
		in.server = append(in.server[:0], value...)
	default:
		in.cache.note(name, value)
	}
	if in.request.CrossOrigin != nil {
		in.cors.note(name, value)
	}
	// The rules may name any header, even one of those above.
	if ascii.EqualFold(name, in.rules.IDHeader) {
		in.hasID = true
		if string(value) != in.request.ID {
			in.wrongID = new(string(value))
		}
	}
	if ascii.EqualFold(name, in.rules.VersionHeader) && len(in.versionHeader) == 0 {
		in.versionHeader = append(in.versionHeader, value...)
	}
	if ascii.EqualFold(name, in.rules.InstanceHeader) {
		in.instance = in.labels.get(view(value))
	}
	if ascii.EqualFold(name, in.rules.AttemptsHeader) {
		in.attempts.add(view(value), in.rules.AttemptsBase)
	}
	if len(in.expect.Headers) > 0 || mayBeGRPCField(name) {
		in.Trailer(name, value) // what counts in a trailer counts in a header too
	}
}

// Trailer takes one field that follows the body. Only expectations and gRPC's
// status look at those. It keeps neither slice.
func (in *Inspector) Trailer(name, value []byte) {
	in.grpc.note(name, value)
	for _, want := range in.expect.Headers {
		if ascii.EqualFold(name, want.Name) {
			if in.expected == nil {
				in.expected = http.Header{}
			}
			in.expected.Add(want.Name, string(value))
			return
		}
	}
}

// Write takes the next part of the body, as sent. It never fails.
func (in *Inspector) Write(p []byte) (int, error) {
	if in.sum != nil {
		in.sum.Write(p)
	}
	in.body.Add(p, in.keeps())
	return len(p), nil
}

// Slow reports whether Finish may take long, because the body is large, is
// compressed, or is to be searched with a regular expression. Finish may then wait
// seconds for its turn, so the caller should hold nothing that others need.
func (in *Inspector) Slow() bool {
	searched := in.checker.versionRegex != nil || len(in.expect.Matches) > 0
	size := in.body.Size()
	return in.body.Large() || len(in.codings) > 0 && size > 0 || searched && size > content.StartSize
}

// Abandon ends a response that did not arrive whole. The result has no
// outcome: it holds only what the headers said.
func (in *Inspector) Abandon() Result {
	in.body.Reset()
	return in.identify(&document{})
}

// Finish judges a response that arrived whole.
func (in *Inspector) Finish(status int) Result {
	defer in.body.Reset()
	doc := in.open(status)
	result := in.identify(&doc)
	result.Outcome = history.OK
	result.Cache, result.Stale = in.labels.get(in.cache.source()), in.cache.answer == cacheStale
	if in.keepsBody() && doc.readable() {
		result.Body = string(doc.Bytes)
	}
	in.checkStatus(&result, status, &doc)
	if result.Outcome == history.HTTP || in.request.KeepServer {
		result.Server = in.labels.get(view(in.server))
	}
	if in.request.VersionPoll {
		in.finishPoll(&result, &doc)
		return result
	}
	if result.Outcome != history.OK {
		return result
	}
	in.checkEncoding(&result, &doc)
	in.checkJSON(&result, status, &doc)
	in.checkID(&result, &doc)
	in.checkVersion(&result, &doc)
	in.checkGraphQL(&result, status, &doc)
	in.checkCORS(&result, status)
	in.checkRequired(&result, &doc)
	in.checkExpectations(&result, &doc)
	in.checkType(&result, status)
	in.noteUnread(&result, &doc)
	in.keepSample(&result, status, &doc)
	return result
}

// Result is the judgement of one response.
type Result struct {
	Outcome history.Outcome
	Reason  history.Reason
	// Detail says what was expected and what came. It quotes the server at any
	// length, so whoever keeps it should cut it.
	Detail string

	Version, Instance string // cut to a length fit for a label
	Retries           int    // that the attempts header admits; -1 without one

	// VersionGuessed says that Version is a JSON field of the default name, which
	// may be the document's own version and not the service's.
	VersionGuessed bool

	Checked history.Checks // checks that applied, whether or not they held
	// TooLarge holds the checks that could not read the body: because they need all of
	// one over MaxBody, or for a cause that a Warning has given.
	TooLarge history.Checks

	// Server is the Server header, if the outcome is HTTP or Request.KeepServer is set.
	Server string
	// Cache is the header by which a cache gave the response without asking the
	// application, as in "X-Cache: HIT". Stale says that its copy had expired.
	Cache string
	Stale bool
	// Warning says why bodies go unchecked, the first time that a Checker meets
	// each cause other than MaxBody. It may quote the server.
	Warning string
	// Body is the decoded body, if the Request asked for it and it could be read.
	Body string
	// BodyMissing says that a response which passed had a body that could not be kept.
	BodyMissing bool
	// Sample is the body of a 2xx response that passed every check, if Request.Sample asked for it.
	Sample *shape.Body
}

// fail keeps the first failure: checks run in their order of precedence.
func (r *Result) fail(reason history.Reason, detail string) {
	if r.Outcome == history.OK {
		r.Outcome = history.Invalid
		r.Reason, r.Detail = reason, detail
	}
}
