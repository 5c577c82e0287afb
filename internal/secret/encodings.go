package secret

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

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
func (r reading) decoded() reading {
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
	return reading{text: string(text), sources: sources, layers: r.layers + 1}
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
