package export

import (
	"bytes"
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

// The log has types of its own, so that renaming a field in Go cannot change the format.
const (
	logFormat = "loadcheck"
	// logVersion is what is written. Every version up to it is read. Raise it when an older reader would misjudge a
	// log. A new kind of mark needs no new version, since a reader of version 2 does not pass what it does not know.
	logVersion = 2

	lineStart  = "start"
	lineRecord = "record"
	lineMark   = "mark"
	lineEnd    = "end"
)

// endLine is a history.End in the log.
type endLine struct {
	Type        string `json:"type"`
	At          int64  `json:"at_us"`
	Scheduled   int64  `json:"scheduled"`
	Interrupted bool   `json:"interrupted"`
	// Events is how many marks of the log must not be lost; see isEvidence. It is left out if there are none.
	Events int64 `json:"events,omitempty"`
}

// isEvidence reports whether a mark has an event on which a verdict may rest.
func isEvidence(m *history.Mark) bool { return m.Event != nil && !m.Ignorable }

// NewLog returns a Sink that writes the whole history as JSON Lines. Each
// call's data is written before it returns.
func NewLog(w io.Writer) history.Sink { return &logWriter{w: w} }

type logWriter struct {
	w      io.Writer
	buf    []byte
	checks checkNames
	events int64
}

func (l *logWriter) Start(start history.Start) error {
	return l.line(startLine{lineStart, logFormat, logVersion, settingsOf(start)})
}

func (l *logWriter) Mark(m history.Mark) error {
	line, err := markLineOf(m)
	if err != nil {
		return err
	}
	if isEvidence(&m) {
		l.events++
	}
	return l.line(line)
}

func (l *logWriter) End(end history.End) error {
	return l.line(endLine{lineEnd, end.At.Microseconds(), end.Scheduled, end.Interrupted, l.events})
}

func (l *logWriter) line(value any) error { return plainJSON(l.w).Encode(value) }

// plainJSON leaves the < and > of gates readable.
func plainJSON(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(safetext.JSON(w))
	encoder.SetEscapeHTML(false)
	return encoder
}

func (l *logWriter) Records(records []history.Record) error {
	return writeRecords(l.w, &l.buf, records, l.appendRecord)
}

// recordEncoder appends a record to b.
type recordEncoder func(b []byte, r *history.Record) []byte

// writeRecords encodes records into *buf, which it keeps small, and writes them.
func writeRecords(w io.Writer, buf *[]byte, records []history.Record, encode recordEncoder) error {
	const enough = 64 << 10
	b := (*buf)[:0]
	for i := range records {
		b = encode(b, &records[i])
		if len(b) >= enough || i == len(records)-1 {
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
	b = appendNumber(b, `,"due_us":`, r.Due.Microseconds())
	if r.Outcome != history.Unsent {
		if r.Lag >= 0 {
			b = appendKnown(b, `,"lag_us":`, r.Lag.Microseconds())
		}
		b = appendNumber(b, `,"latency_us":`, r.Latency.Microseconds())
	}
	b = appendText(b, `,"outcome":`, r.Outcome.String())
	b = appendText(b, `,"reason":`, string(r.Reason))
	b = appendText(b, `,"detail":`, r.Detail)
	b = appendPositive(b, `,"status":`, int64(r.Status))
	b = appendTrue(b, `,"warmup":`, r.Warmup)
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
	b = appendTrue(b, `,"version_guessed":`, r.VersionGuessed)
	b = appendText(b, `,"instance":`, r.Instance)
	b = appendKnown(b, `,"retries":`, int64(r.Retries))
	b = appendText(b, `,"checks":`, l.checks.of(r.Checked))
	b = appendText(b, `,"too_large":`, l.checks.of(r.TooLarge))
	b = appendText(b, `,"cause":`, string(r.Cause))
	b = appendTrue(b, `,"write":`, r.Write)
	b = appendTrue(b, `,"resent":`, r.Resent)
	b = appendText(b, `,"address":`, r.Address)
	b = appendText(b, `,"server":`, r.Server)
	b = appendText(b, `,"cache":`, r.Cache)
	b = appendTrue(b, `,"stale":`, r.Stale)
	b = appendPositive(b, `,"step":`, int64(r.Step))
	b = appendTrue(b, `,"continues":`, r.Continues)
	return append(b, "}\n"...)
}

func appendNumber(b []byte, key string, n int64) []byte {
	return strconv.AppendInt(append(b, key...), n, 10)
}

func appendTrue(b []byte, key string, value bool) []byte {
	if !value {
		return b
	}
	return append(append(b, key...), "true"...)
}

func appendKnown(b []byte, key string, n int64) []byte {
	if n < 0 {
		return b
	}
	return appendNumber(b, key, n)
}

func appendPositive(b []byte, key string, n int64) []byte {
	if n <= 0 {
		return b
	}
	return appendNumber(b, key, n)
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
		b = append(b, '"')
		b = append(b, text...)
		return append(b, '"')
	}
	out := bytes.NewBuffer(b)
	_ = plainJSON(out).Encode(text) // a string into memory cannot fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// plainPrefix returns how much of text stands for itself in a JSON string.
func plainPrefix[T string | []byte](text T) int {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return i
		}
	}
	return len(text)
}
