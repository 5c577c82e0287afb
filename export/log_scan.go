package export

import (
	"bytes"
	"encoding/json"

	"github.com/loadcheck/loadcheck/validate/history"
)

// recordScanner reads a record line as the log writes it: one flat object with
// no spaces. It is several times faster than encoding/json, to which it leaves
// every other line.
type recordScanner struct {
	rest  []byte // what is left of the line
	ok    bool   // false once the line has turned out to be of another form
	names nameCache
	sets  checkCache
}

// scan reports whether text was such a line, and l now holds it.
func (s *recordScanner) scan(text []byte, l *recordLine) bool {
	if s.rest, s.ok = bytes.CutPrefix(text, []byte(`{"type":"record"`)); !s.ok {
		return false
	}
	for s.ok && len(s.rest) > 2 && s.rest[0] == ',' && s.rest[1] == '"' {
		key := s.rest[2:]
		end := bytes.IndexByte(key, '"')
		if end < 0 || end+1 == len(key) || key[end+1] != ':' {
			return false
		}
		key, s.rest = key[:end], key[end+2:]
		if number := l.numberField(key); number != nil {
			*number = s.number()
		} else {
			s.otherField(key, l)
		}
	}
	return s.ok && string(bytes.TrimRight(s.rest, "\r\n")) == "}"
}

func (l *recordLine) numberField(key []byte) *int64 {
	switch string(key) {
	case "seq":
		return &l.Seq
	case "due_us":
		return &l.Due
	case "lag_us":
		return &l.Lag
	case "latency_us":
		return &l.Latency
	case "status":
		return &l.Status
	case "idle_closes":
		return &l.IdleCloses
	case "idle_us":
		return &l.Idle
	case "dns_us":
		return &l.DNS
	case "connect_us":
		return &l.Connect
	case "tls_us":
		return &l.TLS
	case "first_byte_us":
		return &l.FirstByte
	case "declared":
		return &l.Declared
	case "read":
		return &l.Read
	case "retries":
		return &l.Retries
	case "step":
		return &l.Step
	}
	return nil
}

func (s *recordScanner) otherField(key []byte, l *recordLine) {
	switch string(key) {
	case "id":
		l.ID = string(s.text())
	case "class":
		l.Class = cached(&s.names, s.text())
	case "reason":
		l.Reason = cached(&s.names, s.text())
	case "detail":
		l.Detail = string(s.text())
	case "version":
		l.Version = cached(&s.names, s.text())
	case "version_guessed":
		l.VersionGuessed = s.boolean()
	case "instance":
		l.Instance = cached(&s.names, s.text())
	case "outcome":
		s.ok = l.Outcome.UnmarshalText(s.text()) == nil && s.ok
	case "mode":
		l.Mode = history.ConnMode(cached(&s.names, s.text()))
		s.ok = s.ok && (l.Mode == history.Reuse || l.Mode == history.Fresh)
	case "checks":
		l.Checks = s.checks()
	case "too_large":
		l.TooLarge = s.checks()
	case "warmup":
		l.Warmup = s.boolean()
	case "cause":
		l.Cause = history.Cause(cached(&s.names, s.text()))
	case "write":
		l.Write = s.boolean()
	case "resent":
		l.Resent = s.boolean()
	case "address":
		l.Address = cached(&s.names, s.text())
	case "server":
		l.Server = cached(&s.names, s.text())
	case "cache":
		l.Cache = cached(&s.names, s.text())
	case "stale":
		l.Stale = s.boolean()
	case "continues":
		l.Continues = s.boolean()
	case "reused":
		l.Reused = reusedJSON(history.NewConn)
		if s.boolean() {
			l.Reused = reusedJSON(history.ReusedConn)
		}
	default:
		s.ok = false
	}
}

// number reads up to 18 digits, which cannot overflow. As in JSON, it allows no leading zero.
func (s *recordScanner) number() (n int64) {
	i := 0
	for ; i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + int64(s.rest[i]-'0')
	}
	s.ok = s.ok && 0 < i && i <= 18 && (i == 1 || s.rest[0] != '0')
	s.rest = s.rest[i:]
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (s *recordScanner) boolean() (value bool) {
	if s.rest, value = bytes.CutPrefix(s.rest, []byte("true")); !value {
		s.rest, s.ok = bytes.CutPrefix(s.rest, []byte("false"))
	}
	return value
}

// text reads a string. It leaves one with escapes or other than ASCII to encoding/json.
func (s *recordScanner) text() []byte {
	if len(s.rest) == 0 || s.rest[0] != '"' {
		s.ok = false
		return nil
	}
	end := 1 + plainPrefix(s.rest[1:])
	if end < len(s.rest) && s.rest[end] == '"' {
		text := s.rest[1:end]
		s.rest = s.rest[end+1:]
		return text
	}
	for ; end < len(s.rest) && s.rest[end] != '"'; end++ {
		if s.rest[end] == '\\' {
			end++
		}
	}
	var text string
	if end >= len(s.rest) || json.Unmarshal(s.rest[:end+1], &text) != nil {
		s.ok = false
		return nil
	}
	s.rest = s.rest[end+1:]
	return []byte(text)
}

func (s *recordScanner) checks() history.Checks {
	set, err := s.sets.parse(cached(&s.names, s.text()))
	s.ok = s.ok && err == nil
	return set
}

// nameCache shares the strings that recur from record to record, so that a
// record which waits for its turn holds no copies and no whole line.
type nameCache [64]string

func cached[T string | []byte](c *nameCache, text T) string {
	if len(text) == 0 {
		return ""
	}
	hash := len(text) + 7*int(text[0]) + 31*int(text[len(text)-1])
	entry := &c[hash%len(c)]
	if *entry != string(text) {
		*entry = string([]byte(text)) // a copy, even of a string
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
