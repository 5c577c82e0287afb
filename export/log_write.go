package export

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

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
	start.Time = start.Time.UTC()
	return l.line(startLine{lineStart, logFormat, logVersion, start}, startOptions)
}

func (l *logWriter) Mark(m history.Mark) error {
	line, err := markLineOf(m)
	if err != nil {
		return err
	}
	if isEvidence(&m) {
		l.events++
	}
	return l.line(line, lineOptions)
}

func (l *logWriter) End(end history.End) error {
	return l.line(endLine{lineEnd, end, l.events}, lineOptions)
}

func (l *logWriter) line(value any, options json.Options) error {
	text, err := json.Marshal(value, options)
	if err == nil {
		_, err = safetext.JSON(l.w).Write(append(text, '\n'))
	}
	return err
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

// appendRecord writes a record under its JSON names, less the fields that have
// their default. It runs for every request of a live run, so it does not use reflection.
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
	if isPlainJSON(text) {
		b = append(b, '"')
		b = append(b, text...)
		return append(b, '"')
	}
	out := bytes.NewBuffer(b)
	quoted, _ := json.Marshal(text, lineOptions) // any string can be quoted
	_, _ = safetext.JSON(out).Write(quoted)
	return out.Bytes()
}

// isPlainJSON reports whether text needs no escapes in a JSON string.
func isPlainJSON[T string | []byte](text T) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// checkNames remembers how each set of checks is written: with spaces, so that
// a CSV cell needs no quotes.
type checkNames [history.CheckCORS << 1]string

func (n *checkNames) of(set history.Checks) string {
	if set != 0 && n[set] == "" {
		n[set] = strings.ReplaceAll(set.String(), ",", " ")
	}
	return n[set]
}
