package export

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// appendMillis writes d exactly, with no more decimals than it needs.
func appendMillis(b []byte, d time.Duration) []byte {
	us := uint64(max(0, d.Microseconds()))
	b = strconv.AppendUint(b, us/1000, 10)
	us %= 1000
	if us == 0 {
		return b
	}
	b = append(b, '.', byte('0'+us/100), byte('0'+us/10%10), byte('0'+us%10))
	for b[len(b)-1] == '0' {
		b = b[:len(b)-1]
	}
	return b
}

// formulaStarts are the characters with which a spreadsheet begins a formula.
const formulaStarts = "=+-@"

func beginsFormula(text string) bool {
	return strings.IndexAny(strings.TrimLeft(text, ` "`), formulaStarts) == 0
}

// appendCell writes text so that neither a spreadsheet nor a terminal acts on
// it. unescapeCell undoes this.
func appendCell(b []byte, text string) []byte {
	if isPlainCell(text) {
		return append(b, text...)
	}
	b = append(b, '"')
	if strings.IndexByte(formulaStarts+"'", text[0]) >= 0 {
		b = append(b, '\'')
	}
	for i, r := range text {
		atEdge := i == 0 || i+len(string(r)) == len(text)
		switch {
		case r == '"':
			b = append(b, `""`...)
		case r == '\\':
			b = append(b, `\\`...)
		// Readers trim cells, and where the semicolon is the delimiter a
		// spreadsheet begins a new cell after one.
		case unicode.IsSpace(r) && atEdge, r == ';' && beginsFormula(text[i+1:]):
			b = fmt.Appendf(b, `\u%04x`, r)
		case !unicode.IsGraphic(r):
			b = append(b, safetext.Line(string(r))...)
		default:
			b = append(b, string(r)...)
		}
	}
	return append(b, '"')
}

// isPlainCell reports whether text needs neither quotes nor escapes.
func isPlainCell(text string) bool {
	for i := range len(text) {
		// This range holds the digits, the letters, '-' and '.', which are nearly all that is written.
		if c := text[i]; c < '-' || c > '~' || c == ';' || c == '\\' {
			return false
		}
	}
	return text == "" || text[0] != '=' && text[0] != '-' && text[0] != '@'
}

func unescapeCell(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.IndexByte(formulaStarts+"'", cell[1]) >= 0 {
		cell = cell[1:]
	}
	if !strings.Contains(cell, `\`) {
		return cell
	}
	if text, err := strconv.Unquote(`"` + strings.ReplaceAll(cell, `"`, `\"`) + `"`); err == nil {
		return text
	}
	return cell
}
