package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// logReader reads one log.
type logReader struct {
	jsonLines
	scanner recordScanner
	fields  recordLine // of the record last read

	start   history.Start
	end     *history.End // nil until it has been read
	records int64
	// events is how many were read, and eventsWritten how many the end says there were.
	events, eventsWritten int64
	reached               time.Duration // the latest due time so far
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
	err = json.Unmarshal(text, &head)
	if err != nil || head.Type != lineStart || head.Format != logFormat || head.Version < 1 {
		return fmt.Errorf("%s is not a loadcheck log: it must be what --log wrote, from its first line", l.name)
	}
	if head.Version > logVersion {
		return fmt.Errorf("%s is a version %d log, and this loadcheck reads up to version %d: use a newer one",
			l.name, head.Version, logVersion)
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

// readBatch reads records into batch until it is full or a mark comes. It returns the records, even with an error.
// It keeps the log's end in l.end.
func (l *logReader) readBatch(batch []history.Record) ([]history.Record, *history.Mark, error) {
	n := 0
	for n < len(batch) {
		isRecord, mark, err := l.next(&batch[n])
		if mark != nil || err != nil {
			return batch[:n], mark, err
		}
		if isRecord {
			l.records++
			l.reached = max(l.reached, batch[n].Due)
			n++
		}
	}
	return batch, nil, nil
}

// next reads one line, which is a record that it puts in r, a mark, or the end.
func (l *logReader) next(r *history.Record) (isRecord bool, mark *history.Mark, err error) {
	text, err := l.nextLine()
	if err != nil {
		return false, nil, err
	}
	if l.end != nil {
		return false, nil, l.errorf("there is more after the run's end; give each log as a file of its own")
	}
	l.fields = blankRecordLine()
	isRecord = l.scanner.scan(text, &l.fields)
	if !isRecord {
		if text, err = l.wholeValue(text); err != nil {
			return false, nil, err
		}
		isRecord, mark, err = l.decode(text)
	}
	if err == nil && isRecord {
		err = l.record(r)
	}
	if err != nil {
		return false, nil, l.errorf("%w", err)
	}
	return isRecord, mark, nil
}

func (l *logReader) record(r *history.Record) error {
	if err := l.fields.record(r); err != nil {
		return err
	}
	if shard := l.start.Shard; shard.Count > 1 && r.Seq%int64(shard.Count) != int64(shard.Index) {
		return fmt.Errorf("request %d does not belong to shard %d of %d", r.Seq, shard.Index, shard.Count)
	}
	return nil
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
		if isEvidence(&m) {
			l.events++
		}
		return false, &m, err
	case line.Type == lineEnd:
		var line endLine
		if err = json.Unmarshal(text, &line); err == nil && !inRange(max(0, line.At)) {
			err = errors.New("the end's at_us is out of range")
		}
		l.eventsWritten = line.Events
		l.end = &history.End{At: micros(line.At), Scheduled: line.Scheduled, Interrupted: line.Interrupted}
		return false, nil, err
	default:
		return false, nil, fmt.Errorf("%q is not a type of line: want record, mark or end", clipName(line.Type))
	}
}
