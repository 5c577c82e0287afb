package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// mapping is a YAML mapping that keeps its keys in order.
type mapping struct{ yaml.Node }

func newMapping() *mapping { return &mapping{yaml.Node{Kind: yaml.MappingNode}} }

func (m *mapping) add(key string, value *yaml.Node) { m.Content = append(m.Content, text(key), value) }

// text is a string, quoted where YAML needs that or where it would hide something from the eye.
func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	hidden := strings.ContainsFunc(value, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	if hidden || strings.TrimLeft(value, " \n") != value {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// word is a number, true or null.
func word(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func list(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: items}
}

// texts is one of the input's texts, a list of several, or null for none.
func (d *draft) texts(values ...string) *yaml.Node {
	var items []*yaml.Node
	for _, value := range values {
		items = append(items, text(d.variables.write(value)))
	}
	switch len(items) {
	case 0:
		return word("null")
	case 1:
		return items[0]
	}
	return list(items...)
}

func (d *draft) write() ([]byte, error) {
	scenario := newMapping()
	scenario.add("version", word("1"))
	scenario.add("url", d.texts(d.url()))
	for _, s := range d.settings {
		if s.values[0] == "true" {
			scenario.add(s.key, word("true"))
		} else {
			scenario.add(s.key, d.texts(s.values...))
		}
	}
	if shared := d.takeSharedHeaders(); len(shared) > 0 {
		scenario.add("headers", d.headers(shared))
	}
	requests := &yaml.Node{Kind: yaml.SequenceNode}
	weighted := slices.ContainsFunc(d.calls, func(c *call) bool { return c.weight != d.calls[0].weight })
	for _, c := range d.calls {
		requests.Content = append(requests.Content, d.request(c, weighted))
	}
	scenario.add("requests", requests)

	var out bytes.Buffer
	fmt.Fprintf(&out, "# Imported from %s.\n", d.source)
	if toSet := d.variables.toSet(); toSet != "" {
		fmt.Fprintf(&out, "# %s\n", toSet)
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(&scenario.Node), encoder.Close()); err != nil {
		return nil, err
	}
	if out.Len() > maxScenario {
		return nil, fmt.Errorf("the scenario would be over the limit of %d MiB: import fewer requests",
			maxScenario>>20)
	}
	return out.Bytes(), nil
}

func (d *draft) url() string {
	if d.origin == "" {
		return d.variables.fresh("TARGET_URL", "the service's URL, unless the run is given one").standIn
	}
	if user := d.calls[0].user; user != nil {
		return strings.Replace(d.origin, "://", "://"+user.String()+"@", 1)
	}
	return d.origin
}

// takeSharedHeaders removes and returns the headers that every call has alike.
func (d *draft) takeSharedHeaders() http.Header {
	if len(d.calls) == 1 {
		return nil
	}
	shared := d.calls[0].header.Clone()
	for _, c := range d.calls {
		maps.DeleteFunc(shared, func(name string, values []string) bool {
			own, has := c.header[name]
			return !has || !slices.Equal(own, values)
		})
	}
	for _, c := range d.calls {
		for name := range shared {
			delete(c.header, name)
		}
	}
	return shared
}

func (d *draft) headers(header http.Header) *yaml.Node {
	headers := newMapping()
	for _, name := range slices.Sorted(maps.Keys(header)) {
		headers.add(name, d.texts(header[name]...))
	}
	return &headers.Node
}

func (d *draft) request(c *call, weighted bool) *yaml.Node {
	request := newMapping()
	if c.name != "" {
		request.add("name", text(c.name))
	}
	if weighted {
		request.add("weight", word(strconv.Itoa(c.weight)))
	}
	if c.method != http.MethodGet || c.target == "" || c.body != nil || c.bodyFile != "" {
		request.add("method", text(c.method))
	}
	if c.target != "" { // without a path, it is the scenario's URL
		request.add("path", d.texts(c.target))
	}
	if len(c.header) > 0 {
		request.add("headers", d.headers(c.header))
	}
	if c.bodyFile != "" {
		request.add("body-file", text(c.bodyFile))
	} else if c.body != nil {
		request.add("body", d.texts(*c.body))
	}
	if c.statuses != "" {
		expect := newMapping()
		expect.Style = yaml.FlowStyle
		expect.add("status", list(word("2xx"), word(c.statuses)))
		request.add("expect", &expect.Node)
	}
	return &request.Node
}
