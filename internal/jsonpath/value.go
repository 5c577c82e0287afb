package jsonpath

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Value is the JSON text of one value, and shares its document's memory. It is
// empty if there is no such value.
type Value string

// Exists reports whether the path led to a value, even if that is null.
func (v Value) Exists() bool { return v != "" }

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
