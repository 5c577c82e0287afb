package validate

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/jsonpath"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// Expect is what a user asks of a response. The zero value asks for a 2xx
// status. Expectations about the body apply to it after decompression.
type Expect struct {
	Status   Statuses
	Headers  []HeaderValue
	Contains []string
	Matches  []*regexp.Regexp
	JSON     []JSONValue
	MinSize  int64
	MaxSize  *int64
	SHA256   *[32]byte
	// Private keeps the values expected, and those that came, out of a
	// failure's detail.
	Private bool
}

// HeaderValue expects a header or a trailer to have a value, or just to be there
// if Value is empty.
type HeaderValue struct{ Name, Value string }

// JSONValue expects the value at a dotted path to equal Value, which is JSON
// text: `"ok"`, `3`, `null`. Value may also be Present or Absent.
type JSONValue struct{ Path, Value string }

// These stand in place of a JSONValue's Value. Neither is JSON.
const (
	Present = "present" // and not null, "", [] or {}
	Absent  = "absent"  // or null
)

func (e *Expect) show(value string) string {
	if e.Private {
		return "***"
	}
	return value
}

func (e *Expect) readsBody() bool { return len(e.Contains)+len(e.Matches)+len(e.JSON) > 0 }

func (e *Expect) measuresBody() bool { return e.MinSize > 0 || e.MaxSize != nil || e.SHA256 != nil }

func (in *Inspector) checkExpectations(result *Result, doc *document) {
	if len(in.expect.Headers) == 0 && !in.expect.readsBody() && !in.expect.measuresBody() {
		return
	}
	problem, known := in.unmetHeader(), true
	if problem == "" {
		problem, known = in.unmetBody(doc)
	}
	if !known {
		result.TooLarge |= history.CheckExpect
		return
	}
	result.Checked |= history.CheckExpect
	if problem != "" {
		result.fail(history.Unexpected, problem)
	}
}

func (in *Inspector) unmetHeader() string {
	for _, want := range in.expect.Headers {
		got := in.expected.Values(want.Name)
		joined := strings.Join(got, ", ")
		switch {
		case len(got) == 0:
			return fmt.Sprintf("expected header %s, got none", want.Name)
		case want.Value == "" || want.Value == joined || slices.Contains(got, want.Value):
		case strings.EqualFold(want.Name, "Set-Cookie"):
			return "header Set-Cookie has another value than expected" // either may be a credential
		default:
			return fmt.Sprintf(`expected header %s to be "%s", got "%s"`,
				want.Name, in.expect.show(want.Value), in.expect.show(joined))
		}
	}
	return ""
}

// unmetBody describes the first expectation that the body does not meet. If the
// body could not be read, that may not be known.
func (in *Inspector) unmetBody(doc *document) (problem string, known bool) {
	expect := in.expect
	decoded := len(in.codings) > 0 && !doc.partial && doc.Obstacle != content.UnknownCoding
	unread := doc.unseen() && len(doc.Bytes) == 0
	switch {
	case decoded && expect.MaxSize != nil && doc.AtLeast > *expect.MaxSize:
		return fmt.Sprintf("expected a body of at most %d bytes, got %d or more", *expect.MaxSize, doc.AtLeast), true
	case decoded && unread:
		return "", !expect.measuresBody() && !expect.readsBody()
	case decoded:
		problem = expect.unmetMeasure(doc.size(), doc.sum256)
	default:
		problem = expect.unmetMeasure(in.body.Size(), func() []byte { return in.sum.Sum(nil) })
	}
	if problem == "" && unread {
		return "", !expect.readsBody()
	}
	if problem == "" {
		problem = expect.unmetContent(doc)
	}
	if problem == "" && doc.digest != nil {
		return "", !expect.needsWhole(doc)
	}
	// Bytes in an unknown coding can meet an expectation, but cannot disprove one.
	return problem, problem == "" || doc.Obstacle != content.UnknownCoding
}

func (e *Expect) unmetMeasure(size int64, digest func() []byte) string {
	if size < e.MinSize {
		return fmt.Sprintf("expected a body of at least %d bytes, got %d", e.MinSize, size)
	}
	if e.MaxSize != nil && size > *e.MaxSize {
		return fmt.Sprintf("expected a body of at most %d bytes, got %d", *e.MaxSize, size)
	}
	if e.SHA256 != nil {
		if got := digest(); !bytes.Equal(got, e.SHA256[:]) {
			return fmt.Sprintf("expected SHA-256 %x, got %x", *e.SHA256, got)
		}
	}
	return ""
}

func (e *Expect) unmetContent(doc *document) string {
	for _, want := range e.Contains {
		if !doc.contains(want) {
			return fmt.Sprintf(`expected "%s" in the body, got %d bytes without it`, e.show(want), doc.size())
		}
	}
	for _, want := range e.Matches {
		if doc.digest == nil && !content.Matches(want, doc.Bytes) {
			return fmt.Sprintf("expected the body to match %s, got %d bytes that do not",
				e.show(want.String()), doc.size())
		}
	}
	for i, want := range e.JSON {
		if !doc.validJSON {
			return fmt.Sprintf("expected JSON with %s, but %s", want.Path, doc.jsonProblem())
		}
		switch got := doc.expected[i].Value; {
		case want.needsMoreThan(doc.expected[i]) || want.isMetBy(got):
		case !got.Exists():
			return fmt.Sprintf("expected %s to be %s, got no such field", want.Path, e.show(want.Value))
		default:
			return fmt.Sprintf("expected %s to be %s, got %s", want.Path, e.show(want.Value), e.show(string(got)))
		}
	}
	return ""
}

// needsWhole reports whether a digest leaves an expectation open.
func (e *Expect) needsWhole(doc *document) bool {
	for i, want := range e.JSON {
		if want.needsMoreThan(doc.expected[i]) {
			return true
		}
	}
	return len(e.Matches) > 0
}

// needsMoreThan reports whether too little of a value was kept to judge it. Its start
// shows that it is there, and that it is not empty unless it holds only spaces.
func (v JSONValue) needsMoreThan(got jsonpath.Field) bool {
	if !got.Cut || v.Value == Absent {
		return false
	}
	return v.Value != Present || len(strings.TrimSpace(string(got.Value[1:]))) <= 1
}

func (v JSONValue) isMetBy(got jsonpath.Value) bool {
	switch v.Value {
	case Absent:
		return !got.Exists() || got == "null"
	case Present:
		return got.Exists() && got != "null" && !got.IsEmpty()
	default:
		return got.Exists() && got.Equal(jsonpath.Value(v.Value))
	}
}
