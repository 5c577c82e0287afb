package timeline

import (
	"cmp"
	"slices"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/gate"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
)

const (
	// MaxClasses is how many classes are kept apart.
	MaxClasses = 100
	// OtherClass names the rest.
	OtherClass = "(other)"
	// pollClass is the index that the version's polls have in place of a class's.
	pollClass = MaxClasses + 1
)

// Class is a group of requests that is reported apart.
type Class struct {
	Name  string
	Index uint8
	// Listed says that the run declared the class or had a request of it. One
	// that only a gate names is not listed.
	Listed        bool
	sample.Sample // counted as requests arrive
}

// ClassTable finds classes by name and by index.
type ClassTable struct {
	All    []*Class
	byName map[string]*Class
	latest *Class // the one that was asked for last
}

// newClassTable has the classes that are known from the start. Those that gates name come first, so
// that they are kept apart however many classes there are.
func newClassTable(start history.Start, gates []gate.Gate) ClassTable {
	t := ClassTable{byName: map[string]*Class{}}
	for _, g := range gates {
		if g.Class != "" {
			t.get(g.Class)
		}
	}
	for _, class := range start.Load.Classes {
		t.get(class.Name).Listed = true
	}
	return t
}

// get returns a class, and adds it if it is new.
func (t *ClassTable) get(name string) *Class {
	if t.latest != nil && t.latest.Name == name {
		return t.latest
	}
	if t.byName[name] == nil && len(t.All) >= MaxClasses {
		name = OtherClass
	}
	if t.byName[name] == nil {
		t.byName[name] = &Class{Name: name, Index: uint8(len(t.All))}
		t.All = append(t.All, t.byName[name])
	}
	t.latest = t.byName[name]
	return t.latest
}

// Find returns a class by its name, or nil.
func (t *ClassTable) Find(name string) *Class { return t.byName[name] }

// Listed returns the run's classes in order of name.
func (t *ClassTable) Listed() []*Class {
	listed := slices.DeleteFunc(slices.Clone(t.All), func(c *Class) bool { return !c.Listed })
	slices.SortFunc(listed, func(a, b *Class) int { return cmp.Compare(a.Name, b.Name) })
	return listed
}

// ByClass holds a checker's own state for each class. The zero value is ready.
type ByClass[State any] struct {
	states [pollClass + 1]*State
}

// Of returns the state of a class, which begins as the zero value.
func (b *ByClass[State]) Of(c *Class) *State {
	if b.states[c.Index] == nil {
		b.states[c.Index] = new(State)
	}
	return b.states[c.Index]
}
