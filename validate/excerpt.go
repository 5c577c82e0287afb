package validate

import (
	"cmp"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/loadcheck/loadcheck/validate/internal/content"
)

// excerpt returns the line that best says what an error's body is about, given
// its start and its full size. It is empty for a body that is not text.
func excerpt(start []byte, size int64, media mediaType) string {
	text := string(start[:min(len(start), content.StartSize)])
	if int64(len(text)) < size {
		// Drop the word that was cut: half a credential could not be found and blanked.
		text = text[:strings.LastIndexAny(text, " \t\n\"<>")+1]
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
	return strings.TrimRightFunc(line, unicode.IsSpace)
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
