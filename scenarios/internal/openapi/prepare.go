package openapi

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	// valueKeys hold data. Under one of the namingKeys they are only names, as of a property called "value".
	valueKeys  = []string{"example", "x-example", "value", "default", "const", "enum"}
	namingKeys = []string{"properties", "schemas", "definitions", "$defs", "parameters", "responses", "examples"}
	// inexact matches a number that would be spelled otherwise after a float64 has held it: a long id, or 1.10.
	inexact = regexp.MustCompile(`^-?\d{16,}$|\.\d*0$`)
)

// exactMark begins a string that takes such a number through the library.
const exactMark = "\x00number "

// preparer checks the depth of a file's tree, and changes what the library would lose.
type preparer struct {
	file   string
	inData bool
}

// prepare takes a tree with the key that it is under.
func (p preparer) prepare(tree any, key string, depth int) (_ any, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	switch tree := tree.(type) {
	case json.Number:
		if p.inData && inexact.MatchString(string(tree)) {
			return exactMark + string(tree), nil
		}
	case []any:
		p.inData = p.inData || key == "examples"
		for i := 0; i < len(tree) && err == nil; i++ {
			tree[i], err = p.prepare(tree[i], "", depth+1)
		}
	case map[string]any:
		hasData := false
		for name, child := range tree {
			inner, isData := p, slices.Contains(valueKeys, name) && !slices.Contains(namingKeys, key)
			inner.inData, hasData = p.inData || isData, hasData || isData
			if tree[name], err = inner.prepare(child, name, depth+1); err != nil {
				return nil, err
			}
		}
		if ref := refOf(tree); ref != "" && !p.inData {
			tree["$ref"] = fromFolder(p.file, ref)
			if hasData && key != "" { // a schema's example beside its reference
				tree["allOf"] = []any{only(tree, "$ref")}
				delete(tree, "$ref")
			}
		}
	}
	return tree, err
}

// asWritten returns a copy of some data, with its numbers as they were.
func asWritten(data any) any {
	switch data := data.(type) {
	case string:
		if number, isMarked := strings.CutPrefix(data, exactMark); isMarked {
			return json.Number(number)
		}
	case []any:
		items := make([]any, len(data))
		for i, item := range data {
			items[i] = asWritten(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(data))
		for name, value := range data {
			fields[name] = asWritten(value)
		}
		return fields
	}
	return data
}
