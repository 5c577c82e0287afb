package shape

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loadcheck/loadcheck/validate/history"
)

// These bound the work on one answer, and the size of its shape.
const (
	maxPaths  = 1024
	maxDepth  = 16
	maxItems  = 16 // of each list or map, from its start
	maxValues = 1 << 15
)

// The steps of a path that are not keys.
const (
	anyItem = "[]"
	anyKey  = "*"
)

// fieldTree has every path that the JSON answers of a series have shown.
type fieldTree struct {
	fields []*field // by position; parents come first

	// These are of the answer in hand.
	values  int
	partial bool
	members []member // of the objects being walked, outermost first
}

// field is one path. All the items of a list share one, as do all the values of a map.
type field struct {
	parent   *field
	step     string
	children map[string]*field
	keys     keyHistory
	past     fieldHistory

	// These are of the answer in hand.
	types   history.Types
	found   int // how many values were at this path
	records int // how many of them were objects whose keys were followed
}

func (f *field) isKey() bool { return f.parent != nil && f.step != anyItem && f.step != anyKey }

func (t *fieldTree) describe(document gjson.Result, as role, event *history.AnswerShape) {
	if len(t.fields) == 0 {
		t.fields = []*field{{}}
	}
	known := len(t.fields)
	t.values, t.partial = 0, false
	t.walk(t.fields[0], document, 0)
	t.members = nil // or it would keep the whole body alive

	types := make([]byte, len(t.fields))
	for position, f := range t.fields {
		if f.isKey() && !f.parent.keys.isMap && f.found < f.parent.records {
			f.types |= history.TypeMissing
		}
		types[position] = byte(f.types)
		if position >= known && f.isKey() && f.parent.keys.answers > 0 {
			event.Added = append(event.Added, position)
			f.past.late = true
		}
		if f.note(as) {
			if event.Paths == nil {
				event.Paths = map[int]string{}
			}
			event.Paths[position] = f.path()
		}
	}
	for _, f := range t.fields {
		f.endAnswer(as)
	}
	event.Fields, event.Partial = history.Fields(strings.TrimRight(string(types), "\x00")), t.partial
}

func (t *fieldTree) walk(f *field, value gjson.Result, depth int) {
	if f == nil {
		return
	}
	types := typeOf(value)
	f.types |= types
	f.found++
	t.values++
	switch {
	case types != history.TypeObject && types != history.TypeList:
	case depth == maxDepth || t.values > maxValues:
		t.partial = true
	case types == history.TypeObject:
		t.walkObject(f, value, depth)
	default:
		items := 0
		value.ForEach(func(_, item gjson.Result) bool {
			t.walk(t.child(f, anyItem), item, depth+1)
			items++
			return items < maxItems
		})
	}
}

func (t *fieldTree) walkObject(f *field, object gjson.Result, depth int) {
	outer := len(t.members)
	object.ForEach(func(key, value gjson.Result) bool {
		t.members = append(t.members, member{key.Str, value})
		return len(t.members)-outer <= maxPaths
	})
	members := t.members[outer:]
	f.keys.study(members, f.children)
	if len(members) > maxPaths {
		f.keys.isMap = true
	}
	f.records++
	allIDs, entries := f.keys.isMap || allNumbered(members), 0
	for _, m := range members {
		if !allIDs && isSpelledAsField(m.key) {
			t.walk(t.child(f, m.key), m.value, depth+1)
		} else if entries++; entries <= maxItems {
			t.walk(t.child(f, anyKey), m.value, depth+1)
		}
	}
	t.members = t.members[:outer]
}

// child returns nil if there is no room for another path.
func (t *fieldTree) child(parent *field, step string) *field {
	if known := parent.children[step]; known != nil {
		return known
	}
	if len(t.fields) == maxPaths {
		t.partial = true
		return nil
	}
	if parent.children == nil {
		parent.children = map[string]*field{}
	}
	f := &field{parent: parent, step: strings.Clone(step)} // or it would keep the whole body alive
	parent.children[f.step] = f
	t.fields = append(t.fields, f)
	return f
}

func (f *field) endAnswer(as role) {
	if f.records > 0 && as.teaches {
		f.keys.answers++
	}
	if as.teaches && f.isKey() && (f.types&history.TypeMissing != 0 || f.past.late) {
		f.parent.keys.varied = true
	}
	f.keys.sawNewKey = false
	f.types, f.found, f.records = 0, 0, 0
}

func typeOf(value gjson.Result) history.Types {
	switch {
	case value.Type == gjson.Null:
		return history.TypeNull
	case value.Type == gjson.Number:
		return history.TypeNumber
	case value.Type == gjson.String:
		return history.TypeString
	case value.IsBool():
		return history.TypeBoolean
	case value.IsObject():
		return history.TypeObject
	case strings.HasPrefix(strings.TrimSpace(value.Raw[1:]), "]"):
		return history.TypeEmptyList
	default:
		return history.TypeList
	}
}
