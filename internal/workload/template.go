package workload

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/loadgen"
)

// text is a string that a user wrote. One with a line is from a scenario file,
// and may hold ${VARIABLES} and {{values}}; any other is taken as it is.
type text struct {
	value string
	line  int
}

func onLine(line int, err error) error {
	if err == nil || line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// template is a text in parts. What is filled in is never scanned again, so a
// value cannot bring in another.
type template []part

// part is a literal, or else a value that changes from request to request.
type part struct {
	literal []byte
	value   func(draw) string
	escape  escaper
	column  string // the data column that value reads, if any
	line    int
}

// draw is all that a request's values depend on.
type draw struct {
	loadgen.Turn
	seed uint64
	rows *table
}

func (t template) varies() bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.value != nil })
}

func (t template) render(d draw) []byte {
	if len(t) == 1 && t[0].value == nil {
		return t[0].literal
	}
	size := 0
	for _, p := range t {
		size += len(p.literal) + 20
	}
	out := make([]byte, 0, size)
	for _, p := range t {
		if out = append(out, p.literal...); p.value != nil {
			out = append(out, p.escape(p.value(d))...)
		}
	}
	return out
}

var (
	marker   = regexp.MustCompile(`\$\$\{|\{\{\{\{|\$\{[^{}]*\}?|\{\{\s*[A-Za-z.][^{}]*\}\}`)
	variable = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^}]*)?\}$`)
)

func (s *Settings) template(t text, where place) (template, error) {
	if t.line == 0 {
		return template{{literal: []byte(t.value)}}, nil
	}
	var parts template
	var literal []byte
	done := 0
	for _, at := range marker.FindAllStringIndex(t.value, -1) {
		before, found := t.value[done:at[0]], t.value[at[0]:at[1]]
		literal, done = append(literal, before...), at[1]
		escape := where(before, t.value[done:])
		switch {
		case found == "$${" || found == "{{{{":
			literal = append(literal, found[len(found)-2:]...)
		case found[0] == '$':
			value, err := s.variable(found, escape)
			if err != nil {
				return nil, onLine(t.line, err)
			}
			literal = append(literal, value...)
		default:
			p, err := s.placeholder(strings.TrimSpace(found[2 : len(found)-2]))
			if err != nil {
				return nil, onLine(t.line, err)
			}
			p.escape, p.line = escape, t.line
			parts, literal = append(parts, part{literal: literal}, p), nil
		}
	}
	return append(parts, part{literal: append(literal, t.value[done:]...)}), nil
}

// fill returns a text that is the same for the whole run.
func (s *Settings) fill(t text, where place) (string, error) {
	parts, err := s.template(t, where)
	if err == nil && parts.varies() {
		err = onLine(t.line, errors.New("a {{value}} can stand only in a request's path, headers or body; write {{{{ for a literal {{"))
	}
	return string(parts.render(draw{})), err
}

// variable returns what "${NAME}" or "${NAME:-default}" stands for. An empty
// variable counts as unset, because that is how CI systems pass a missing secret.
func (s *Settings) variable(written string, escape escaper) (string, error) {
	m := variable.FindStringSubmatch(written)
	if m == nil {
		return "", errors.New("a variable is ${NAME} or ${NAME:-default}; write $${ for a literal ${")
	}
	name := m[1]
	value, _ := s.LookupEnv(name)
	if value == "" && m[2] != "" {
		return m[2][len(":-"):], nil
	} else if value == "" {
		return "", fmt.Errorf("the environment variable %s is unset or empty", name)
	}
	s.filled++
	s.Env = appendNew(s.Env, name)
	for _, spelling := range append(jsonSpellings(value), value, escape(value)) {
		s.Load.Secrets = appendNew(s.Load.Secrets, spelling)
	}
	return escape(value), nil
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (s *Settings) placeholder(name string) (part, error) {
	if column, ok := strings.CutPrefix(name, "data."); ok && column != "" {
		return part{column: column, value: func(d draw) string { return d.rows.cell(d.Nth, column) }}, nil
	}
	switch words := strings.Fields(name); {
	case name == "id":
		return part{value: func(d draw) string { return d.ID }}, nil
	case name == "seq":
		return part{value: func(d draw) string { return strconv.FormatInt(d.Seq, 10) }}, nil
	case words[0] == "random":
		return s.random(words[1:])
	}
	return part{}, fmt.Errorf("{{%s}} is not a value: want {{id}}, {{seq}}, {{random}}, {{random LOW HIGH}} or {{data.COLUMN}}; write {{{{ for a literal {{", name)
}

// random hashes the seed, the request's position and its own, so that shards
// agree without sharing a generator.
func (s *Settings) random(bounds []string) (part, error) {
	if len(bounds) == 0 {
		bounds = []string{"0", strconv.Itoa(math.MaxInt32)}
	}
	low, lowErr := parse.Whole[int64](bounds[0])
	high, highErr := parse.Whole[int64](bounds[len(bounds)-1])
	if len(bounds) != 2 || lowErr != nil || highErr != nil || low > high {
		return part{}, errors.New("write {{random LOW HIGH}} with two whole numbers, such as {{random 1 100}}")
	}
	s.randoms++
	stream := s.randoms
	return part{value: func(d draw) string {
		offset, _ := bits.Mul64(splitmix(splitmix(splitmix(d.seed)+stream)+uint64(d.Seq)), uint64(high-low)+1)
		return strconv.FormatInt(low+int64(offset), 10)
	}}, nil
}

// splitmix is SplitMix64's output function.
func splitmix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
