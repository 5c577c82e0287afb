package export

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/loadcheck/loadcheck/validate/history"
)

// recordLine is a history.Record in the log, as it is read. logWriter.appendRecord writes it.
type recordLine struct {
	Seq        int64            `json:"seq"`
	ID         string           `json:"id"`
	Class      string           `json:"class"`
	Due        int64            `json:"due_us"`
	Lag        int64            `json:"lag_us"`
	Latency    int64            `json:"latency_us"`
	Outcome    history.Outcome  `json:"outcome"`
	Reason     string           `json:"reason"`
	Detail     string           `json:"detail"`
	Status     int64            `json:"status"`
	Warmup     bool             `json:"warmup"`
	Mode       history.ConnMode `json:"mode"`
	Reused     reusedJSON       `json:"reused"`
	IdleCloses int64            `json:"idle_closes"`
	Idle       int64            `json:"idle_us"`
	DNS        int64            `json:"dns_us"`
	Connect    int64            `json:"connect_us"`
	TLS        int64            `json:"tls_us"`
	FirstByte  int64            `json:"first_byte_us"`
	Declared   int64            `json:"declared"`
	Read       int64            `json:"read"`
	Version    string           `json:"version"`
	Instance   string           `json:"instance"`
	Retries    int64            `json:"retries"`
	Checks     history.Checks   `json:"checks"`
	TooLarge   history.Checks   `json:"too_large"`
	Cause      history.Cause    `json:"cause"`
	Write      bool             `json:"write"`
	Resent     bool             `json:"resent"`
	Address    string           `json:"address"`
	Server     string           `json:"server"`
	Cache      string           `json:"cache"`
	Stale      bool             `json:"stale"`
	Step       int64            `json:"step"`
	Continues  bool             `json:"continues"`

	VersionGuessed bool `json:"version_guessed"`
}

// reusedJSON is true or false, and absent if there was no connection.
type reusedJSON history.ConnUse

func (r *reusedJSON) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true":
		*r = reusedJSON(history.ReusedConn)
	case "false":
		*r = reusedJSON(history.NewConn)
	case "null":
	default:
		return errors.New("reused must be true or false")
	}
	return nil
}

// blankRecordLine holds what an absent field means.
func blankRecordLine() recordLine {
	return recordLine{
		Seq:      history.Unknown,
		Due:      history.Unknown,
		Lag:      history.Unknown,
		Latency:  history.Unknown,
		Declared: history.Unknown,
		Read:     history.Unknown,
		Retries:  history.Unknown,
	}
}

func (l *recordLine) check() error {
	switch {
	case l.Outcome == 0:
		return errors.New("the record has no outcome")
	case !inRange(l.Due):
		return errors.New("the record's due_us is missing or out of range")
	case !inRange(l.Latency):
		return errors.New("the record's latency_us is missing or out of range")
	case !inRange(max(0, l.Lag, l.Idle, l.DNS, l.Connect, l.TLS, l.FirstByte)):
		return errors.New("one of the record's times is out of range")
	case l.Status < 0 || l.Status > maxStatus:
		return fmt.Errorf("%d is not an HTTP status", l.Status)
	case l.Step < 0 || l.Step > maxStep:
		return errors.New("the record's step is out of range")
	case !isCause(l.Cause):
		return fmt.Errorf("%q is not a cause: %w", clipName(string(l.Cause)), errWantCause)
	}
	return nil
}

// record checks the line and puts it in r.
func (l *recordLine) record(r *history.Record) error {
	if l.Outcome == history.Unsent {
		l.Latency = 0
	}
	if err := l.check(); err != nil {
		return err
	}
	*r = history.Record{
		Seq:        l.Seq,
		ID:         clipName(l.ID),
		Class:      cmp.Or(clipName(l.Class), defaultClass),
		Warmup:     l.Warmup,
		Due:        micros(l.Due),
		Lag:        history.Unknown,
		Latency:    micros(l.Latency),
		Outcome:    l.Outcome,
		Reason:     history.Reason(clipName(l.Reason)),
		Detail:     clipDetail(l.Detail),
		Status:     int(l.Status),
		Mode:       l.Mode,
		Conn:       history.ConnUse(l.Reused),
		IdleCloses: int(l.IdleCloses),
		Idle:       micros(l.Idle),
		DNS:        micros(l.DNS),
		Connect:    micros(l.Connect),
		TLS:        micros(l.TLS),
		FirstByte:  micros(l.FirstByte),
		Declared:   l.Declared,
		Read:       l.Read,
		Version:    clipName(l.Version),
		Instance:   clipName(l.Instance),
		Retries:    int(l.Retries),
		Checked:    l.Checks,
		TooLarge:   l.TooLarge,
		Cause:      l.Cause,
		Write:      l.Write,
		Resent:     l.Resent,
		Address:    clipName(l.Address),
		Server:     clipName(l.Server),
		Cache:      clipName(l.Cache),
		Stale:      l.Stale,
		Step:       int(l.Step),
		Continues:  l.Continues,

		VersionGuessed: l.VersionGuessed,
	}
	if l.Lag >= 0 {
		r.Lag = micros(l.Lag)
	}
	return nil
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
