package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// gjson recurses once per level, so deeper JSON counts as too large.
const maxDepth = 10_000

// document is a body read as JSON. The zero value has no fields.
type document struct {
	text            string // a view of the body
	valid, tooLarge bool
}

func (b *body) parse() document {
	if b.tooLarge {
		return document{tooLarge: true}
	}
	doc := document{text: strings.TrimPrefix(view(b.kept.Bytes()), "\uFEFF")}
	if len(doc.text) > maxDepth && strings.Count(doc.text, "[")+strings.Count(doc.text, "{") > maxDepth {
		if deepest, last := nesting(doc.text); deepest > maxDepth {
			doc.tooLarge = last == 0 // if it is not even balanced, that is enough to know
			return doc
		}
	}
	doc.valid = gjson.Valid(doc.text)
	return doc
}

// nesting returns the greatest depth of brackets in text, and that at its end.
func nesting(text string) (deepest, depth int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return deepest, depth
}

// problem says why the document is not valid.
func (d document) problem() string {
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal([]byte(d.text), new(json.RawMessage)), &syntax) {
		return fmt.Sprintf("at byte %d of %d: %v", syntax.Offset, len(d.text), syntax)
	}
	return "it does not parse"
}

// jsonPath holds the gjson queries for a user's path: as steps, and, if it has
// dots, as one top-level key. Nothing else in it has a special meaning.
type jsonPath []string

func parsePath(path string) jsonPath {
	if path == "" {
		return nil
	}
	steps := strings.Split(path, ".")
	for i, step := range steps {
		steps[i] = gjson.Escape(step)
	}
	return slices.Compact(jsonPath{strings.Join(steps, "."), gjson.Escape(path)})
}

func (d document) get(path jsonPath) gjson.Result {
	if d.valid {
		for _, query := range path {
			if value := gjson.Get(d.text, query); value.Exists() {
				return value
			}
		}
	}
	return gjson.Result{}
}

// scalar is a string or a number, as a header would write it.
type scalar struct {
	text  string
	found bool
}

func (d document) scalar(path jsonPath) scalar {
	switch value := d.get(path); value.Type {
	case gjson.String:
		return scalar{value.Str, true}
	case gjson.Number:
		return scalar{value.Raw, true}
	default:
		return scalar{}
	}
}

func equalJSON(a, b gjson.Result) bool {
	switch {
	case a.Type != b.Type || a.IsArray() != b.IsArray():
		return false
	case a.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), equalJSON)
	case a.IsObject():
		return maps.EqualFunc(a.Map(), b.Map(), equalJSON)
	case a.Type == gjson.Number && !strings.ContainsAny(a.Raw+b.Raw, ".eE"):
		return a.Raw == b.Raw // long ids that differ can be the same float64
	default:
		return a.Str == b.Str && a.Num == b.Num
	}
}
