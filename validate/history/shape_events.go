package history

import (
	"encoding/hex"
	"strings"
)

//nolint:gochecknoinits // so that an event is added in one file
func init() { register(&AnswerShape{}) }

// MinSightings is how many answers must have shown something before it counts as always true of them.
const MinSightings = 8

// WholeAnswer is the path of an answer as a whole.
const WholeAnswer = "$"

// AnswerShape is the form of one ok answer, without its values. Its mark is dated by the answer. It refers to no
// earlier event, so any part of a history can be judged.
type AnswerShape struct {
	Series
	// Live says that the answer came from Load.Against.
	Live     bool   `json:"live,omitempty"`
	Version  string `json:"version,omitempty"`
	Instance string `json:"instance,omitempty"`

	Body BodyKind `json:"body"`
	// Page is the same for pages that are alike.
	Page int `json:"page,omitempty"`

	// Fields says what a JSON answer held at each of the series' paths, which are known only by their positions.
	Fields Fields `json:"fields,omitempty"`
	// Added has the positions that are new, and that an earlier answer could have had.
	Added []int `json:"added,omitempty"`
	// Paths names some positions that have just changed. One that is never named may be the key of a map.
	Paths map[int]string `json:"paths,omitempty"`
	// Partial says that the answer had too many paths, or too deep ones, for all to be in Fields.
	Partial bool `json:"partial,omitempty"`
}

// Kind implements Event.
func (*AnswerShape) Kind() MarkKind { return "answer_shape" }

// Series names answers that should be alike. Only within one do the numbers of pages and of paths mean the same.
type Series struct {
	Class    string `json:"class"`
	Endpoint int    `json:"endpoint,omitempty"` // which of the class's URLs or templates
	Shard    int    `json:"from_shard,omitempty"`
}

// BodyKind says what a body is.
type BodyKind string

// The kinds of body.
const (
	BodyJSON        BodyKind = "json"
	BodyPage        BodyKind = "page"
	BodyMaintenance BodyKind = "maintenance"  // a page that says so in its title or heading
	BodyDefaultPage BodyKind = "default_page" // of a web server that has no site
	BodyEmpty       BodyKind = "empty"
	BodyOther       BodyKind = "other"
)

// Types is the set of what was found at a path. It has several members if the items of a list differ, and none if
// the path's parent was not there.
type Types uint8

// The single types.
const (
	TypeMissing Types = 1 << iota
	TypeNull
	TypeBoolean
	TypeNumber
	TypeString
	TypeObject
	TypeList // with items
	TypeEmptyList
)

func (t Types) String() string {
	var names []string
	for i, name := range [...]string{"missing", "null", "boolean", "number", "string", "object", "list", "empty list"} {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// Fields holds one byte of Types for each path. The log has it in hexadecimal.
type Fields string

// At returns the types at a position.
func (f Fields) At(position int) Types {
	if position < 0 || position >= len(f) {
		return 0
	}
	return Types(f[position])
}

// MarshalText implements encoding.TextMarshaler.
func (f Fields) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, []byte(f)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Fields) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	*f = Fields(decoded)
	return err
}
