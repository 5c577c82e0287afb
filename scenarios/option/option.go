// Package option describes a setting once, for the command line and for
// scenario files.
package option

import (
	"fmt"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Option is a flag, and a key of the same name in a scenario file.
type Option struct {
	Name  string
	Short string // the flag's one-letter form, if it has one
	Usage string // a `QUOTED` word in it names the value
	Value *parse.Value

	// Needs names the options without one of which this one would do nothing.
	Needs []string
	// YieldsTo names the flags, besides its own, that override the key.
	YieldsTo []string
	// Variables says how ${NAME} is escaped in the key's value. Without it
	// variables are refused, because the value may be shown in outputs.
	Variables template.Place
	// Command says that the value is run by a shell, which fills in variables.
	Command bool
	// NotAKey, if set, says why a scenario cannot have this key, or what it has
	// instead.
	NotAKey string

	Source Source
}

// Source says where an option was set.
type Source uint8

// The sources, of which a later one overrides an earlier.
const (
	FromDefault Source = iota
	FromFile
	FromFlag
)

// Flag returns the value for the command line to set.
func (o *Option) Flag() *parse.Value {
	flag := *o.Value
	flag.Read = func(text string) error {
		o.Source = FromFlag
		return o.Value.Read(text)
	}
	return &flag
}

// FlagName returns the option's name if it was given as a flag, or else "".
func (o *Option) FlagName() string {
	if o.Source == FromFlag {
		return o.Name
	}
	return ""
}

// Group is options that the help shows together.
type Group struct {
	Title   string
	Options []*Option
	// Judges says that the options are gates, which the demo backend must not
	// pass in a real service's place.
	Judges bool
}

// Table is all the options of a run.
type Table []Group

// All returns the options of every group.
func (t Table) All() []*Option {
	var all []*Option
	for _, group := range t {
		all = append(all, group.Options...)
	}
	return all
}

// Find returns the option of a name, which must exist.
func (t Table) Find(name string) *Option {
	all := t.All()
	return all[slices.IndexFunc(all, func(o *Option) bool { return o.Name == name })]
}

// Given reports whether a flag or a file set an option.
func (t Table) Given(name string) bool { return t.Find(name).Source != FromDefault }

// GivenAsFlag reports whether a flag set an option.
func (t Table) GivenAsFlag(name string) bool { return t.Find(name).Source == FromFlag }

// Overridden reports whether a flag takes the place of an option's key.
func (t Table) Overridden(o *Option) bool {
	return o.Source == FromFlag || slices.ContainsFunc(o.YieldsTo, t.GivenAsFlag)
}

// CheckNeeds refuses a flag that would silently do nothing. A key may, since a
// file can prepare for a flag that only some of its runs are given.
func (t Table) CheckNeeds() error {
	for _, o := range t.All() {
		if o.Source == FromFlag && o.Needs != nil && !slices.ContainsFunc(o.Needs, t.Given) {
			return fmt.Errorf("--%s has no effect without --%s", o.Name, strings.Join(o.Needs, " or --"))
		}
	}
	return nil
}

// NotKeys marks options as being flags only, for one reason, and returns them.
func NotKeys(reason string, options []*Option) []*Option {
	for _, o := range options {
		o.NotAKey = reason
	}
	return options
}
