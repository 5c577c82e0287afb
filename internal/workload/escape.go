package workload

import (
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strings"
)

// escaper makes a value harmless where it lands.
type escaper func(string) string

// place follows a text from its start, and says how to escape each value in it.
// It is given the text since the last value, and all that follows this one.
type place func(before, after string) escaper

func unchanged(value string) string { return value }

func asIs(_, _ string) escaper { return unchanged }

func inRegexp(_, _ string) escaper { return regexp.QuoteMeta }

// urlEscape is right in a path, a query and a password alike.
func urlEscape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// inTarget is a request's path and query.
func inTarget(_, _ string) escaper { return urlEscape }

// inURL leaves a value alone where it may stand for the scheme, the host or the
// whole URL.
func inURL() place {
	var pastHost bool
	return func(before, after string) escaper {
		pastHost = pastHost || strings.ContainsAny(strings.Replace(before, "://", "", 1), "/?&")
		if restOfAuthority, _, _ := strings.Cut(after, "/"); pastHost || strings.Contains(restOfAuthority, "@") {
			return urlEscape
		}
		return unchanged
	}
}

// inJSON keeps a value inside its string. Outside of one, it makes it a number
// or a string of its own.
func inJSON() place {
	var quoted, escaped bool
	return func(before, _ string) escaper {
		for _, c := range []byte(before) {
			quoted = quoted != (c == '"' && !escaped)
			escaped = c == '\\' && !escaped
		}
		if quoted {
			return func(value string) string {
				whole := quoteJSON(value)
				return whole[1 : len(whole)-1]
			}
		}
		return func(value string) string {
			if strings.Trim(value, "+-.0123456789eE") == "" && json.Valid([]byte(value)) {
				return value
			}
			return quoteJSON(value)
		}
	}
}

func quoteJSON(value string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}

// jsonSpellings returns the ways in which common encoders write a value inside
// a JSON string, as a server that echoes it would.
func jsonSpellings(value string) []string {
	plain := quoteJSON(value)
	forHTML, _ := json.Marshal(value)
	plain = plain[1 : len(plain)-1]
	return []string{plain, strings.ReplaceAll(plain, "/", `\/`), string(forHTML[1 : len(forHTML)-1])}
}

var looksLikeJSON = regexp.MustCompile(`^\s*(\[|\{\s*")`)

// inBody goes by the body's type, or by its looks if it declares none.
func inBody(contentType, body string) place {
	switch {
	case strings.Contains(contentType, "json"), contentType == "" && looksLikeJSON.MatchString(body):
		return inJSON()
	case strings.HasPrefix(contentType, formType):
		return inTarget
	case strings.Contains(contentType, "xml"), strings.Contains(contentType, "html"):
		return func(_, _ string) escaper { return html.EscapeString }
	}
	return asIs
}
