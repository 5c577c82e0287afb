package template

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
)

// Escaper makes a value harmless where it lands.
type Escaper func(string) string

// Place says how to escape each value in a text. It is called for the values in
// order, with the text since the last value and all the text after this one. It
// may keep state, so each text needs a Place of its own.
type Place func(before, after string) Escaper

func unchanged(value string) string { return value }

// AsIs is a place that needs no escaping.
func AsIs(_, _ string) Escaper { return unchanged }

// InRegexp is a regular expression, in which a value matches only itself.
func InRegexp(_, _ string) Escaper { return regexp.QuoteMeta }

// urlEscape is right in a path, a query and a password alike.
func urlEscape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// InTarget is a request's path and query.
func InTarget(_, _ string) Escaper { return urlEscape }

// EscapeSegment is right in a path or a query, and also keeps a value from being
// a step up the path.
func EscapeSegment(value string) string {
	if value == "." || value == ".." {
		return strings.Repeat("%2E", len(value))
	}
	return urlEscape(value)
}

// HeaderEscaper percent-encodes what would end a header's value, or a cookie's.
func HeaderEscaper(name string) Escaper {
	isCookie := strings.EqualFold(name, "Cookie")
	unsafe := func(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f || isCookie && c == ';' }
	return func(value string) string { return PercentEncode(value, unsafe) }
}

// PercentEncode encodes the bytes that are unsafe, and leaves the rest.
func PercentEncode(text string, unsafe func(byte) bool) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, c := range []byte(text) {
		if unsafe(c) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// InURL leaves a value alone where it may stand for the scheme, the host or the
// whole URL.
func InURL() Place {
	var pastHost bool
	return func(before, after string) Escaper {
		pastHost = pastHost || strings.ContainsAny(strings.Replace(before, "://", "", 1), "/?&")
		if restOfAuthority, _, _ := strings.Cut(after, "/"); pastHost || strings.Contains(restOfAuthority, "@") {
			return urlEscape
		}
		return unchanged
	}
}

// InJSON keeps a value inside its string. Outside of one, it makes it a number
// or a string of its own.
func InJSON() Place {
	var quoted, escaped bool
	return func(before, _ string) Escaper {
		for _, c := range []byte(before) {
			quoted = quoted != (c == '"' && !escaped)
			escaped = c == '\\' && !escaped
		}
		if quoted {
			return func(value string) string {
				whole := QuoteJSON(value)
				return whole[1 : len(whole)-1]
			}
		}
		return func(value string) string {
			if strings.Trim(value, "+-.0123456789eE") == "" && json.Valid([]byte(value)) {
				return value
			}
			return QuoteJSON(value)
		}
	}
}

// QuoteJSON returns a value as a JSON string.
func QuoteJSON(value string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}

// FormType is the Content-Type of a form.
const FormType = "application/x-www-form-urlencoded"

// FormEncode encodes a form's name or value as it was written, and leaves its variables and values to be filled in.
func FormEncode(text string) string {
	var b strings.Builder
	done := 0
	for start, end := range markers(text) {
		b.WriteString(url.QueryEscape(text[done:start]))
		switch found := text[start:end]; found {
		case "$${":
			b.WriteString(url.QueryEscape("${"))
		case "{{{{":
			b.WriteString(url.QueryEscape("{{"))
		default:
			if m := variable.FindStringSubmatch(found); m != nil && m[2] != "" { // a default is filled in as it is
				found = "${" + m[1] + ":-" + url.QueryEscape(m[2][len(":-"):]) + "}"
			}
			b.WriteString(found)
		}
		done = end
	}
	return b.String() + url.QueryEscape(text[done:])
}

var looksLikeJSON = regexp.MustCompile(`^\s*(\[|\{\s*")`)

// LooksLikeJSON goes by how a body begins.
func LooksLikeJSON(body string) bool { return looksLikeJSON.MatchString(body) }

// InBody goes by the body's type, or by its looks if it declares none.
func InBody(contentType, body string) Place {
	switch {
	case strings.Contains(contentType, "json"), contentType == "" && LooksLikeJSON(body):
		return InJSON()
	case strings.HasPrefix(contentType, FormType):
		return InTarget
	case strings.Contains(contentType, "xml"), strings.Contains(contentType, "html"):
		return func(_, _ string) Escaper { return html.EscapeString }
	}
	return AsIs
}
