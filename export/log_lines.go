package export

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const maxLogLine = 4 << 20

// errLogEnded says that a log has no more to read, whether it is whole or cut.
// It is not io.EOF, which a sink might also return.
var errLogEnded = errors.New("the log has ended")

// jsonLines splits a log into its JSON values, and knows on which line each began.
type jsonLines struct {
	*input
	line   int    // the line last read
	begins int    // the line on which the current value begins
	value  []byte // holds a value that is long or spans lines
}

// atLine says where in the log something is wrong.
func (l *jsonLines) atLine(err error) error {
	return fmt.Errorf("%s: line %d: %w", l.name, l.begins, plainJSONError(err))
}

// nextLine returns the next line that is not blank, until the next read.
func (l *jsonLines) nextLine() ([]byte, error) {
	for {
		l.begins = l.line + 1
		l.value = l.value[:0]
		text, err := l.readLine()
		if err != nil || len(bytes.TrimSpace(text)) > 0 {
			return text, err
		}
	}
}

// readLine returns l.value, if it holds anything, followed by one more line.
func (l *jsonLines) readLine() ([]byte, error) {
	l.line++
	for had := len(l.value); ; {
		text, err := l.text.ReadSlice('\n')
		if len(l.value) > 0 || err != nil {
			l.value = append(l.value, text...)
			text = l.value
		}
		switch {
		case len(text) > maxLogLine:
			return nil, l.atLine(fmt.Errorf("it is longer than %d MiB", maxLogLine>>20))
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil || errors.Is(err, io.EOF) && len(text) > had:
			return text, nil
		case errors.Is(err, io.EOF):
			return nil, errLogEnded
		default:
			return nil, l.atLine(err)
		}
	}
}

// wholeValue reads on until the JSON object that text begins is whole, since jq
// spreads one over many lines. A file that ends inside one was cut.
func (l *jsonLines) wholeValue(text []byte) (_ []byte, err error) {
	var open nesting
	for seen := 0; !open.closedBy(text[seen:]); {
		seen = len(text)
		if len(l.value) == 0 {
			l.value = append(l.value, text...)
		}
		if text, err = l.readLine(); err != nil {
			return nil, err
		}
	}
	if json.Valid(text) {
		return text, nil
	}
	// After a power cut, a file may end in zeros.
	if len(bytes.Trim(text, "\x00")) == 0 {
		return nil, errLogEnded
	}
	return nil, l.atLine(fmt.Errorf("it is not JSON: %w", json.Unmarshal(text, new(struct{}))))
}

// nesting follows the braces of a JSON text, line by line.
type nesting struct{ depth, lines int }

// closedBy reports whether there is no reason to read beyond line.
func (n *nesting) closedBy(line []byte) bool {
	// However a log is indented, only a new value begins a line with {". So the
	// value before it was damaged.
	n.lines++
	if n.lines > 1 && bytes.HasPrefix(line, []byte(`{"`)) {
		return true
	}
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && c == '{':
			n.depth++
		case !quoted && c == '}':
			n.depth--
		}
	}
	return n.depth <= 0 || quoted && bytes.HasSuffix(line, []byte("\n"))
}
