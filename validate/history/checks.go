package history

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Checks is a set of the checks that can apply to a response.
type Checks uint16

// The single checks.
const (
	CheckLength   Checks = 1 << iota // the body was as long as Content-Length said
	CheckID                          // the request id came back unchanged
	CheckVersion                     // header and body name the same version
	CheckJSON                        // a body declared as JSON parses
	CheckEncoding                    // a compressed body decodes
	CheckExpect                      // the user's expectations hold
	CheckChunks                      // a body of no declared length came with its end marker
	CheckType                        // HTML did not replace JSON, a script or a stylesheet; recorded only when it did
	CheckGraphQL                     // the answer to a GraphQL request has no errors
	CheckCORS                        // CORS still allows what it allowed at first
	CheckShape                       // answers keep their shape; it is judged of the run, so no record has it
)

var checkNames = [...]string{
	"length", "id", "version", "json", "encoding", "expect", "chunks", "type", "graphql", "cors", "shape",
}

// All yields each single check in the set.
func (c Checks) All() iter.Seq[Checks] {
	return func(yield func(Checks) bool) {
		for i := range checkNames {
			if one := Checks(1) << i; c&one != 0 && !yield(one) {
				return
			}
		}
	}
}

// AppendText appends the checks' names, joined by commas.
func (c Checks) AppendText(b []byte) ([]byte, error) {
	start := len(b)
	for i, name := range checkNames {
		if c&(1<<i) == 0 {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = append(b, name...)
	}
	return b, nil
}

// MarshalText implements encoding.TextMarshaler.
func (c Checks) MarshalText() ([]byte, error) { return c.AppendText(nil) }

func (c Checks) String() string {
	text, _ := c.MarshalText()
	return string(text)
}

// UnmarshalText reads names joined by commas.
func (c *Checks) UnmarshalText(text []byte) error {
	var set Checks
	for name := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		i := slices.Index(checkNames[:], strings.ToLower(name))
		if i < 0 {
			return fmt.Errorf("%q is not a check: want one of %s", name, strings.Join(checkNames[:], ", "))
		}
		set |= 1 << i
	}
	*c = set
	return nil
}
