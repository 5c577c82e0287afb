// Package credential recognises credentials by the names that they go by.
package credential

import (
	"iter"
	"regexp"
)

var name = regexp.MustCompile(`(?i)authorization|cookie|token|secret|passw(or)?d|passphrase|credential|jwt|` +
	`signature|session|[cx]srf|(api|access|private|subscription)[-_]?key|` +
	`(^|[-_\[])(auth|pass|pwd|sig|otp)($|[-_\]])|^key$`)

// IsName reports whether a header, a parameter, a field or a variable holds a
// credential. "keyword", "author" and "Idempotency-Key" do not.
func IsName(text string) bool { return name.MatchString(text) }

// In each of these, the first group is a field's name and the second its value.
var fieldForms = []*regexp.Regexp{
	regexp.MustCompile(`"([\w.-]+)"\s*:\s*"((?:[^"\\]|\\.)+)`),                         // JSON
	regexp.MustCompile(`(?:^|[?&#])([\w.%\[\]-]+)=([^&\s"'<]+)`),                       // a query or a form
	regexp.MustCompile(`; name="([^"]+)"\r\n(?:[^\r]+\r\n)*\r\n([^\r]+)`),              // a multipart form
	regexp.MustCompile(`name=["']([^"']+)["'][^<>]*?(?:value|content)=["']([^"'<>]+)`), // HTML
	regexp.MustCompile(`<(?:\w+:)?([\w-]+)>([^<]+)</`),                                 // XML
}

// Field is a credential in a text.
type Field struct {
	Name, Value string
	Offset      int // of Value, which is still escaped as the text has it
}

// Fields yields the credentials in a URL or a body.
func Fields(text string) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for _, form := range fieldForms {
			for _, at := range form.FindAllStringSubmatchIndex(text, -1) {
				field := Field{Name: text[at[2]:at[3]], Value: text[at[4]:at[5]], Offset: at[4]}
				if IsName(field.Name) && !yield(field) {
					return
				}
			}
		}
	}
}
