package export

import (
	"bytes"
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// NewLog returns a Sink that writes the whole history as JSON Lines. Each
// call's data is written before it returns.
func NewLog(w io.Writer) history.Sink { return &logWriter{w: w} }

type logWriter struct {
	w      io.Writer
	buf    []byte
	checks checkNames
}

func (l *logWriter) Start(start history.Start) error {
	return l.line(startLine{lineStart, logFormat, logVersion, runOf(start)})
}

func (l *logWriter) Mark(m history.Mark) error {
	line := markLine{Type: lineMark, At: m.At.Microseconds(), Kind: m.Kind, Text: m.Text, TimedOut: m.TimedOut}
	if m.Kind == history.DeployEnd {
		line.ExitCode = &m.ExitCode
	}
	if m.Kind == history.ShardFault {
		line.Shard = &m.Shard
	}
	return l.line(line)
}

func (l *logWriter) End(end history.End) error {
	return l.line(endLine{lineEnd, end.At.Microseconds(), end.Scheduled, end.Interrupted})
}

func (l *logWriter) line(value any) error { return plainJSON(l.w).Encode(value) }

// plainJSON leaves the < and > of gates readable.
func plainJSON(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (l *logWriter) Records(records []history.Record) error {
	return writeRecords(l.w, &l.buf, records, l.appendRecord)
}

// writeRecords encodes records into *buf, which it keeps small, and writes them.
func writeRecords(w io.Writer, buf *[]byte, records []history.Record, encode func([]byte, *history.Record) []byte) error {
	const enough = 64 << 10
	b := (*buf)[:0]
	for i := range records {
		if b = encode(b, &records[i]); len(b) >= enough || i == len(records)-1 {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	*buf = b
	return nil
}

// appendRecord writes what encoding/json would make of a recordLine, less the
// fields that have their default, at a tenth of the cost.
func (l *logWriter) appendRecord(b []byte, r *history.Record) []byte {
	b = append(b, `{"type":"record"`...)
	b = appendKnown(b, `,"seq":`, r.Seq)
	b = appendText(b, `,"id":`, r.ID)
	b = appendText(b, `,"class":`, r.Class)
	b = strconv.AppendInt(append(b, `,"due_us":`...), r.Due.Microseconds(), 10)
	if r.Outcome != validate.Unsent {
		if r.Lag >= 0 {
			b = appendKnown(b, `,"lag_us":`, r.Lag.Microseconds())
		}
		b = strconv.AppendInt(append(b, `,"latency_us":`...), r.Latency.Microseconds(), 10)
	}
	b = appendText(b, `,"outcome":`, r.Outcome.String())
	b = appendText(b, `,"reason":`, string(r.Reason))
	b = appendText(b, `,"detail":`, r.Detail)
	b = appendPositive(b, `,"status":`, int64(r.Status))
	if r.Warmup {
		b = append(b, `,"warmup":true`...)
	}
	b = appendText(b, `,"mode":`, string(r.Mode))
	if r.Conn != history.NoConn {
		b = strconv.AppendBool(append(b, `,"reused":`...), r.Conn == history.ReusedConn)
	}
	b = appendPositive(b, `,"idle_closes":`, int64(r.IdleCloses))
	b = appendPhase(b, `,"idle_us":`, r.Idle)
	b = appendPhase(b, `,"dns_us":`, r.DNS)
	b = appendPhase(b, `,"connect_us":`, r.Connect)
	b = appendPhase(b, `,"tls_us":`, r.TLS)
	b = appendPhase(b, `,"first_byte_us":`, r.FirstByte)
	b = appendKnown(b, `,"declared":`, r.Declared)
	b = appendKnown(b, `,"read":`, r.Read)
	b = appendText(b, `,"version":`, r.Version)
	b = appendText(b, `,"instance":`, r.Instance)
	b = appendKnown(b, `,"retries":`, int64(r.Retries))
	if r.Checked != 0 {
		b = append(append(append(b, `,"checks":"`...), l.checks.of(r.Checked)...), '"')
	}
	b = appendText(b, `,"too_large":`, l.checks.of(r.TooLarge))
	return append(b, "}\n"...)
}

func appendKnown(b []byte, key string, n int64) []byte {
	if n < 0 {
		return b
	}
	return strconv.AppendInt(append(b, key...), n, 10)
}

func appendPositive(b []byte, key string, n int64) []byte {
	if n <= 0 {
		return b
	}
	return strconv.AppendInt(append(b, key...), n, 10)
}

func appendPhase(b []byte, key string, d time.Duration) []byte {
	return appendPositive(b, key, d.Microseconds())
}

func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	b = append(b, key...)
	if plainPrefix(text) == len(text) {
		return append(append(append(b, '"'), text...), '"')
	}
	out := bytes.NewBuffer(b)
	_ = plainJSON(out).Encode(text) // a string into memory cannot fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// plainPrefix returns how much of text stands for itself in a JSON string.
func plainPrefix[T string | []byte](text T) int {
	for i := range len(text) {
		if c := text[i]; c-' ' > '~'-' ' || c == '"' || c == '\\' {
			return i
		}
	}
	return len(text)
}
