package once

import (
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
)

// Only this much of a body is searched, which is far more than is shown.
const maxSearched = 64 << 10

func startOf(body []byte) []byte { return body[:min(len(body), maxSearched)] }

// redactor hides the run's secrets, and whatever has a sensitive name: whole responses are shown here, with tokens
// that nothing captured.
type redactor struct{ *secret.Redactor }

func newRedactor(known *secret.Redactor, exchanges []transcript.Exchange) redactor {
	for _, x := range exchanges {
		for _, m := range []transcript.Message{x.Sent, x.Came, {Header: x.Came.Trailer}} {
			known.Add(secret.Values(secret.InRequest(x.URL, m.Header, startOf(m.Body)))...)
		}
	}
	return redactor{known}
}

func (r redactor) text(text string) string { return secret.RedactFields(r.Redact(text)) }

func (r redactor) header(name, value string) string {
	return r.Redact(secret.RedactHeader(name, value))
}
