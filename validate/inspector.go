package validate

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
)

// Result is the judgement of one response.
type Result struct {
	Outcome Outcome
	Reason  Reason
	// Detail says what was expected and what came. It quotes the server at any
	// length, so whoever keeps it should cut it.
	Detail string

	Version, Instance string // cut to a length fit for a label
	Retries           int    // that the attempts header admits; -1 without one

	Checked  Checks // checks that applied, whether or not they held
	TooLarge Checks // checks that did not apply because of MaxBody
}

// fail keeps the first failure: checks run in their order of precedence.
func (r *Result) fail(reason Reason, detail string) {
	if r.Outcome == OK {
		r.Outcome, r.Reason, r.Detail = Invalid, reason, detail
	}
}

// A Checker holds what the Inspectors of one run share. It is safe for
// concurrent use.
type Checker struct {
	rules                 Rules
	idField, versionField jsonPath
	redact                func(string) string
	kept                  atomic.Int64 // bytes of large bodies
}

// NewChecker returns a Checker for rules that are valid. Versions and instance
// ids pass through redact, unless it is nil, before they are cut short.
func NewChecker(rules Rules, redact func(string) string) *Checker {
	if rules.IDHeader == "" {
		rules.Skip |= CheckID // no id was sent, so none can come back
	}
	return &Checker{rules: rules, idField: parsePath(rules.IDField), versionField: parsePath(rules.VersionField), redact: redact}
}

// An Inspector judges responses one after another, each as it streams in: call
// Begin, Header for each field, Write for the body, then Finish or Abandon.
// Framing is the caller's to judge. A healthy response costs no allocation.
type Inspector struct {
	checker *Checker
	rules   *Rules
	labels  labels
	body    body
	version []byte // the version header in full
	response
}

// response is what is known of the response in hand.
type response struct {
	id     string
	expect *Expect

	hasID, hasVersion, isJSON bool
	wrongID                   *string
	instance                  string
	attempts                  attempts
	encodings                 []string
	header                    http.Header // only the fields that expect names
}

// NewInspector returns an Inspector, for one goroutine at a time.
func (c *Checker) NewInspector() *Inspector {
	return &Inspector{checker: c, rules: &c.rules, labels: labels{redact: c.redact}, body: body{shared: &c.kept}}
}

// Begin starts on the response to the request with this id.
func (in *Inspector) Begin(id string, expect *Expect) {
	in.response = response{id: id, expect: expect}
	in.body.reset(expect.SHA256 != nil)
}

func named(name []byte, want string) bool {
	return len(name) == len(want) && strings.EqualFold(view(name), want)
}

// Header takes one field of the final response. It keeps neither slice.
func (in *Inspector) Header(name, value []byte) {
	if named(name, "content-type") {
		in.isJSON = isJSONType(value)
	}
	if named(name, "content-encoding") {
		in.encodings = appendEncodings(in.encodings, string(value))
	}
	if named(name, in.rules.IDHeader) {
		in.hasID = true
		if string(value) != in.id {
			in.wrongID = new(string(value))
		}
	}
	if named(name, in.rules.VersionHeader) && len(value) > 0 && !in.hasVersion {
		in.hasVersion, in.version = true, append(in.version[:0], value...)
	}
	if named(name, in.rules.InstanceHeader) {
		in.instance = in.labels.get(view(value))
	}
	if named(name, in.rules.AttemptsHeader) && len(value) > 0 {
		in.attempts.add(view(value), in.rules.AttemptsBase)
	}
	for _, want := range in.expect.Headers {
		if named(name, want.Name) {
			if in.header == nil {
				in.header = http.Header{}
			}
			in.header.Add(want.Name, string(value))
			break
		}
	}
}

func isJSONType(contentType []byte) bool {
	media, _, _ := bytes.Cut(contentType, []byte(";"))
	media = bytes.TrimSpace(media)
	return named(media, "application/json") || named(media, "text/json") || named(media[max(len(media)-5, 0):], "+json")
}

// Write takes the next part of the body, as sent. It never fails.
func (in *Inspector) Write(p []byte) (int, error) {
	in.body.add(p, in.isJSON || len(in.encodings) > 0 || in.expect.readsBody())
	return len(p), nil
}

