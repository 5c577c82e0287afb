package secret

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text may have been escaped this many times over: a URL in JSON in a log line.
const maxLayers = 3

// decoding is a text with some of its escapes undone.
type decoding struct {
	text string
	// sources has, for each byte of text, the part of the original that it came
	// from. It is nil for the original itself.
	sources []span
	layers  int // of escaping that have been undone
}

// source returns the part of the original text that a part of the decoding came from.
func (r decoding) source(part span) span {
	if r.sources == nil {
		return part
	}
	return span{r.sources[part.start].start, r.sources[part.end-1].end}
}

// escaping is one way to escape characters.
type escaping struct {
	openers string // the characters with which an escape begins
	// undo reads the escape at the start of text. Its length is zero if it is none.
	undo func(text string) (plain string, length int)
}

var escapings = []escaping{
	{`\`, undoBackslash},
	{"%", undoPercent},
	{"%+", undoForm},
	{"&", undoEntity},
}

// decodings yields text as it is, and with each sequence of escapings and encodings undone. Each is tried apart,
// since a secret may itself hold what looks like an escape.
func decodings(text string) iter.Seq[decoding] {
	return func(yield func(decoding) bool) {
		seen := map[string]bool{"": true, text: true}
		queue := []decoding{{text: text}}
		for i := 0; i < len(queue) && yield(queue[i]); i++ {
			if queue[i].layers == maxLayers {
				continue
			}
			for _, next := range append(queue[i].unescaped(), queue[i].decoded()) {
				if !seen[next.text] {
					seen[next.text] = true
					queue = append(queue, next)
				}
			}
		}
	}
}

// Unescaped returns text as it is, and with each kind of escape in it undone.
func Unescaped(text string) []string {
	forms := []string{text}
	for _, r := range (decoding{text: text}).unescaped() {
		if !slices.Contains(forms, r.text) {
			forms = append(forms, r.text)
		}
	}
	return forms
}

func (r decoding) unescaped() (all []decoding) {
	for _, e := range escapings {
		if strings.ContainsAny(r.text, e.openers) {
			all = append(all, e.undoAll(r))
		}
	}
	return all
}

func (e escaping) undoAll(r decoding) decoding {
	var out strings.Builder
	sources := make([]span, 0, len(r.text))
	for at := 0; at < len(r.text); {
		plain, length := r.text[at:at+1], 1
		if strings.Contains(e.openers, plain) {
			if undone, n := e.undo(r.text[at:]); n > 0 {
				plain, length = undone, n
			}
		}
		out.WriteString(plain)
		for range len(plain) {
			sources = append(sources, r.source(span{at, at + length}))
		}
		at += length
	}
	return decoding{text: out.String(), sources: sources, layers: r.layers + 1}
}

// undoBackslash reads the escapes of JSON, JavaScript, C, Go, Python and shells.
func undoBackslash(text string) (plain string, length int) {
	const unitLength = len(`\uD83D`)
	if high, ok := utf16Unit(text); ok && utf16.IsSurrogate(high) {
		if low, ok := utf16Unit(text[unitLength:]); ok {
			return string(utf16.DecodeRune(high, low)), 2 * unitLength
		}
	}
	char, isRune, rest, err := strconv.UnquoteChar(text, 0)
	switch {
	case err == nil && isRune:
		return string(char), len(text) - len(rest)
	case err == nil:
		return string([]byte{byte(char)}), len(text) - len(rest)
	case len(text) > 1:
		return text[1:2], 2 // a character that stands for itself, as in \/
	default:
		return "", 0
	}
}

// utf16Unit reads \uXXXX at the start of text.
func utf16Unit(text string) (unit rune, ok bool) {
	digits, ok := strings.CutPrefix(text, `\u`)
	if !ok || len(digits) < 4 {
		return 0, false
	}
	value, err := strconv.ParseUint(digits[:4], 16, 16)
	return rune(value), err == nil
}

func undoPercent(text string) (plain string, length int) {
	escape := text[:min(len("%2F"), len(text))]
	plain, err := url.PathUnescape(escape)
	if err != nil {
		return "", 0
	}
	return plain, len(escape)
}

func undoForm(text string) (plain string, length int) {
	if text[0] == '+' {
		return " ", 1
	}
	return undoPercent(text)
}

// undoEntity reads the character references of HTML and XML.
func undoEntity(text string) (plain string, length int) {
	const longest = len("&CounterClockwiseContourIntegral;")
	length = strings.IndexByte(text[:min(longest, len(text))], ';') + 1
	if length == 0 || strings.Contains(text[1:length], "&") {
		return "", 0
	}
	if plain = html.UnescapeString(text[:length]); plain == text[:length] {
		return "", 0
	}
	return plain, length
}

// encoding writes bytes as characters of so many bits each.
type encoding struct {
	alphabet func(byte) bool
	bits     int
	group    int // characters that stand for whole bytes
	decode   func(dst, src []byte) (int, error)
}

var encodings = []encoding{
	{isBase64, 6, 4, base64.RawStdEncoding.Decode},
	{func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }, 4, 2, hex.Decode},
}

var fromBase64URL = strings.NewReplacer("-", "+", "_", "/")

// decoded returns the text that r holds in base64, base64url or hex, at any alignment, with NULs between its pieces.
func (r decoding) decoded() decoding {
	var text, plain []byte
	var sources []span
	for _, e := range encodings {
		for run := range runs(r.text, e.alphabet) {
			if (run.end-run.start)*e.bits < minLength*8 {
				continue
			}
			encoded := []byte(fromBase64URL.Replace(r.text[run.start:run.end]))
			plain = append(plain[:0], encoded...)
			for skip := range e.group {
				n, _ := e.decode(plain, encoded[skip:]) // what was cut ends in a part of a byte
				for _, piece := range printable(plain[:n]) {
					text = append(append(text, plain[piece.start:piece.end]...), 0)
					for i := piece.start; i <= piece.end; i++ {
						at, from := min(i, piece.end-1)*8, run.start+skip
						sources = append(sources, r.source(span{from + at/e.bits, from + (at+7)/e.bits + 1}))
					}
				}
			}
		}
	}
	return decoding{text: string(text), sources: sources, layers: r.layers + 1}
}

// printable returns the pieces of data that could hold a secret. Ordinary words decode to hardly any.
func printable(data []byte) (pieces []span) {
	for start, at := 0, 0; at <= len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError || r < ' ' && !unicode.IsSpace(r) {
			if at-start >= minLength {
				pieces = append(pieces, span{start, at})
			}
			start = at + max(size, 1)
		}
		at += max(size, 1)
	}
	return pieces
}
