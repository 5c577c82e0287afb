package links

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/css"
)

// InStyle finds a stylesheet's imports, which are of its own kind, and its fonts.
func InStyle(text []byte, base *url.URL, kind Kind) (found Found) {
	lexer := css.NewLexer(parse.NewInputBytes(text))
	var rule string   // the at-rule that is being read
	hasBlock := false // browsers ignore an import that follows one
	for {
		token, data := lexer.Next()
		switch token {
		case css.ErrorToken:
			return found
		case css.AtKeywordToken:
			rule = strings.ToLower(string(data))
		case css.LeftBraceToken:
			hasBlock = true
		case css.RightBraceToken:
			rule = ""
		case css.URLToken, css.StringToken:
			if rule == "@import" && !hasBlock {
				found.add(Resolve(base, cssURL(token, data)), Link{Kind: kind}, false)
				rule = ""
			} else if rule == "@font-face" && token == css.URLToken {
				// A browser loads one format of a font, and only when some text needs it.
				found.add(Resolve(base, cssURL(token, data)), Link{Kind: File, CORS: Anonymous}, true)
			}
		}
	}
}

var cssEscape = regexp.MustCompile(`(?s)\\(?:[0-9a-fA-F]{1,6}\s?|.)`)

func cssURL(token css.TokenType, data []byte) string {
	text := string(data)
	if token == css.URLToken {
		_, text, _ = strings.Cut(text, "(")
		text = strings.TrimSpace(strings.TrimSuffix(text, ")"))
	}
	return cssEscape.ReplaceAllStringFunc(strings.Trim(text, `"'`), func(escape string) string {
		if code, err := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32); err == nil {
			return string(rune(code))
		}
		return escape[1:]
	})
}