// Abandon ends a response that did not arrive whole. The result has no
// outcome: it holds only what the headers said.
func (in *Inspector) Abandon() Result {
	in.body.release()
	return in.fromHeaders()
}

func (in *Inspector) fromHeaders() Result {
	result := Result{Instance: in.instance, Retries: in.attempts.retries()}
	if in.hasVersion {
		result.Version = in.labels.get(view(in.version))
	}
	return result
}

// Finish judges a response that arrived whole.
func (in *Inspector) Finish(status int) Result {
	defer in.body.release()
	result := in.fromHeaders()
	result.Outcome = OK

	// A range of a document is not a document.
	var doc document
	if status != http.StatusPartialContent {
		doc = in.open(&result)
	}
	id, version := doc.scalar(in.checker.idField), doc.scalar(in.checker.versionField)
	if !in.hasVersion && version.found {
		result.Version = in.labels.get(version.text)
	}
	if !in.expect.Status.Has(status) {
		result.Outcome, result.Reason, result.Checked, result.TooLarge = HTTP, Status, 0, 0
		result.Detail = strings.TrimSpace(fmt.Sprintf("expected %s, got %d %s", in.expect.Status, status, http.StatusText(status)))
		return result
	}
	in.checkID(&result, id)
	in.checkVersion(&result, version)
	in.checkPresence(&result, id, version, doc.tooLarge)
	in.checkExpectations(&result, doc)
	return result
}

// open decodes the body and parses it if it is declared as JSON.
func (in *Inspector) open(result *Result) document {
	if in.body.size == 0 {
		return document{}
	}
	if len(in.encodings) > 0 {
		known, err := in.body.decode(in.encodings)
		switch {
		case !known:
			return document{}
		case err != nil:
			result.Checked |= CheckEncoding
			result.fail(BadEncoding, err.Error())
			return document{}
		case in.body.tooLarge:
			result.TooLarge |= CheckEncoding
		default:
			result.Checked |= CheckEncoding
		}
	}
	if !in.isJSON || in.body.size == 0 {
		return document{}
	}
	doc, check := in.body.parse(), CheckJSON&^in.rules.Skip
	if doc.tooLarge {
		result.TooLarge |= check
		return doc
	}
	result.Checked |= check
	if !doc.valid && check != 0 {
		result.fail(BadJSON, "declared as JSON, but "+doc.problem())
	}
	return doc
}

func (in *Inspector) checkID(result *Result, field scalar) {
	if in.rules.Skip&CheckID != 0 || !in.hasID && !field.found {
		return
	}
	result.Checked |= CheckID
	if in.wrongID != nil {
		result.fail(IDMismatch, fmt.Sprintf(`sent %s, but header %s is "%s"`, in.id, in.rules.IDHeader, *in.wrongID))
	} else if field.found && field.text != in.id {
		result.fail(IDMismatch, fmt.Sprintf(`sent %s, but field %s is "%s"`, in.id, in.rules.IDField, field.text))
	}
}

func (in *Inspector) checkVersion(result *Result, field scalar) {
	if in.rules.Skip&CheckVersion != 0 || !in.hasVersion || !field.found {
		return
	}
	result.Checked |= CheckVersion
	if string(in.version) != field.text {
		result.fail(VersionMismatch, fmt.Sprintf(`header %s is "%s", but field %s is "%s"`,
			in.rules.VersionHeader, in.version, in.rules.VersionField, field.text))
	}
}

// checkPresence fails a required value that is in neither place, unless it may
// be in a body that was too large to search.
func (in *Inspector) checkPresence(result *Result, id, version scalar, tooLarge bool) {
	require := func(check Checks, present bool, header, field string) {
		switch {
		case in.rules.Require&check == 0 || present:
		case tooLarge:
			result.TooLarge |= check
		default:
			result.Checked |= check
			result.fail(Missing, fmt.Sprintf("expected the %s in header %s or JSON field %s, got neither",
				check, cmp.Or(header, "(none)"), cmp.Or(field, "(none)")))
		}
	}
	require(CheckID, in.hasID || id.found, in.rules.IDHeader, in.rules.IDField)
	require(CheckVersion, in.hasVersion || version.found, in.rules.VersionHeader, in.rules.VersionField)
}
