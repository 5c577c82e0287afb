package jsonpath

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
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

func skipSpace(text string, i int) int {
	for ; uint(i) < uint(len(text)); i++ {
		if c := text[i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			break
		}
	}
	return i
}

// skipValue passes over one value of any kind. It does not recurse, so any
// depth of nesting is safe.
func (s *scanner) skipValue(i int) int {
	text := s.text
	var closer byte              // ends the innermost open object or list; zero if none is open
	outer := make([]byte, 0, 32) // the closers of those around it
	for {
		if closer == '}' {
			if byteAt(text, i) != '"' {
				return invalid
			}
			if i = skipSpace(text, skipString(text, i+1)); byteAt(text, i) != ':' {
				return invalid
			}
			i = skipSpace(text, i+1)
		}
		switch c := byteAt(text, i); c {
		case '"':
			i = skipString(text, i+1)
		case '{', '[':
			if i = skipSpace(text, i+1); byteAt(text, i) != closerOf(c) {
				outer = append(outer, closer)
				closer = closerOf(c)
				continue
			}
			i++
		case 't':
			i = skipWord(text, i, "true")
		case 'f':
			i = skipWord(text, i, "false")
		case 'n':
			i = skipWord(text, i, "null")
		default:
			i = skipNumber(text, i)
		}
		// A value has ended. Close all that ends with it, up to the next comma.
		for {
			if closer == 0 {
				return i
			}
			i = skipSpace(text, i)
			c := byteAt(text, i)
			i++
			if c == ',' {
				break
			}
			if c != closer {
				return invalid
			}
			closer, outer = outer[len(outer)-1], outer[:len(outer)-1]
		}
		i = skipSpace(text, i)
		s.pauseIfDue(i)
	}
}

func skipWord(text string, i int, word string) int {
	if !strings.HasPrefix(text[i:], word) {
		return invalid
	}
	return i + len(word)
}

func skipNumber(text string, i int) int {
	if byteAt(text, i) == '-' {
		i++
	}
	if byteAt(text, i) == '0' {
		i++
	} else {
		i = skipDigits(text, i)
	}
	if byteAt(text, i) == '.' {
		i = skipDigits(text, i+1)
	}
	if c := byteAt(text, i); c == 'e' || c == 'E' {
		i++
		if sign := byteAt(text, i); sign == '+' || sign == '-' {
			i++
		}
		i = skipDigits(text, i)
	}
	return i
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

// skipString starts after the opening quote.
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
		word := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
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
