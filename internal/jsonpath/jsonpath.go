// Package jsonpath checks that text is JSON and finds values in it, in one pass
// and without allocating.
//
// A path is object keys and list positions joined by dots, as in "items.0.id".
// A key may itself hold dots. No other character has a special meaning.
package jsonpath

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Field is a path to look for, and the value that was found there.
type Field struct {
	Path  string // an empty path finds nothing
	Value Value
	Cut   bool // Value is only the start of one over MaxValue, which ScanReader does not keep

	depth int // how many keys and positions led to Value
}

// Get returns the value at path, and whether doc is valid JSON.
func Get(doc, path string) (value Value, valid bool) {
	fields := [1]Field{{Path: path}}
	valid = Scan(doc, fields[:], nil)
	return fields[0].Value, valid
}

// Scan reports whether doc is valid JSON, and if so sets the Value of each
// field. It calls pause, unless that is nil, after every 64 KiB or so.
func Scan(doc string, fields []Field, pause func()) (valid bool) {
	s := newScanner(doc, fields, pause)
	end := skipSpace(s.text, s.search(skipSpace(s.text, 0), "", 0))
	if end != len(s.text) {
		forget(fields)
		return false
	}
	return true
}

// Peek is Scan for those who do not need to know whether doc is valid. It reads
// no further than it must.
func Peek(doc string, fields []Field, pause func()) {
	s := newScanner(doc, fields, pause)
	for _, field := range fields {
		if mayHold(doc, field.Path) {
			s.stopAfter++
		}
	}
	if s.stopAfter > 0 {
		s.search(skipSpace(s.text, 0), "", 0)
	}
}

// mayHold is a quick test of whether the first key of path is anywhere in doc.
// It misses a key whose letters or digits are written as escapes.
func mayHold(doc, path string) bool {
	end := strings.IndexFunc(path, func(r rune) bool {
		return r != '_' && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	})
	if end < 0 {
		end = len(path)
	}
	return path != "" && strings.Contains(doc, path[:end])
}

func forget(fields []Field) {
	for i := range fields {
		fields[i] = Field{Path: fields[i].Path}
	}
}

// Problem says why doc is not valid JSON.
func Problem(doc string) string {
	doc = strings.TrimPrefix(doc, byteOrderMark)
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal([]byte(doc), new(json.RawMessage)), &syntax) {
		return fmt.Sprintf("at byte %d of %d: %v", syntax.Offset, len(doc), syntax)
	}
	return "it does not parse"
}

// Value is the JSON text of one value, and shares its document's memory. It is
// empty if there is no such value.
type Value string

// Exists reports whether the path led to a value, even if that is null.
func (v Value) Exists() bool { return v != "" }

// IsEmpty reports whether the value is a string, a list or an object with nothing in it.
func (v Value) IsEmpty() bool {
	isContainer := strings.HasPrefix(string(v), "[") || strings.HasPrefix(string(v), "{")
	return v == `""` || isContainer && len(strings.TrimSpace(string(v[1:]))) == 1
}

// Scalar returns a string's content, or a number as it was written.
func (v Value) Scalar() (text string, ok bool) {
	switch {
	case v == "":
		return "", false
	case v[0] == '"' && strings.IndexByte(string(v), '\\') < 0:
		return string(v[1 : len(v)-1]), true
	case v[0] == '"':
		return gjson.Parse(string(v)).Str, true
	case v[0] == '-' || isDigit(v[0]):
		return string(v), true
	default:
		return "", false
	}
}

// Len returns the length of a list.
func (v Value) Len() (n int, isList bool) {
	if !strings.HasPrefix(string(v), "[") {
		return 0, false
	}
	return int(gjson.Get(string(v), "#").Int()), true
}

// Equal reports whether two values mean the same, however they are spaced,
// escaped and ordered.
func (v Value) Equal(other Value) bool {
	return v.Exists() && equal(gjson.Parse(string(v)), gjson.Parse(string(other)))
}

func equal(a, b gjson.Result) bool {
	switch {
	case a.Type != b.Type || a.IsArray() != b.IsArray():
		return false
	case a.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), equal)
	case a.IsObject():
		return maps.EqualFunc(a.Map(), b.Map(), equal)
	case a.Type == gjson.Number && !strings.ContainsAny(a.Raw+b.Raw, ".eE"):
		return a.Raw == b.Raw // long ids that differ can be the same float64
	default:
		return a.Str == b.Str && a.Num == b.Num
	}
}
