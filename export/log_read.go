package export

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
)

const maxLogLine = 4 << 20

// errLogEnded says that a log has no more to read, whether it is whole or cut.
// It is not io.EOF, which a sink might also return.
var errLogEnded = errors.New("the log has ended")

// logReader reads one log.
type logReader struct {
	*input
	line, begins int    // the line last read, and the one on which the current value begins
	value        []byte // holds a value that is long or spans lines
	scanner      recordScanner
	fields       recordLine

	start   history.Start
	end     *history.End
	records int64
	reached time.Duration // the latest due time so far
}

// errorf says where in the log something is wrong, in the log's own terms.
func (l *logReader) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		err = fmt.Errorf("%s has a value of the wrong type (%s)", wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], wrong.Value)
	}
	return fmt.Errorf("%s: line %d: %w", l.name, l.begins, err)
}

// readStart reads the first line.
func (l *logReader) readStart() error {
	text, err := l.nextLine()
	if err == nil {
		text, err = l.wholeValue(text)
	}
	if err != nil {
		return err
	}
	// A newer version may have changed any other field.
	var head struct {
		Type, Format string
		Version      int
	}
	switch err := json.Unmarshal(text, &head); {
	case err != nil || head.Type != lineStart || head.Format != logFormat || head.Version < 1:
		return fmt.Errorf("%s is not a loadcheck log: it must be what --log wrote, from its first line", l.name)
	case head.Version > logVersion:
		return fmt.Errorf("%s is a version %d log, and this loadcheck reads up to version %d: use a newer one", l.name, head.Version, logVersion)
	}
	var line startLine
	if err = json.Unmarshal(text, &line); err == nil {
		l.start, err = line.start()
	}
	if err != nil {
		return l.errorf("%w", err)
	}
	return nil
}

// readSome passes on up to a batch of records and the mark that follows them,
// if one does. It keeps the end, which is the caller's to deliver.
func (l *logReader) readSome(sink history.Sink, batch []history.Record) error {
	var mark *history.Mark
	var err error
	n := 0
	for n < len(batch) && mark == nil && err == nil {
		var isRecord bool
		if isRecord, mark, err = l.next(&batch[n]); isRecord {
			l.records, l.reached = l.records+1, max(l.reached, batch[n].Due)
			n++
		}
	}
	if n > 0 {
		if err := sink.Records(batch[:n]); err != nil {
			return err
		}
	}
	if mark != nil {
		return sink.Mark(*mark)
	}
	return err
}

func (l *logReader) next(r *history.Record) (isRecord bool, mark *history.Mark, err error) {
	text, err := l.nextLine()
	if err != nil {
		return false, nil, err
	}
	if l.end != nil {
		return false, nil, l.errorf("there is more after the run's end; give each log as a file of its own")
	}
	if l.fields = blankRecordLine(); l.scanner.scan(text, &l.fields) {
		isRecord = true
	} else if text, err = l.wholeValue(text); err != nil {
		return false, nil, err
	} else {
		isRecord, mark, err = l.decode(text)
	}
	if err == nil && isRecord {
		err = l.fields.record(r)
		if shard := l.start.Shard; err == nil && shard.Count > 1 && r.Seq%int64(shard.Count) != int64(shard.Index) {
			err = fmt.Errorf("request %d does not belong to shard %d of %d", r.Seq, shard.Index, shard.Count)
		}
	}
	if err != nil {
		return false, nil, l.errorf("%w", err)
	}
	return isRecord, mark, nil
}

// decode reads any line but the first.
func (l *logReader) decode(text []byte) (isRecord bool, mark *history.Mark, err error) {
	line := struct {
		Type string `json:"type"`
		recordLine
	}{recordLine: blankRecordLine()}
	err = json.Unmarshal(text, &line)
	switch {
	case line.Type == lineStart:
		return false, nil, errors.New("another run starts here; give each log as a file of its own")
	case err != nil:
		return false, nil, err
	case line.Type == lineRecord:
		l.fields = line.recordLine
		return true, nil, nil
	case line.Type == lineMark:
		var line markLine
		if err := json.Unmarshal(text, &line); err != nil {
			return false, nil, err
		}
		m, err := line.mark()
		return false, &m, err
	case line.Type == lineEnd:
		var line endLine
		if err = json.Unmarshal(text, &line); err == nil && !inRange(max(0, line.At)) {
			err = errors.New("the end's at_us is out of range")
		}
		l.end = &history.End{At: micros(line.At), Scheduled: line.Scheduled, Interrupted: line.Interrupted}
		return false, nil, err
	default:
		return false, nil, fmt.Errorf("%q is not a type of line: want record, mark or end", clipName(line.Type))
	}
}

// nextLine returns the next line that is not blank, until the next read.
func (l *logReader) nextLine() ([]byte, error) {
	for {
		l.begins, l.value = l.line+1, l.value[:0]
		text, err := l.readLine()
		if err != nil || len(bytes.TrimSpace(text)) > 0 {
			return text, err
		}
	}
}

// readLine returns l.value, if it holds anything, followed by one more line.
func (l *logReader) readLine() ([]byte, error) {
	l.line++
	for had := len(l.value); ; {
		text, err := l.lines.ReadSlice('\n')
		if len(l.value) > 0 || err != nil {
			l.value = append(l.value, text...)
			text = l.value
		}
		switch {
		case len(text) > maxLogLine:
			return nil, l.errorf("it is longer than %d MiB", maxLogLine>>20)
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil || errors.Is(err, io.EOF) && len(text) > had:
			return text, nil
		case errors.Is(err, io.EOF):
			return nil, errLogEnded
		default:
			return nil, l.errorf("%w", err)
		}
	}
}

// wholeValue reads on until the JSON object that text begins is whole, since jq
// spreads one over many lines. A file that ends inside one was cut.
func (l *logReader) wholeValue(text []byte) (_ []byte, err error) {
	var open nesting
	for seen := 0; !open.closedBy(text[seen:]); {
		if seen = len(text); len(l.value) == 0 {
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
	return nil, l.errorf("it is not JSON: %w", json.Unmarshal(text, new(struct{})))
}

// nesting follows the braces of a JSON text, line by line.
type nesting struct{ depth, lines int }

// closedBy reports whether there is no reason to read beyond line.
func (n *nesting) closedBy(line []byte) bool {
	// No value of a log holds an object that begins a line, so this is the next
	// line after one that was damaged.
	if n.lines++; n.lines > 1 && bytes.HasPrefix(line, []byte(`{"`)) {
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
