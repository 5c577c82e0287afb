package validate

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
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

// HeaderValue expects a header to have a value, or just to be there if Value
// is empty.
type HeaderValue struct{ Name, Value string }

// JSONValue expects the value at a dotted path to equal Value, which is JSON
// text: `"ok"`, `3`, `null`.
type JSONValue struct{ Path, Value string }

func (e *Expect) show(value string) string {
	if e.Private {
		return "***"
	}
	return value
}

func (e *Expect) readsBody() bool { return len(e.Contains)+len(e.Matches)+len(e.JSON) > 0 }

func (e *Expect) measuresBody() bool { return e.MinSize > 0 || e.MaxSize != nil || e.SHA256 != nil }

func (in *Inspector) checkExpectations(result *Result, doc document) {
	expect, b := in.expect, &in.body
	if len(expect.Headers) == 0 && !expect.readsBody() && !expect.measuresBody() {
		return
	}
	if len(expect.JSON) > 0 && !doc.valid {
		doc = b.parse() // whatever type it was declared as
	}
	canMeasure, canRead := !b.tooLarge || !b.encoded, !b.tooLarge && !doc.tooLarge
	problem := in.unmetHeader()
	if problem == "" && canMeasure {
		problem = expect.unmetMeasure(b)
	} else if problem == "" && expect.MaxSize != nil && b.atLeast > *expect.MaxSize {
		problem = fmt.Sprintf("expected a body of at most %d bytes, got %d or more", *expect.MaxSize, b.atLeast)
	}
	if problem == "" && canRead {
		problem = expect.unmetContent(b.kept.Bytes(), doc)
	}
	if problem != "" {
		result.fail(Unexpected, problem)
	} else if expect.measuresBody() && !canMeasure || expect.readsBody() && !canRead {
		result.TooLarge |= CheckExpect
		return
	}
	result.Checked |= CheckExpect
}

func (in *Inspector) unmetHeader() string {
	for _, want := range in.expect.Headers {
		got := in.header.Values(want.Name)
		if len(got) == 0 {
			return fmt.Sprintf("expected header %s, got none", want.Name)
		}
		if all := strings.Join(got, ", "); want.Value != "" && all != want.Value && !slices.Contains(got, want.Value) {
			if strings.EqualFold(want.Name, "Set-Cookie") {
				return "header Set-Cookie has another value than expected" // either may be a credential
			}
			return fmt.Sprintf(`expected header %s to be "%s", got "%s"`, want.Name, in.expect.show(want.Value), in.expect.show(all))
		}
	}
	return ""
}

func (e *Expect) unmetMeasure(b *body) string {
	if b.size < e.MinSize {
		return fmt.Sprintf("expected a body of at least %d bytes, got %d", e.MinSize, b.size)
	}
	if e.MaxSize != nil && b.size > *e.MaxSize {
		return fmt.Sprintf("expected a body of at most %d bytes, got %d", *e.MaxSize, b.size)
	}
	if e.SHA256 != nil {
		if got := b.sum.Sum(nil); !bytes.Equal(got, e.SHA256[:]) {
			return fmt.Sprintf("expected SHA-256 %x, got %x", *e.SHA256, got)
		}
	}
	return ""
}

func (e *Expect) unmetContent(content []byte, doc document) string {
	for _, want := range e.Contains {
		if !strings.Contains(view(content), want) {
			return fmt.Sprintf(`expected "%s" in the body, got %d bytes without it`, e.show(want), len(content))
		}
	}
	for _, want := range e.Matches {
		if !want.Match(content) {
			return fmt.Sprintf("expected the body to match %s, got %d bytes that do not", e.show(want.String()), len(content))
		}
	}
	for _, want := range e.JSON {
		switch got := doc.get(parsePath(want.Path)); {
		case !doc.valid:
			return fmt.Sprintf("expected JSON with %s, but %s", want.Path, doc.problem())
		case !got.Exists():
			return fmt.Sprintf("expected %s to be %s, got no such field", want.Path, e.show(want.Value))
		case !equalJSON(got, gjson.Parse(want.Value)):
			return fmt.Sprintf("expected %s to be %s, got %s", want.Path, e.show(want.Value), e.show(got.Raw))
		}
	}
	return ""
}
