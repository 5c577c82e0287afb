package once

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/once/transcript"
	"github.com/loadcheck/loadcheck/internal/text/credential"
)

const (
	hidden = "***"
	// A shorter credential is hidden where it is named, but not looked for elsewhere.
	minRepeated = 4
	// Only this much of a body is searched, which is far more than is shown.
	maxSearched = 64 << 10
)

// blanker hides credentials. Besides those that the run knows, it hides whatever
// is named like one: whole headers and bodies are shown here, with tokens that
// nothing captured and passwords that no variable held.
type blanker struct {
	known   func(string) string
	repeats *strings.Replacer
}

func newBlanker(known func(string) string, exchanges []transcript.Exchange) blanker {
	secrets := map[string]bool{}
	collect := func(secret string) string {
		secrets[secret] = true
		return secret
	}
	for _, x := range exchanges {
		replaceFields(x.URL, collect)
		for _, m := range []transcript.Message{x.Sent, x.Came} {
			replaceFields(startOf(m.Body), collect)
			for name, values := range m.Header {
				for _, value := range values {
					replaceInHeader(name, value, collect)
				}
			}
		}
	}
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(maps.Keys(secrets), longestFirst) {
		if len(secret) >= minRepeated && !isCommonWord.MatchString(secret) {
			pairs = append(pairs, secret, hidden)
		}
	}
	return blanker{known, strings.NewReplacer(pairs...)}
}

// These stand in fields such as token_type, and are no secret anywhere else.
var isCommonWord = regexp.MustCompile(`^(?i:bearer|basic|true|false|null|none)$`)

func startOf(body []byte) string { return string(body[:min(len(body), maxSearched)]) }

func hide(string) string { return hidden }

func (b blanker) text(text string) string {
	return b.repeats.Replace(replaceFields(b.known(text), hide))
}

func (b blanker) header(name, value string) string {
	return b.repeats.Replace(b.known(replaceInHeader(name, value, hide)))
}

// replaceFields replaces the value of each credential in a URL or a body.
func replaceFields(text string, replace func(string) string) string {
	byOffset := func(a, b credential.Field) int { return a.Offset - b.Offset }
	var out strings.Builder
	done := 0
	for _, field := range slices.SortedFunc(credential.Fields(text), byOffset) {
		if field.Offset >= done {
			out.WriteString(text[done:field.Offset] + replace(field.Value))
			done = field.Offset + len(field.Value)
		}
	}
	return out.String() + text[done:]
}

var authScheme = regexp.MustCompile(`^(?i:basic|bearer|digest|token) +`)

// replaceInHeader replaces the credentials in a header's value. It leaves the
// names of cookies, their attributes, and a scheme such as Bearer.
func replaceInHeader(name, value string, replace func(string) string) string {
	switch name = http.CanonicalHeaderKey(name); {
	case name == "Cookie" || name == "Set-Cookie":
		pairs := strings.Split(value, ";")
		for i, pair := range pairs {
			if start := strings.Index(pair, "=") + 1; i == 0 || name == "Cookie" {
				pairs[i] = pair[:start] + replace(pair[start:])
			}
		}
		return strings.Join(pairs, ";")
	case credential.IsName(name) && !strings.HasPrefix(name, "Access-Control-"):
		scheme := authScheme.FindString(value)
		return scheme + replace(value[len(scheme):])
	}
	return replaceFields(value, replace)
}
