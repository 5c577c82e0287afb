package export

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/loadcheck/loadcheck/validate/history"
)

// logReader reads one log.
type logReader struct {
	jsonLines
	scanner *recordScanner // logs that are read in turns share one
	live    bool           // it is still being written, so a batch does not wait to be filled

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
	err = json.Unmarshal(text, &head, commonOptions)
	if err != nil || head.Type != lineStart || head.Format != logFormat || head.Version < 1 {
		return fmt.Errorf("%s is not a loadcheck log: it must be what --log wrote, from its first line", l.name)
	}
	if head.Version > logVersion {
		return fmt.Errorf("%s is a version %d log, and this loadcheck reads up to version %d: use a newer one",
			l.name, head.Version, logVersion)
	}
	if err := json.Unmarshal(text, &l.start, startOptions); err != nil {
		return l.atLine(err)
	}
	switch shard := l.start.Shard; {
	case shard.Index < 0 || shard.Count < 0 || shard.Index >= max(1, shard.Count) || l.start.Merged < 0:
		return l.atLine(fmt.Errorf("there is no shard %d of %d", shard.Index, shard.Count))
	case max(shard.Count, l.start.Merged) > maxShards:
		return l.atLine(fmt.Errorf("a run has at most %d shards", maxShards))
	}
	return nil
}

// readBatch reads records into batch until it is full or a mark comes. It returns the records, even with an error.
// It keeps the log's end in l.end.
func (l *logReader) readBatch(batch []history.Record) ([]history.Record, *history.Mark, error) {
	n := 0
	for n < len(batch) {
		isRecord, mark, err := l.next()
		if mark != nil || err != nil {
			return batch[:n], mark, err
		}
		if isRecord {
			batch[n] = l.scanner.record
			l.records++
			l.reached = max(l.reached, batch[n].Due)
			n++
		}
		if l.live && l.text.Buffered() == 0 {
			break
		}
	}
	return batch[:n], nil, nil
}

// next reads one line, which is a record that it leaves in the scanner, a mark, or the end.
func (l *logReader) next() (isRecord bool, mark *history.Mark, err error) {
	text, err := l.nextLine()
	if err != nil {
		return false, nil, err
	}
	if l.end != nil {
		return false, nil, l.atLine(errors.New("there is more after the run's end; give each log as a file of its own"))
	}
	if isRecord = l.scanner.scan(text); !isRecord {
		if text, err = l.wholeValue(text); err != nil {
			return false, nil, err
		}
		isRecord, mark, err = l.decode(text)
	}
	if isRecord {
		normalizeRecord(&l.scanner.record)
		err = checkRecord(&l.scanner.record, l.start.Shard)
	}
	if err != nil {
		return false, nil, l.atLine(err)
	}
	return isRecord, mark, nil
}

// absentFields holds what it means that a record's line lacks a field.
var absentFields = history.Record{
	Seq:      history.Unknown,
	Due:      history.Unknown,
	Lag:      history.Unknown,
	Latency:  history.Unknown,
	Declared: history.Unknown,
	Read:     history.Unknown,
	Retries:  history.Unknown,
}

// decode reads any line but the first.
func (l *logReader) decode(text []byte) (isRecord bool, mark *history.Mark, err error) {
	line := recordLine{Record: absentFields}
	err = json.Unmarshal(text, &line, lineOptions)
	switch {
	case line.Type == lineStart:
		err = errors.New("another run starts here; give each log as a file of its own")
	case err != nil:
	case line.Type == lineRecord:
		isRecord, l.scanner.record = true, line.Record
	case line.Type == lineMark:
		mark, err = l.decodeMark(text)
	case line.Type == lineEnd:
		err = l.decodeEnd(text)
	default:
		err = fmt.Errorf("%q is not a type of line: want record, mark or end", clipName(line.Type))
	}
	return isRecord, mark, err
}

func (l *logReader) decodeMark(text []byte) (*history.Mark, error) {
	var line markLine
	if err := json.Unmarshal(text, &line, lineOptions); err != nil {
		return nil, err
	}
	m, err := line.mark()
	if isEvidence(&m) {
		l.events++
	}
	return &m, err
}

func (l *logReader) decodeEnd(text []byte) error {
	var line endLine
	if err := json.Unmarshal(text, &line, lineOptions); err != nil {
		return err
	}
	if line.At > maxTime {
		return errors.New("the end's at_us is out of range")
	}
	l.end, l.eventsWritten = &line.End, line.Events
	return nil
}

// normalizeRecord makes a record from a file like one from a run.
func normalizeRecord(r *history.Record) {
	r.Class = cmp.Or(r.Class, defaultClass)
	r.Lag = max(r.Lag, history.Unknown)
	if r.Outcome == history.Unsent {
		r.Latency = 0
	}
	r.Detail = clipDetail(r.Detail)
	r.Reason = history.Reason(clipName(string(r.Reason)))
	for _, name := range [...]*string{&r.ID, &r.Class, &r.Version, &r.Instance, &r.Address, &r.Server, &r.Cache} {
		*name = clipName(*name)
	}
}

func checkRecord(r *history.Record, shard history.Shard) error {
	switch {
	case r.Outcome == 0:
		return errors.New("the record has no outcome")
	case r.Due < 0 || r.Due > maxTime:
		return errors.New("the record's due_us is missing or out of range")
	case r.Latency < 0 || r.Latency > maxTime:
		return errors.New("the record's latency_us is missing or out of range")
	case max(r.Lag, r.Idle, r.DNS, r.Connect, r.TLS, r.FirstByte) > maxTime:
		return errors.New("one of the record's times is out of range")
	case r.Status < 0 || r.Status > maxStatus:
		return fmt.Errorf("%d is not an HTTP status", r.Status)
	case r.Step < 0 || r.Step > maxStep:
		return errors.New("the record's step is out of range")
	case !isCause(r.Cause):
		return fmt.Errorf("%q is not a cause: %w", clipName(string(r.Cause)), errWantCause)
	case shard.Count > 1 && r.Seq%int64(shard.Count) != int64(shard.Index):
		return fmt.Errorf("request %d does not belong to shard %d of %d", r.Seq, shard.Index, shard.Count)
	}
	return nil
}
