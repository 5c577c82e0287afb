package validate

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/validate/internal/content"
)

const (
	// This is over twice what a record keeps, since redacting may shorten it further.
	maxExcerpt = 512
	// The end of a body's start may be the first part of a credential, which cannot
	// be recognised. This much of it is not used.
	unsafeEnd = 1 << 10
)

// excerpt returns the line that best says what an error's body is about, given
// its start and its full size. It is empty for a body that is not text.
func excerpt(start []byte, size int64, media mediaType, redact func(string) string) string {
	start = start[:min(len(start), content.StartSize)]
	text := redact(string(start)) // first, since every step below could break up a credential
	if int64(len(start)) < size {
		text = dropLastWord(text[:max(len(text)-unsafeEnd, 0)])
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r < '\t' }):
		return ""
	case media == mediaHTML && strings.Contains(text, "<"):
		text = titleOrFirstText(text)
	case strings.IndexAny(text, "{[<") == 0:
		// The first line of JSON or XML is often a lone bracket, so take them all.
		text = strings.Join(strings.Fields(text), " ")
	}
	line, _, _ := strings.Cut(text, "\n")
	if len(line) > maxExcerpt {
		line = dropLastWord(line[:maxExcerpt])
	}
	return secret.RedactFields(strings.TrimRightFunc(line, unicode.IsSpace))
}

// dropLastWord removes a word that may have been cut. Half a credential could no
// longer be recognised and redacted.
func dropLastWord(text string) string {
	return text[:strings.LastIndexAny(text, " \t\n\"<>")+1]
}

func titleOrFirstText(page string) string {
	var firstText, element string
	for tokens := html.NewTokenizer(strings.NewReader(page)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return firstText
		case html.StartTagToken:
			name, _ := tokens.TagName()
			element = string(name)
		case html.TextToken:
			text := strings.TrimSpace(string(tokens.Text()))
			switch {
			case text == "" || element == "script" || element == "style":
			case element == "title" && !strings.EqualFold(text, "error"): // Express gives all its errors this title
				return strings.Join(strings.Fields(text), " ")
			case element != "title":
				firstText = cmp.Or(firstText, text)
			}
		default:
			element = ""
		}
	}
}
