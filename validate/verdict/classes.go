package verdict

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
)

const (
	// Classes past this limit are counted together, as otherClass.
	maxClasses = 100
	otherClass = "(other)"
	// pollClass is the index that the version's polls have in place of a class's.
	pollClass = maxClasses + 1
)

// class is a group of requests that is reported apart.
type class struct {
	name  string
	index uint8
	// listed says that the run declared the class or had a request of it. One
	// that only a gate names is not listed.
	listed        bool
	sample.Sample // counted as requests arrive
}

// classTable finds classes by name and by index.
type classTable struct {
	all    []*class
	byName map[string]*class
	latest *class // the one that was asked for last
}

// newClassTable has the classes that are known from the start. Those that gates name come first, so
// that they are kept apart however many classes there are.
func newClassTable(start history.Start, gates []gate.Gate) classTable {
	t := classTable{byName: map[string]*class{}}
	for _, g := range gates {
		if g.Class != "" {
			t.get(g.Class)
		}
	}
	for _, class := range start.Load.Classes {
		t.get(class.Name).listed = true
	}
	return t
}

// get returns a class, and adds it if it is new.
func (t *classTable) get(name string) *class {
	if t.latest != nil && t.latest.name == name {
		return t.latest
	}
	if t.byName[name] == nil && len(t.all) >= maxClasses {
		name = otherClass
	}
	if t.byName[name] == nil {
		t.byName[name] = &class{name: name, index: uint8(len(t.all))}
		t.all = append(t.all, t.byName[name])
	}
	t.latest = t.byName[name]
	return t.latest
}

// listed returns the run's classes in order of name.
func (t *classTable) listed() []*class {
	listed := slices.DeleteFunc(slices.Clone(t.all), func(c *class) bool { return !c.listed })
	slices.SortFunc(listed, func(a, b *class) int { return cmp.Compare(a.name, b.name) })
	return listed
}

// byClass holds a checker's own state for each class. The zero value is ready.
type byClass[State any] struct {
	states [pollClass + 1]*State
}

// of returns the state of a class, which begins as the zero value.
func (b *byClass[State]) of(c *class) *State {
	if b.states[c.index] == nil {
		b.states[c.index] = new(State)
	}
	return b.states[c.index]
}
