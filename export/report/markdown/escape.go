package markdown

import (
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

var (
	word = regexp.MustCompile(`[^\p{Z}|]+`)
	// harmless matches a word that means nothing to Markdown or to a forge.
	harmless = regexp.MustCompile(`^(?:[+-]\d)?(?:[\pL\pN.,;'"()?→×…·–±≤≥]|\d%|\b[-/+]\b)*$|^/$`)
	// Some such words still become links, or lists or commands at a line's start.
	linked  = regexp.MustCompile(`(?i)www\.|gh-\d`)
	opening = regexp.MustCompile(`^(\d+)([.)](?: |$))|^(/)`)
	ticks   = regexp.MustCompile("`+")
)

// escape puts each word that could act as anything but text in a code span.
// Backslashes would not do: forges find mentions and links after rendering.
func escape(text string) string {
	text = strings.TrimSpace(safetext.Line(text))
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		core := strings.TrimRight(w, ".,;:)")
		if harmless.MatchString(core) && !linked.MatchString(w) {
			return w
		}
		rest := w[len(core):]
		if inside, ok := strings.CutPrefix(core, "("); ok {
			return "(" + codeSpan(inside) + rest
		}
		return codeSpan(core) + rest
	})
	text = opening.ReplaceAllString(text, `$1\$2$3`)
	// A pipe ends a table's cell even inside a code span, so it is in none.
	return strings.ReplaceAll(text, "|", "&#124;")
}

func codeSpan(text string) string {
	fence := "`"
	for _, run := range ticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
