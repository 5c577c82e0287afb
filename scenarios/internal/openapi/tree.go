package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	maxDepth = 100
	// These are for all files together, with YAML's aliases written out.
	maxSize   = 32 << 20
	maxValues = 1_000_000
)

// size measures a description as it is read.
type size struct {
	text, marks   int
	values, bytes int // of YAML
}

var (
	errTooDeep = fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	errTooMany = fmt.Errorf("it is over the limit of %s values or %d MiB", human.Count(maxValues), maxSize>>20)
)

// readTree reads JSON or YAML within the limits, as the values that encoding/json has.
func (s *size) readTree(source io.Reader) (any, error) {
	text, err := io.ReadAll(io.LimitReader(source, maxSize+1))
	if err != nil {
		return nil, err
	}
	// Parsed, a value can take a hundred times its size, so the marks that may begin one are counted first.
	s.text += len(text)
	for _, mark := range []string{",", "[", "{", "- ", "? ", "\n"} {
		s.marks += bytes.Count(text, []byte(mark))
	}
	if s.text > maxSize || s.marks > maxValues {
		return nil, errTooMany
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	notJSON := decoder.Decode(&tree)
	if notJSON != nil || decoder.More() {
		tree, err = s.readYAML(text)
	}
	if err != nil && notJSON != nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, jsonError(text, notJSON)
	}
	return tree, err
}

func jsonError(text []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return parse.OnLine(1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	return errors.New("the JSON is cut short")
}

func (s *size) readYAML(text []byte) (any, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil {
		return nil, fmt.Errorf("it is neither JSON nor YAML: %s; look for tabs, no-break spaces and ``` lines",
			strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || len(second.Content[0].Content) > 0) {
		return nil, errors.New("it holds more than one document: import one at a time")
	}
	return s.value(document.Content[0], 0)
}

// value writes out the aliases. The library's own decoding would respell dates, and make keys that JSON cannot have.
func (s *size) value(n *yaml.Node, depth int) (any, error) {
	s.values++
	s.bytes += len(n.Value)
	switch tag := n.ShortTag(); {
	case depth > maxDepth:
		return nil, errTooDeep
	case s.values > maxValues || s.bytes > maxSize:
		return nil, errTooMany
	case n.Kind == yaml.AliasNode:
		return s.value(n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		return s.mapping(n, depth)
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if items[i], err = s.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	case tag == "!!null":
		return nil, nil
	case tag == "!!bool":
		return strings.EqualFold(n.Value, "true"), nil
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value), nil
	}
	return n.Value, nil
}

func (s *size) mapping(n *yaml.Node, depth int) (map[string]any, error) {
	fields := map[string]any{}
	for pair := range slices.Chunk(n.Content, 2) {
		s.bytes += len(pair[0].Value)
		value, err := s.value(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		if pair[0].ShortTag() != "!!merge" {
			fields[pair[0].Value] = value
			continue
		}
		for _, merged := range itemsOf(value) {
			others, _ := merged.(map[string]any)
			for name, value := range others {
				if _, own := fields[name]; !own {
					fields[name] = value
				}
			}
		}
	}
	return fields, nil
}

// itemsOf takes any other value than a list as a list of one.
func itemsOf(value any) []any {
	if items, isList := value.([]any); isList {
		return items
	}
	return []any{value}
}
