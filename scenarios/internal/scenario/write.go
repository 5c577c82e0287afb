package scenario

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

	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Write returns the file of a scenario, below some lines of comment. Its texts must be in the file's own syntax, as
// template.Quote gives it.
func Write(s Scenario, comments ...string) ([]byte, error) {
	file := &yaml.Node{Kind: yaml.MappingNode}
	addKey(file, "version", bare(formatVersion))
	addKey(file, "url", quoted(s.URLText))
	for _, setting := range s.Settings {
		if setting.Values[0] == "true" {
			addKey(file, setting.Key, bare("true"))
		} else {
			addKey(file, setting.Key, oneOrList(setting.Values, quoted))
		}
	}
	addRequestKeys(file, atTop, s.Defaults)
	addKey(file, "requests", requestList(s.Requests))

	var out, commented bytes.Buffer
	for _, comment := range comments {
		fmt.Fprintf(&out, "# %s\n", comment)
	}
	if err := cmp.Or(encode(&out, file), encode(&commented, requestList(s.Commented))); err != nil {
		return nil, err
	}
	if len(s.Commented) > 0 {
		for line := range bytes.Lines(commented.Bytes()) {
			fmt.Fprintf(&out, "  # %s", line)
		}
	}
	if out.Len() > maxSize {
		return nil, fmt.Errorf("the scenario would be over the limit of %d MiB: import fewer requests", maxSize>>20)
	}
	return out.Bytes(), nil
}

func encode(out *bytes.Buffer, node *yaml.Node) error {
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(node), encoder.Close())
}

func requestList(requests []request.Request) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, r := range requests {
		item := &yaml.Node{Kind: yaml.MappingNode}
		addRequestKeys(item, inRequest, r)
		list.Content = append(list.Content, item)
	}
	return list
}

func addRequestKeys(mapping *yaml.Node, where place, r request.Request) {
	for _, key := range requestKeys() {
		if key.in&where != 0 && key.write != nil {
			addKey(mapping, key.name, key.write(r))
		}
	}
}

// addKey does nothing if the value is nil.
func addKey(mapping *yaml.Node, key string, value *yaml.Node) {
	if value != nil {
		mapping.Content = append(mapping.Content, quoted(key), value)
	}
}

// quoted is a string, in quotes where YAML needs them or where a character would be invisible.
func quoted(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	invisible := strings.ContainsFunc(value, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	if invisible || strings.TrimLeft(value, " \n") != value {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// bare is a number, true or null.
func bare(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// oneOrList is a single value, a list of several, or null for none.
func oneOrList[T any](values []T, write func(T) *yaml.Node) *yaml.Node {
	switch len(values) {
	case 0:
		return bare("null")
	case 1:
		return write(values[0])
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range values {
		list.Content = append(list.Content, write(value))
	}
	return list
}

func onlyIf(wanted bool, value *yaml.Node) *yaml.Node {
	if !wanted {
		return nil
	}
	return value
}

func writeName(r request.Request) *yaml.Node { return onlyIf(r.Name != "", quoted(r.Name)) }

func writeWeight(r request.Request) *yaml.Node {
	return onlyIf(r.Weight > 0, bare(strconv.Itoa(r.Weight)))
}

// writeMethod leaves out a GET, unless a body would make it a POST, or the request might have no key at all.
func writeMethod(r request.Request) *yaml.Node {
	implied := r.Method == http.MethodGet && r.Path.Value != "" && r.BodyText == nil && r.BodyFile == ""
	return onlyIf(!implied, quoted(r.Method))
}

func writePath(r request.Request) *yaml.Node { return onlyIf(r.Path.Value != "", quoted(r.Path.Value)) }

func writeHeaders(r request.Request) *yaml.Node {
	headers := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		addKey(headers, name, oneOrList(r.Header[name], func(t template.Text) *yaml.Node { return quoted(t.Value) }))
	}
	return onlyIf(len(r.Header) > 0, headers)
}

func writeBody(r request.Request) *yaml.Node {
	if r.BodyText == nil || r.BodyFile != "" {
		return nil
	}
	return quoted(r.BodyText.Value)
}

func writeBodyFile(r request.Request) *yaml.Node { return onlyIf(r.BodyFile != "", quoted(r.BodyFile)) }

func writeRedirects(r request.Request) *yaml.Node {
	return onlyIf(r.Follow != nil && *r.Follow, quoted("follow"))
}

// writeExpect writes only the statuses.
func writeExpect(r request.Request) *yaml.Node {
	expect := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	addKey(expect, "status", oneOrList(strings.Split(r.Expect.Status.String(), ","), bare))
	return onlyIf(!r.Expect.Status.IsZero(), expect)
}
