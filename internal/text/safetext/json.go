package safetext

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON returns a writer for whole JSON values. It escapes what JSON allows in a string, but a terminal or a CI runner
// would obey. The values stay the same.
func JSON(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ io.Writer }

func (w jsonWriter) Write(document []byte) (int, error) {
	out := make([]byte, 0, len(document))
	var previous rune
	for _, r := range string(document) {
		if r > '~' && !unicode.IsGraphic(r) || r == '#' && previous == '#' {
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		} else {
			out = utf8.AppendRune(out, r)
		}
		previous = r
	}
	if _, err := w.Writer.Write(out); err != nil {
		return 0, err
	}
	return len(document), nil
}

// WriteJSON writes a value as an indented document, escaped as by JSON. It leaves <, > and & readable.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(JSON(w))
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
