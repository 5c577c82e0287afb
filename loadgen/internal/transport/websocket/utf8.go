package websocket

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

var errNotUTF8 = errors.New("a text message was not UTF-8, for which a browser fails the connection")

// utf8Reader fails on text that is not UTF-8, without holding it.
type utf8Reader struct {
	io.Reader
	begun []byte // a character that the last read ended in
}

func (r *utf8Reader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	text := p[:n]
	if len(r.begun) > 0 {
		text = append(r.begun, text...)
	}
	whole := len(text)
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			whole = i
			break
		}
	}
	r.begun = bytes.Clone(text[whole:])
	if !utf8.Valid(text[:whole]) || err == io.EOF && len(r.begun) > 0 {
		return n, errNotUTF8
	}
	return n, err
}
