package export

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

const csvHeader = "seq,id,class,due_ms,lag_ms,latency_ms,outcome,reason,status,reused,declared_bytes,read_bytes,version,instance," +
	"conn_mode,warmup,retries,checks,checks_too_large,idle_closes,idle_ms,dns_ms,connect_ms,tls_ms,first_byte_ms,detail,run_end"

// The last row's run_end cell says how the run ended. Without it, a CSV that
// was cut short would pass as a shorter run.
const (
	runEndFormat = "%s at_us=%d requests=%d"

	endedComplete    = "complete"
	endedInterrupted = "interrupted"
	endedPartial     = "partial" // one shard, or less than the whole run in some other way
)

// NewCSV returns a Sink that writes a row for each request. Each call's data is
// written before it returns, but the last row's line ends only with the history.
func NewCSV(w io.Writer) history.Sink { return &csvWriter{w: w} }

type csvWriter struct {
	w                io.Writer
	buf              []byte
	checks           checkNames
	rowOpen, partial bool
}

func (c *csvWriter) Start(start history.Start) error {
	c.partial = start.Shard.Count > 1
	_, err := io.WriteString(c.w, csvHeader+"\n")
	return err
}

func (c *csvWriter) Records(records []history.Record) error {
	return writeRecords(c.w, &c.buf, records, c.appendRow)
}

func (c *csvWriter) Mark(m history.Mark) error {
	c.partial = c.partial || m.Kind == history.Incomplete || m.Kind == history.ShardFault || m.Kind == history.FailFast
	return nil
}

func (c *csvWriter) End(end history.End) error {
	if !c.rowOpen {
		return nil
	}
	state := endedComplete
	if end.Interrupted {
		state = endedInterrupted
	} else if c.partial {
		state = endedPartial
	}
	_, err := fmt.Fprintf(c.w, runEndFormat+"\n", state, end.At.Microseconds(), end.Scheduled)
	return err
}

func (c *csvWriter) appendRow(b []byte, r *history.Record) []byte {
	if c.rowOpen {
		b = append(b, '\n')
	}
	c.rowOpen = true
	b = append(appendKnown(b, "", r.Seq), ',')
	b = append(appendCell(b, r.ID), ',')
	b = append(appendCell(b, r.Class), ',')
	b = append(appendMillis(b, r.Due), ',')
	if r.Outcome != validate.Unsent && r.Lag >= 0 {
		b = appendMillis(b, r.Lag)
	}
	if b = append(b, ','); r.Outcome != validate.Unsent {
		b = appendMillis(b, r.Latency)
	}
	b = append(append(append(b, ','), r.Outcome.String()...), ',')
	b = append(appendCell(b, string(r.Reason)), ',')
	if b = append(appendPositive(b, "", int64(r.Status)), ','); r.Conn != history.NoConn {
		b = strconv.AppendBool(b, r.Conn == history.ReusedConn)
	}
	b = append(appendKnown(append(b, ','), "", r.Declared), ',')
	b = append(appendKnown(b, "", r.Read), ',')
	b = append(appendCell(b, r.Version), ',')
	b = append(appendCell(b, r.Instance), ',')
	b = append(appendCell(b, string(r.Mode)), ',')
	b = append(strconv.AppendBool(b, r.Warmup), ',')
	b = append(appendKnown(b, "", int64(r.Retries)), ',')
	b = append(append(b, c.checks.of(r.Checked)...), ',')
	b = append(append(b, c.checks.of(r.TooLarge)...), ',')
	b = append(appendKnown(b, "", int64(r.IdleCloses)), ',')
	for _, phase := range [...]time.Duration{r.Idle, r.DNS, r.Connect, r.TLS, r.FirstByte} {
		if phase > 0 {
			b = appendMillis(b, phase)
		}
		b = append(b, ',')
	}
	return append(appendCell(b, r.Detail), ',')
}

// appendMillis writes d exactly, with no more decimals than it needs.
func appendMillis(b []byte, d time.Duration) []byte {
	us := uint64(max(0, d.Microseconds()))
	b = strconv.AppendUint(b, us/1000, 10)
	if us %= 1000; us == 0 {
		return b
	}
	b = append(b, '.', byte('0'+us/100), byte('0'+us/10%10), byte('0'+us%10))
	for b[len(b)-1] == '0' {
		b = b[:len(b)-1]
	}
	return b
}

// formulaStarts are the characters with which a spreadsheet begins a formula.
const formulaStarts = "=+-@"

// appendCell writes text so that neither a spreadsheet nor a terminal acts on
// it. unescapeCell undoes this.
func appendCell(b []byte, text string) []byte {
	if isPlainCell(text) {
		return append(b, text...)
	}
	b = append(b, '"')
	if strings.IndexByte(formulaStarts+"'", text[0]) >= 0 {
		b = append(b, '\'')
	}
	for i, r := range text {
		switch {
		case r == '"':
			b = append(b, `""`...)
		case r == '\\':
			b = append(b, `\\`...)
		// Readers trim cells, and where the semicolon is the delimiter a
		// spreadsheet begins a new cell after one.
		case unicode.IsSpace(r) && (i == 0 || i+len(string(r)) == len(text)),
			r == ';' && strings.IndexAny(strings.TrimLeft(text[i+1:], ` "`), formulaStarts) == 0:
			b = fmt.Appendf(b, `\u%04x`, r)
		case !unicode.IsGraphic(r):
			b = append(b, safetext.Line(string(r))...)
		default:
			b = append(b, string(r)...)
		}
	}
	return append(b, '"')
}

func isPlainCell(text string) bool {
	for i := range len(text) {
		// Digits, letters, '-' and '.' are nearly all there is.
		if c := text[i]; c-'-' > '~'-'-' || c == ';' || c == '\\' {
			return false
		}
	}
	return text == "" || text[0] != '=' && text[0] != '-' && text[0] != '@'
}

func unescapeCell(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.IndexByte(formulaStarts+"'", cell[1]) >= 0 {
		cell = cell[1:]
	}
	if !strings.Contains(cell, `\`) {
		return cell
	}
	if text, err := strconv.Unquote(`"` + strings.ReplaceAll(cell, `"`, `\"`) + `"`); err == nil {
		return text
	}
	return cell
}
