// Package template fills in a scenario's ${VARIABLES}, which are the same for
// the whole run, and its {{values}}, which change from request to request. Each
// is escaped for the place where it lands.
package template

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Text is a string that a user wrote. One with a Line is from a scenario file,
// and may hold ${VARIABLES} and {{values}}. Any other is taken as it is.
type Text struct {
	Value string
	Line  int
}

// CapturedNames returns the names of the {{captured.NAME}} values in the text.
func (t Text) CapturedNames() []string {
	var names []string
	for start, end := range markers(t.Value) {
		if name, ok := strings.CutPrefix(strings.Trim(t.Value[start:end], "{} \t"), "captured."); ok {
			names = append(names, name)
		}
	}
	return names
}

// Quote returns what to write in a scenario so that text is sent as it is.
func Quote(text string) string {
	return strings.NewReplacer("${", "$${", "{{", "{{{{").Replace(text)
}

// Template is a text in parts. What is filled in is never scanned again, so one
// value cannot bring in another.
type Template []Part

// Part is some literal text, and then perhaps a value.
type Part struct {
	Column   string // the data column that the value reads, if any
	Captured string // the captured value that it is, if any
	Random   bool
	Line     int

	literal string
	value   func(Inputs) string
	escape  Escaper
}

// Varies reports whether the text changes from request to request.
func (t Template) Varies() bool {
	return slices.ContainsFunc(t, func(p Part) bool { return p.value != nil })
}

// Render returns the text for one request.
func (t Template) Render(in Inputs) []byte {
	const usualValue = 36 // a UUID
	size := 0
	for _, p := range t {
		size += len(p.literal)
		if p.value != nil {
			size += usualValue
		}
	}
	out := make([]byte, 0, size)
	for _, p := range t {
		out = append(out, p.literal...)
		if p.value != nil {
			out = append(out, p.escape(p.value(in))...)
		}
	}
	return out
}

// UsesCaptured reports whether the text holds a captured value.
func (t Template) UsesCaptured() bool {
	return slices.ContainsFunc(t, func(p Part) bool { return p.Captured != "" })
}

// EscapeCaptured changes how the captured values are escaped. They are a server's
// text, which unlike variables and data cannot be checked before the run.
func (t Template) EscapeCaptured(escape Escaper) {
	for i := range t {
		if t[i].Captured != "" {
			t[i].escape = escape
		}
	}
}

// OnlyCaptured returns the name of the captured value that is the whole text,
// or else "".
func (t Template) OnlyCaptured() string {
	if len(t) == 2 && t[0].literal == "" && t[1].literal == "" {
		return t[0].Captured
	}
	return ""
}

// Sample returns the text with a placeholder for each value.
func (t Template) Sample() string { return string(t.Render(Inputs{})) }

// Parser makes the templates of one run.
type Parser struct {
	// LookupEnv supplies the variables.
	LookupEnv func(name string) (string, bool)
	// Variables names those that were used, and Secrets has their values.
	Variables []string
	Secrets   []string
	// Filled counts the times that a variable was filled in.
	Filled int

	randoms uint64 // how many {{random}} values there are so far
	values  int    // how many of any kind
	size    int    // of all the texts, with their variables filled in
}

// Limits on all the templates of a run together. A file that several requests
// use counts for each.
const (
	maxValues = 1_000_000
	maxSize   = 128 << 20
)

// spend counts a part against the limits.
func (p *Parser) spend(part Part) error {
	if part.value != nil {
		p.values++
	}
	p.size += len(part.literal)
	switch {
	case p.values > maxValues:
		return fmt.Errorf("the requests hold more {{values}} than the limit of %s in all", human.Count(maxValues))
	case p.size > maxSize:
		return fmt.Errorf("filled in, the requests are over the limit of %d MiB in all: body-file shares its memory",
			maxSize>>20)
	}
	return nil
}

var (
	marker   = regexp.MustCompile(`^(\$\$\{|\{\{\{\{|\$\{[^{}]*\}?|\{\{\s*[A-Za-z.][^{}]*\}\})`)
	variable = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^}]*)?\}$`)
)

// markers yields where each variable, value and escape in a text starts and ends.
// The pattern is tried only where one may start, since bodies can be large.
func markers(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := 0; at+1 < len(text); at++ {
			if pair := text[at : at+2]; pair != "{{" && pair != "${" && pair != "$$" {
				continue
			}
			if found := marker.FindString(text[at:]); found != "" {
				if !yield(at, at+len(found)) {
					return
				}
				at += len(found) - 1
			}
		}
	}
}

// Parse fills in a text's variables, and finds its values.
func (p *Parser) Parse(text Text, place Place) (Template, error) {
	if text.Line == 0 {
		return Template{{literal: text.Value}}, nil
	}
	if err := p.spend(Part{literal: text.Value}); err != nil {
		return nil, parse.OnLine(text.Line, err)
	}
	var parts Template
	var literal strings.Builder // all that has come since the last value
	done := 0
	for start, end := range markers(text.Value) {
		before, found := text.Value[done:start], text.Value[start:end]
		done = end
		part, err := p.parseMarker(found, place(before, text.Value[done:]))
		if err = cmp.Or(err, p.spend(part)); err != nil {
			return nil, parse.OnLine(text.Line, err)
		}
		literal.WriteString(before)
		literal.WriteString(part.literal)
		if part.value != nil {
			part.literal, part.Line = literal.String(), text.Line
			literal.Reset()
			parts = append(parts, part)
		}
	}
	return append(parts, Part{literal: literal.String() + text.Value[done:]}), nil
}

func (p *Parser) parseMarker(found string, escape Escaper) (Part, error) {
	switch {
	case found == "$${":
		return Part{literal: "${"}, nil
	case found == "{{{{":
		return Part{literal: "{{"}, nil
	case found[0] == '$':
		value, err := p.variable(found, escape)
		return Part{literal: value}, err
	}
	part, err := p.parseValue(strings.TrimSpace(found[2 : len(found)-2]))
	part.escape = escape
	return part, err
}

// Fill returns a text that is the same for the whole run.
func (p *Parser) Fill(text Text, place Place) (string, error) {
	parts, err := p.Parse(text, place)
	if err == nil && parts.Varies() {
		err = errors.New("a {{value}} can stand only in a request's path, headers or body; write {{{{ for a literal {{")
		return "", parse.OnLine(text.Line, err)
	}
	return parts.Sample(), err
}

var shellVariable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

// CheckCommand makes sure that the variables of a shell command are set. It
// leaves filling them in to the shell, which never takes a value for a command.
func (p *Parser) CheckCommand(command string) error {
	for _, written := range shellVariable.FindAllString(command, -1) {
		if _, err := p.variable(written, unchanged); err != nil {
			return err
		}
	}
	return nil
}

// variable returns what "${NAME}" or "${NAME:-default}" stands for. An empty
// variable counts as unset, because that is how CI systems pass a missing secret.
func (p *Parser) variable(written string, escape Escaper) (string, error) {
	m := variable.FindStringSubmatch(written)
	if m == nil {
		return "", errors.New("a variable is ${NAME} or ${NAME:-default}; write $${ for a literal ${")
	}
	name := m[1]
	fallback, hasFallback := strings.CutPrefix(m[2], ":-")
	value, _ := p.LookupEnv(name)
	if value == "" && hasFallback {
		return fallback, nil
	}
	if value == "" {
		return "", fmt.Errorf("the environment variable %s is unset or empty", name)
	}
	p.Filled++
	p.Variables = appendNew(p.Variables, name)
	p.Secrets = appendNew(p.Secrets, value)
	return escape(value), nil
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
