// Package safetext keeps text that others supplied from acting as anything
// but text.
package safetext

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clip returns valid UTF-8 of about limit bytes at most, ending in an ellipsis
// if it had to cut.
func Clip(s string, limit int) string {
	if len(s) > limit {
		for limit > 0 && !utf8.RuneStart(s[limit]) {
			limit--
		}
		s = s[:limit] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// Label returns valid UTF-8 of at most 200 bytes. Longer text is cut and ends in a
// digest of the whole, so that two labels are equal only if their texts were.
// The label of a label is itself.
func Label(s string) string {
	const limit, kept = 200, 180
	valid := strings.ToValidUTF8(s, "\uFFFD")
	if len(valid) <= limit {
		return valid
	}
	digest := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%s%x", Clip(valid, kept), digest[:6])
}

// Line returns s with every character that a terminal would obey rather than
// show, line breaks and direction overrides included, written as a Go escape.
func Line(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
