package export

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// A column never moves, so new ones go at the end. The last one must never be empty: that is how a reader knows that
// the last row is whole.
const csvHeader = "seq,id,class,due_ms,lag_ms,latency_ms,outcome,reason,status,reused,declared_bytes,read_bytes," +
	"version,instance,conn_mode,warmup,retries,checks,checks_too_large,idle_closes," +
	"idle_ms,dns_ms,connect_ms,tls_ms,first_byte_ms,detail,run_end," +
	"cause,address,server,step,continues,write,resent,cache,stale,version_guessed"

// runEndFormat is the last row's run_end cell: an ending, the time, and the number of rows. Without it, a CSV that
// was cut short would pass as a shorter run.
const runEndFormat = "%s at_us=%d requests=%d"

// ending says how much of its run a CSV holds. Only a complete one can pass, in this release and in earlier ones.
type ending string

const (
	endedComplete     ending = "complete"
	endedInterrupted  ending = "interrupted"
	endedPartial      ending = "partial"       // one shard, or less than the whole run in some other way
	endedRequestsOnly ending = "requests_only" // the run was also judged on what no row holds
)

// CSV is a history.Sink that writes a row for each request. Each call's data is written before it returns, but the
// last row stops at its run_end cell until the next row comes, or Conclude.
type CSV struct {
	w      io.Writer
	buf    []byte
	checks checkNames
	// rowEnd is the rest of the last row, after its run_end cell. It is empty before the first row.
	rowEnd []byte

	partial      bool
	requestsOnly bool
	hasBaseline  bool
	end          *history.End
}

// NewCSV returns a CSV that writes to w. Call Conclude last.
func NewCSV(w io.Writer) *CSV { return &CSV{w: w} }

// Start implements history.Sink.
func (c *CSV) Start(start history.Start) error {
	c.partial = start.Shard.Count > 1
	c.hasBaseline = start.HasBaseline()
	_, err := io.WriteString(c.w, csvHeader+"\n")
	return err
}

// Records implements history.Sink.
func (c *CSV) Records(records []history.Record) error {
	return writeRecords(c.w, &c.buf, records, c.appendRow)
}

// Mark implements history.Sink.
func (c *CSV) Mark(m history.Mark) error {
	switch m.Kind {
	case history.Incomplete, history.ShardFault, history.FailFast:
		c.partial = true
	default:
		c.requestsOnly = c.requestsOnly || mayDecideVerdict(m)
	}
	return nil
}

// mayDecideVerdict reports whether a run might pass without this mark, and not with it.
func mayDecideVerdict(m history.Mark) bool {
	switch m.Event.(type) {
	case *history.Address:
		return false // each row names its own address
	case *history.AnswerShape:
		return false // Conclude learns what came of them
	}
	switch m.Kind {
	case history.DeployStart, history.Warning, history.Note:
		return false
	case history.DeployEnd:
		return m.ExitCode != 0 || m.TimedOut
	default:
		return !m.Ignorable
	}
}

// End implements history.Sink.
func (c *CSV) End(end history.End) error {
	c.end = &end
	return nil
}

// Conclude ends the last row, if the history had an end. Rows cannot hold the comparison with a baseline, so the CSV
// of a run that has one is complete only if the run passed.
func (c *CSV) Conclude(s *result.Summary) error {
	if c.end == nil || len(c.rowEnd) == 0 {
		return nil
	}
	state := endedComplete
	switch {
	case c.end.Interrupted:
		state = endedInterrupted
	case c.partial:
		state = endedPartial
	case c.requestsOnly, c.hasBaseline && s.Verdict != result.Pass:
		state = endedRequestsOnly
	}
	_, err := fmt.Fprintf(c.w, runEndFormat+"%s", state, c.end.At.Microseconds(), c.end.Scheduled, c.rowEnd)
	return err
}

// appendRow ends the previous row, and appends r's up to its run_end cell.
func (c *CSV) appendRow(b []byte, r *history.Record) []byte {
	c.requestsOnly = c.requestsOnly || r.Continues || r.Step > 0
	sent := r.Outcome != history.Unsent

	row := cells(append(b, c.rowEnd...))
	row = row.count(r.Seq).text(r.ID).text(r.Class)
	row = row.millis(r.Due, true).millis(r.Lag, sent && r.Lag >= 0).millis(r.Latency, sent)
	row = row.word(r.Outcome.String()).text(string(r.Reason)).count(int64(cmp.Or(r.Status, history.Unknown)))
	if r.Conn == history.NoConn {
		row = row.word("")
	} else {
		row = row.flag(r.Conn == history.ReusedConn)
	}
	row = row.count(r.Declared).count(r.Read).text(r.Version).text(r.Instance)
	row = row.text(string(r.Mode)).flag(r.Warmup).count(int64(r.Retries))
	row = row.word(c.checks.of(r.Checked)).word(c.checks.of(r.TooLarge)).count(int64(r.IdleCloses))
	for _, phase := range [...]time.Duration{r.Idle, r.DNS, r.Connect, r.TLS, r.FirstByte} {
		row = row.millis(phase, phase > 0)
	}
	row = row.text(r.Detail)

	rest := cells(c.rowEnd[:0]).word("")
	rest = rest.text(string(r.Cause)).text(r.Address).text(r.Server)
	rest = rest.count(int64(r.Step)).flag(r.Continues).flag(r.Write).flag(r.Resent)
	rest = rest.text(r.Cache).flag(r.Stale).flag(r.VersionGuessed)
	c.rowEnd = rest.endRow()
	return row
}

// cells is a row being written. Each method adds a cell and its comma.
type cells []byte

// word adds text of our own, which needs no escapes.
func (c cells) word(word string) cells { return append(append(c, word...), ',') }

func (c cells) text(text string) cells { return append(appendCell(c, text), ',') }

func (c cells) flag(value bool) cells { return append(strconv.AppendBool(c, value), ',') }

// count adds an empty cell for history.Unknown.
func (c cells) count(n int64) cells { return append(appendKnown(c, "", n), ',') }

func (c cells) millis(d time.Duration, known bool) cells {
	if known {
		c = appendMillis(c, d)
	}
	return append(c, ',')
}

// endRow replaces the last comma.
func (c cells) endRow() []byte { return append(c[:len(c)-1], '\n') }

// appendMillis writes d exactly, with no more decimals than it needs.
func appendMillis(b []byte, d time.Duration) []byte {
	us := uint64(max(0, d.Microseconds()))
	b = strconv.AppendUint(b, us/1000, 10)
	us %= 1000
	if us == 0 {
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

func beginsFormula(text string) bool {
	return strings.IndexAny(strings.TrimLeft(text, ` "`), formulaStarts) == 0
}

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
		atEdge := i == 0 || i+len(string(r)) == len(text)
		switch {
		case r == '"':
			b = append(b, `""`...)
		case r == '\\':
			b = append(b, `\\`...)
		// Readers trim cells, and where the semicolon is the delimiter a
		// spreadsheet begins a new cell after one.
		case unicode.IsSpace(r) && atEdge, r == ';' && beginsFormula(text[i+1:]):
			b = fmt.Appendf(b, `\u%04x`, r)
		case !unicode.IsGraphic(r):
			b = append(b, safetext.Line(string(r))...)
		default:
			b = append(b, string(r)...)
		}
	}
	return append(b, '"')
}

// isPlainCell reports whether text needs neither quotes nor escapes.
func isPlainCell(text string) bool {
	for i := range len(text) {
		// This range holds the digits, the letters, '-' and '.', which are nearly all that is written.
		if c := text[i]; c < '-' || c > '~' || c == ';' || c == '\\' {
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
