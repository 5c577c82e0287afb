package export

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
)

// column is a position in csvHeader.
type column int

const (
	colSeq column = iota
	colID
	colClass
	colDue
	colLag
	colLatency
	colOutcome
	colReason
	colStatus
	colReused
	colDeclared
	colRead
	colVersion
	colInstance
	colMode
	colWarmup
	colRetries
	colChecks
	colTooLarge
	colIdleCloses
	colIdle
	colDNS
	colConnect
	colTLS
	colFirstByte
	colDetail
	colRunEnd
	colCause
	colAddress
	colServer
	colStep
	colContinues
	colWrite
	colResent
	colCache
	colStale
	colVersionGuessed
	columnCount
)

func (c column) String() string { return strings.Split(csvHeader, ",")[c] }

// rowParser makes records of rows. It keeps the first error of each.
type rowParser struct {
	places  [columnCount]int // in the file; -1 for a column that it lacks
	escaped bool             // loadcheck wrote the file, and escaped its text
	numbers numberStyle
	names   nameCache
	sets    checkCache

	cells []string
	err   error
}

func (p *rowParser) parse(cells []string, r *history.Record) error {
	p.cells, p.err = cells, nil
	*r = history.Record{
		Seq:        p.count(colSeq),
		ID:         strings.Clone(clipName(p.text(colID))),
		Class:      cmp.Or(p.name(colClass), defaultClass),
		Warmup:     p.flag(colWarmup),
		Due:        p.time(colDue),
		Lag:        p.time(colLag),
		Latency:    p.time(colLatency),
		Outcome:    p.outcome(),
		Reason:     history.Reason(strings.ToLower(p.name(colReason))),
		Detail:     strings.Clone(clipDetail(p.text(colDetail))),
		Status:     p.countUpTo(colStatus, maxStatus, errNotStatus),
		Mode:       p.mode(),
		IdleCloses: int(max(0, p.count(colIdleCloses))),
		Idle:       max(0, p.time(colIdle)),
		DNS:        max(0, p.time(colDNS)),
		Connect:    max(0, p.time(colConnect)),
		TLS:        max(0, p.time(colTLS)),
		FirstByte:  max(0, p.time(colFirstByte)),
		Declared:   p.count(colDeclared),
		Read:       p.count(colRead),
		Version:    p.name(colVersion),
		Instance:   p.name(colInstance),
		Retries:    int(p.count(colRetries)),
		Checked:    p.checks(colChecks),
		TooLarge:   p.checks(colTooLarge),
		Cause:      p.cause(),
		Address:    p.name(colAddress),
		Server:     p.name(colServer),
		Step:       p.countUpTo(colStep, maxStep, errTooLarge),
		Continues:  p.flag(colContinues),
		Write:      p.flag(colWrite),
		Resent:     p.flag(colResent),
		Cache:      p.name(colCache),
		Stale:      p.flag(colStale),

		VersionGuessed: p.flag(colVersionGuessed),
	}
	if p.flag(colReused) {
		r.Conn = history.ReusedConn
	} else if p.value(colReused) != "" {
		r.Conn = history.NewConn
	}
	if r.Outcome == history.Unsent {
		r.Lag, r.Latency = history.Unknown, 0
	}
	switch {
	case r.Due < 0:
		p.fail(colDue, errors.New("every request needs a due time"))
	case r.Latency < 0:
		p.fail(colLatency, errors.New("only an unsent request has no latency"))
	}
	return p.err
}

func (p *rowParser) fail(c column, err error) {
	if p.err == nil {
		p.err = fmt.Errorf("%s is %q: %w", c, safetext.Clip(p.cell(c), 60), err)
	}
}

func (p *rowParser) cell(c column) string {
	if place := p.places[c]; place >= 0 {
		return p.cells[place]
	}
	return ""
}

// value returns a cell that is not free text. It is empty where the cell holds
// one of the words that R, pandas and SQL write for no value.
func (p *rowParser) value(c column) string {
	switch cell := p.cell(c); cell {
	case "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-":
		return ""
	default:
		return cell
	}
}

func (p *rowParser) text(c column) string {
	text := p.cell(c)
	if text == "" {
		return ""
	}
	if p.escaped {
		text = unescapeCell(text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (p *rowParser) name(c column) string { return p.names.intern(clipName(p.text(c))) }

func (p *rowParser) thousandths(c column) int64 {
	text := p.value(c)
	if text == "" {
		return history.Unknown
	}
	n, err := p.numbers.thousandths(text)
	if err != nil {
		p.fail(c, err)
	}
	return n
}

func (p *rowParser) time(c column) time.Duration {
	us := p.thousandths(c)
	if us == history.Unknown {
		return history.Unknown
	}
	if !inRange(us) {
		p.fail(c, errors.New("that is over a century; times are milliseconds from the run's start"))
	}
	return micros(us)
}

func (p *rowParser) count(c column) int64 {
	n := p.thousandths(c)
	if n == history.Unknown {
		return history.Unknown
	}
	if n%1000 != 0 {
		p.fail(c, errors.New("it is not a whole number"))
	}
	return n / 1000
}

var errNotStatus = errors.New("it is not an HTTP status")

// countUpTo gives zero for an empty cell.
func (p *rowParser) countUpTo(c column, limit int64, tooLarge error) int {
	n := p.count(c)
	if n > limit {
		p.fail(c, tooLarge)
	}
	return int(max(0, n))
}

func (p *rowParser) flag(c column) bool {
	switch strings.ToLower(p.value(c)) {
	case "true", "1", "yes":
		return true
	case "false", "0", "no", "":
	default:
		p.fail(c, errors.New("want true or false"))
	}
	return false
}

func (p *rowParser) outcome() history.Outcome {
	for outcome := history.OK; outcome <= history.Unsent; outcome++ {
		if strings.EqualFold(p.cell(colOutcome), outcome.String()) {
			return outcome
		}
	}
	p.fail(colOutcome, errors.New("want ok, http, transport, invalid or unsent"))
	return 0
}

func (p *rowParser) mode() history.ConnMode {
	switch history.ConnMode(strings.ToLower(p.value(colMode))) {
	case history.Reuse:
		return history.Reuse
	case history.Fresh:
		return history.Fresh
	case "":
	default:
		p.fail(colMode, errors.New("want reuse or fresh"))
	}
	return ""
}

func (p *rowParser) cause() history.Cause {
	cause := history.Cause(p.names.intern(strings.ToLower(p.value(colCause))))
	if !isCause(cause) {
		p.fail(colCause, errWantCause)
	}
	return cause
}

func (p *rowParser) checks(c column) history.Checks {
	set, err := p.sets.parse(p.value(c))
	if err != nil {
		p.fail(c, err)
	}
	return set
}

// nameCache shares the strings that recur from record to record, so that a
// record which waits for its turn holds no copies and no whole line.
type nameCache [64]string

func (c *nameCache) intern(text string) string {
	if len(text) == 0 {
		return ""
	}
	hash := len(text) + 7*int(text[0]) + 31*int(text[len(text)-1])
	entry := &c[hash%len(c)]
	if *entry != text {
		*entry = strings.Clone(text)
	}
	return *entry
}

// checkCache remembers the last set of checks that was parsed.
type checkCache struct {
	text string
	set  history.Checks
}

func (c *checkCache) parse(text string) (history.Checks, error) {
	if text == "" {
		return 0, nil
	}
	if text != c.text {
		if err := c.set.UnmarshalText([]byte(text)); err != nil {
			return 0, err
		}
		c.text = text
	}
	return c.set, nil
}
