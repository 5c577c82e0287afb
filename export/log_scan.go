package export

import (
	"bytes"
	"encoding"
	"reflect"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// recordScanner is a fast path for a record's line as logWriter writes it: one flat object with no spaces or escapes.
// The JSON library, which reads every other line, takes several times as long.
type recordScanner struct {
	record history.Record
	fields map[string]any // a pointer to each of the record's, by its JSON name
}

func newRecordScanner() *recordScanner {
	s := &recordScanner{fields: map[string]any{}}
	for field, value := range reflect.ValueOf(&s.record).Elem().Fields() {
		s.fields[field.Tag.Get("json")] = value.Addr().Interface()
	}
	return s
}

// scan reports whether line has that form, and s.record now holds it.
func (s *recordScanner) scan(line []byte) bool {
	s.record = absentFields
	rest, ok := bytes.CutPrefix(line, []byte(`{"type":"record"`))
	for ok && len(rest) > 1 && rest[0] == ',' && rest[1] == '"' {
		end := 2 + bytes.IndexByte(rest[2:], '"')
		if end < 2 || end+2 >= len(rest) || rest[end+1] != ':' {
			return false
		}
		field, value := s.fields[string(rest[2:end])], rest[end+2:]
		switch value[0] {
		case '"':
			rest, ok = scanText(field, value[1:])
		case 't', 'f':
			rest, ok = scanBool(field, value)
		default:
			rest, ok = scanNumber(field, value)
		}
	}
	return ok && string(bytes.TrimRight(rest, "\r\n")) == "}"
}

func scanText(field any, value []byte) (rest []byte, ok bool) {
	end := bytes.IndexByte(value, '"')
	if end < 0 || !isPlainJSON(value[:end]) {
		return nil, false
	}
	text, rest := value[:end], value[end+1:]
	switch field := field.(type) {
	case *string:
		*field = string(text)
	case *history.Reason:
		*field = history.Reason(text)
	case *history.Cause:
		*field = history.Cause(text)
	case encoding.TextUnmarshaler:
		return rest, field.UnmarshalText(text) == nil
	default:
		return nil, false
	}
	return rest, true
}

func scanBool(field any, value []byte) (rest []byte, ok bool) {
	rest, isTrue := bytes.CutPrefix(value, []byte("true"))
	if !isTrue {
		rest, ok = bytes.CutPrefix(value, []byte("false"))
	}
	switch field := field.(type) {
	case *bool:
		*field = isTrue
		return rest, isTrue || ok
	case *history.ConnUse:
		return rest, field.UnmarshalJSON(value[:len(value)-len(rest)]) == nil
	default:
		return nil, false
	}
}

// scanNumber reads up to 18 digits, which cannot overflow. As in JSON, it allows no leading zero.
func scanNumber(field any, value []byte) (rest []byte, ok bool) {
	var n int64
	digits := 0
	for ; digits < len(value) && isDigit(value[digits]); digits++ {
		n = n*10 + int64(value[digits]-'0')
	}
	switch field := field.(type) {
	case *int:
		*field = int(n)
	case *int64:
		*field = n
	case *time.Duration:
		*field = micros(n)
	default:
		return nil, false
	}
	return value[digits:], digits == 1 || 1 < digits && digits <= 18 && value[0] != '0'
}
