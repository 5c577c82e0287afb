package jsonpath

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// The functions in this file take a position in the text, check the syntax of
// what stands there, and return the position after it.

// invalid is the position returned for a syntax error. It lies past the end of
// any text, so whatever is tried there fails too, and no step needs to test for it.
const invalid = math.MaxInt / 2

// byteAt returns zero past the end of text.
func byteAt(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// closerOf returns '}' for '{', and ']' for '['.
func closerOf(opener byte) byte { return opener + 2 }

func isDigit(c byte) bool { return c-'0' <= 9 }

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func skipSpace(text string, i int) int {
	for uint(i) < uint(len(text)) && isSpace(text[i]) {
		i++
	}
	return i
}

// skipValue passes over one value of any kind. It does not recurse, so any
// depth of nesting is safe.
//
// Most of a large response's cost is here. So it is one state machine, with a
// label for each place in the grammar, and its usual paths call nothing that is
// not inlined. Calling a function for each string and number is far slower.
//
//nolint:funlen // as explained above
func (s *scanner) skipValue(i int) int {
	text := s.text
	var closer byte              // ends the innermost open object or list; zero if none is open
	outer := make([]byte, 0, 32) // the closers of those around it

value:
	switch c := byteAt(text, i); {
	case c == '"':
		if i = skipPlain(text, i+1); byteAt(text, i) == '"' {
			i++
		} else {
			i = skipString(text, i)
		}
	case isDigit(c) || c == '-':
		i = skipInteger(text, i)
		if byteAt(text, i) == '.' {
			i = skipDigits(text, i+1)
		}
		if c := byteAt(text, i); c == 'e' || c == 'E' {
			i = skipExponent(text, i+1)
		}
	case c == '{' || c == '[':
		if i = skipSpace(text, i+1); byteAt(text, i) != closerOf(c) {
			outer = append(outer, closer)
			closer = closerOf(c)
			goto member
		}
		i++
	case c == 't':
		i = skipWord(text, i, "true")
	case c == 'f':
		i = skipWord(text, i, "false")
	case c == 'n':
		i = skipWord(text, i, "null")
	case isSpace(c):
		i = skipSpace(text, i)
		goto value
	default:
		return invalid
	}

afterValue:
	if closer == 0 {
		return i
	}
	switch c := byteAt(text, i); {
	case c == ',':
		i++
		s.pauseIfDue(i)
	case c == closer:
		i++
		closer, outer = outer[len(outer)-1], outer[:len(outer)-1]
		goto afterValue
	case isSpace(c):
		i = skipSpace(text, i)
		goto afterValue
	default:
		return invalid
	}

member:
	if closer == ']' {
		goto value
	}
	if byteAt(text, i) != '"' {
		if i = skipSpace(text, i); byteAt(text, i) != '"' {
			return invalid
		}
	}
	if i = skipPlain(text, i+1); hasAt(text, i, `":`) {
		i += len(`":`)
		goto value
	}
	if i = skipSpace(text, skipString(text, i)); byteAt(text, i) != ':' {
		return invalid
	}
	i++
	goto value
}

func hasAt(text string, i int, want string) bool {
	return i+len(want) <= len(text) && text[i:i+len(want)] == want
}

func skipWord(text string, i int, word string) int {
	if !hasAt(text, i, word) {
		return invalid
	}
	return i + len(word)
}

func skipInteger(text string, i int) int {
	if text[i] == '-' {
		i++
	}
	if byteAt(text, i) == '0' {
		return i + 1
	}
	return skipDigits(text, i)
}

// skipExponent starts after the e.
func skipExponent(text string, i int) int {
	if sign := byteAt(text, i); sign == '+' || sign == '-' {
		i++
	}
	return skipDigits(text, i)
}

// skipDigits passes over one digit or more.
func skipDigits(text string, start int) int {
	i := start
	for uint(i) < uint(len(text)) && isDigit(text[i]) {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

// skipString starts anywhere inside a string, except within an escape.
func skipString(text string, i int) int {
	for {
		i = skipPlain(text, i)
		switch c := byteAt(text, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = skipEscape(text, i+1)
		case c < ' ':
			return invalid
		default:
			i++
		}
	}
}

// skipPlain passes over a string's ordinary bytes, eight at a time. It stops at a
// quote, a backslash or a control character, or near the end of the text.
func skipPlain(text string, i int) int {
	const eachByte = 0x0101010101010101
	for ; i+8 <= len(text); i += 8 {
		// The loop has checked the bounds. Slicing would check them again, and add a quarter to a scan's time.
		next := (*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))
		word := binary.LittleEndian.Uint64(next[:])
		// Subtracting n sets the top bit of the first ASCII byte that is below n.
		// Flipping bit 1 makes a quote 0x20, and leaves control characters below that.
		special := ((word ^ eachByte*2) - eachByte*0x21) | ((word ^ eachByte*'\\') - eachByte)
		if special &= ^word & (eachByte * 0x80); special != 0 {
			return i + bits.TrailingZeros64(special)>>3
		}
	}
	return i
}

// skipEscape starts after the backslash.
func skipEscape(text string, i int) int {
	switch byteAt(text, i) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for digit := 1; digit <= 4; digit++ {
			c := byteAt(text, i+digit)
			if !isDigit(c) && (c < 'a' || c > 'f') && (c < 'A' || c > 'F') {
				return invalid
			}
		}
		return i + 5
	default:
		return invalid
	}
}
