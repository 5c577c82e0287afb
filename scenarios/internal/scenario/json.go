package scenario

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// json returns a value as JSON, keeping the order of its keys.
func (e entry) json() (template.Text, error) {
	var b strings.Builder
	err := e.writeJSON(&b)
	return template.Text{Value: b.String(), Line: e.line}, err
}

// A string that is only one of these values is sent as a number.
var numericValue = regexp.MustCompile(`^\{\{\s*(seq|random\b[^{}]*)\s*\}\}$`)

func (e entry) writeJSON(b *strings.Builder) (err error) {
	var children []entry
	brackets := "[]"
	switch e.value.Kind {
	case yaml.SequenceNode:
		children = e.items()
	case yaml.MappingNode:
		brackets = "{}"
		children, err = e.entries(exactKey)
	default:
		return e.writeJSONScalar(b)
	}
	b.WriteByte(brackets[0])
	for i, child := range children {
		if i > 0 {
			b.WriteByte(',')
		}
		if e.value.Kind == yaml.MappingNode {
			b.WriteString(template.QuoteJSON(child.key) + ":")
		}
		if err := child.writeJSON(b); err != nil {
			return err
		}
	}
	b.WriteByte(brackets[1])
	return err
}

func (e entry) writeJSONScalar(b *strings.Builder) error {
	switch value, tag := e.value.Value, e.value.ShortTag(); {
	case tag == "!!null":
		b.WriteString("null")
	case tag == "!!bool":
		b.WriteString(strings.ToLower(value))
	case numericValue.MatchString(value):
		b.WriteString(value)
	case tag != "!!int" && tag != "!!float":
		b.WriteString(template.QuoteJSON(value))
	case json.Valid([]byte(value)):
		b.WriteString(value)
	default:
		return e.fail(fmt.Errorf("%s is not a JSON number: quote it if it is text", value))
	}
	return nil
}
