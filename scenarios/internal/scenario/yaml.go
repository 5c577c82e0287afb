package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Once parsed, YAML can take a hundred times its size.
const maxSize = 1 << 20

// Limits on a YAML document with its aliases written out.
const (
	maxDepth     = 64
	maxNodes     = 1_000_000
	maxTextBytes = 64 << 20
)

// parseYAML returns a file's one document, with no alias left in it.
func parseYAML(content []byte) (*yaml.Node, error) {
	if len(content) > maxSize {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxSize>>20)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, new(expansion).walk(root, 0)
		case err != nil:
			return nil, fmt.Errorf("%s: %s", strings.TrimPrefix(err.Error(), "yaml: "), syntaxAdvice(content))
		case isNull(document.Content[0]):
		case root != nil:
			err := errors.New("a second YAML document begins here: a file holds one scenario")
			return nil, parse.OnLine(document.Line, err)
		default:
			root = document.Content[0]
		}
	}
}

// syntaxAdvice names the likeliest reason why a file is not YAML.
func syntaxAdvice(content []byte) string {
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(content), []byte("```")):
		return "take out the ``` lines that it was pasted with"
	case bytes.ContainsRune(content, '\u00a0'):
		return "the file holds no-break spaces, as pasted text may: replace them by plain ones"
	}
	return "indent with spaces, and quote a value that holds {{ or ${ or ': '"
}

// expansion measures a document as it resolves the aliases in it.
type expansion struct{ nodes, bytes int }

func (e *expansion) walk(n *yaml.Node, depth int) error {
	e.nodes++
	e.bytes += len(n.Value)
	switch {
	case depth > maxDepth:
		return parse.OnLine(n.Line, fmt.Errorf("nested deeper than the limit of %d levels", maxDepth))
	case e.nodes > maxNodes || e.bytes > maxTextBytes:
		const tooLarge = "with its aliases written out, the file is over the limit of %s values or %d MiB"
		return fmt.Errorf(tooLarge, human.Count(maxNodes), maxTextBytes>>20)
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if err := e.walk(n.Content[i], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// entry is a key and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

func (e entry) fail(err error) error {
	if err == nil {
		return nil
	}
	return parse.OnLine(e.line, fmt.Errorf("%s: %w", e.key, err))
}

// entries returns a mapping's pairs in order, and then those merged in by "<<".
// Keys that fold alike are the same key.
func (e entry) entries(fold func(string) string) ([]entry, error) {
	if isNull(e.value) {
		return nil, nil
	}
	if e.value.Kind != yaml.MappingNode {
		return nil, e.fail(errors.New("want keys with values, each as 'key: value'"))
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(e.value.Content, 2) {
		next := entry{pair[0].Value, pair[0].Line, pair[1]}
		switch first, repeated := lines[fold(next.key)]; {
		case pair[0].Kind != yaml.ScalarNode:
			return nil, parse.OnLine(next.line, errors.New("put a value that begins with {{ in quotes"))
		case pair[0].ShortTag() == "!!merge":
			for _, other := range next.items() {
				more, err := other.entries(fold)
				if err != nil {
					return nil, err
				}
				merged = append(merged, more...)
			}
		case repeated:
			return nil, next.fail(fmt.Errorf("already given on line %d", first))
		default:
			own = append(own, next)
			lines[fold(next.key)] = next.line
		}
	}
	for _, next := range merged {
		if _, hidden := lines[fold(next.key)]; !hidden {
			own = append(own, next)
			lines[fold(next.key)] = next.line
		}
	}
	return own, nil
}

// items returns the items of a list, or any other value as a list of one.
func (e entry) items() []entry {
	if e.value.Kind != yaml.SequenceNode {
		return []entry{e}
	}
	var items []entry
	for _, item := range e.value.Content {
		items = append(items, entry{e.key, item.Line, item})
	}
	return items
}

// text returns a single value as it was written: 1.10 stays 1.10.
func (e entry) text() (template.Text, error) {
	switch n := e.value; {
	case n.Kind == yaml.MappingNode && n.Style == yaml.FlowStyle:
		return template.Text{}, e.fail(errors.New("put a value that begins with { in quotes"))
	case n.Kind != yaml.ScalarNode:
		return template.Text{}, e.fail(errors.New("want a single value"))
	case isNull(n) && n.Value == "":
		return template.Text{}, e.fail(errors.New("the value is missing"))
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		return template.Text{}, e.fail(errors.New("put a value that begins with ! in quotes"))
	}
	return template.Text{Value: e.value.Value, Line: e.line}, nil
}

// list returns the items of a list that is neither empty nor longer than the
// limit. In errors, each item is called itemName.
func (e entry) list(limit int, itemName string) ([]entry, error) {
	items := e.items()
	if isNull(e.value) || len(items) == 0 {
		return nil, e.fail(errors.New("the list is empty"))
	}
	if len(items) > limit {
		return nil, e.fail(fmt.Errorf("there are %s, and the limit is %d", human.Count(len(items)), limit))
	}
	for i := range items {
		items[i].key = itemName
		if isNull(items[i].value) {
			return nil, items[i].fail(errors.New("it is empty"))
		}
	}
	return items, nil
}

// has reports whether the value is a mapping with a key.
func (e entry) has(key string) bool {
	entries, _ := e.entries(foldKey) // whoever reads the mapping reports its errors
	return slices.ContainsFunc(entries, func(e entry) bool { return foldKey(e.key) == key })
}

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
