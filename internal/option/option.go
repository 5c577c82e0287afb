// Package option describes a setting once. The command's flags, its help, shell completion, the keys of a scenario
// file and the tables in docs/usage.md are all made from that description.
package option

import (
	"fmt"
	"slices"
)

// Option is a flag. An option of a run is also a key of the same name in a scenario file.
type Option struct {
	Name  string
	Short string // the flag's one-letter form, if it has one
	Usage string // a `QUOTED` word in it names the value
	Value *Value

	// Needs names the option without which this one would do nothing, and OrNeeds one that serves as well.
	Needs, OrNeeds string
	// OverriddenBy names the flags, besides its own, that override the key.
	OverriddenBy []string
	// Variables says what becomes of ${NAME} in the key's value.
	Variables Variables
	// NotAKey, if set, says why a scenario cannot have this key, or what it has instead.
	NotAKey string
	// NotInJob, if set, says why the pods of "loadcheck job" cannot have this option.
	NotInJob string

	// Source is where Set last got a value from.
	Source Source
}

// New returns an option that needs no other fields.
func New(name string, value *Value, usage string) *Option {
	return &Option{Name: name, Value: value, Usage: usage}
}

// OnlyForMerge is the NotInJob of an option that applies to a sharded run as a whole.
const OnlyForMerge = "it is for the merged run: add --run, or give it to 'loadcheck job --merge'"

// Variables is a way to treat ${NAME} in a scenario file.
type Variables uint8

// The ways to treat variables.
const (
	Refused   Variables = iota // since the value may be shown in outputs
	Verbatim                   // filled in without escaping
	InURL                      // percent-encoded, except as the scheme and host
	InRegexp                   // filled in as literal text
	InMessage                  // escaped as in a body. A value that is a mapping or a list becomes JSON
	ByShell                    // left to the shell that runs the value
)

// Source says where an option was set.
type Source uint8

// The sources. A later one overrides an earlier.
const (
	FromDefault Source = iota
	FromFile
	FromFlag
)

// Set parses text into the option's variable.
func (o *Option) Set(source Source, text string) error {
	o.Source = source
	return o.Value.Set(text)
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
	// NeedsTarget keeps a run with one of these options from falling back to the demo backend, which would pass in
	// a real service's place.
	NeedsTarget bool
}

// Table is all the options of a command.
type Table []Group

// All returns the options of every group.
func (t Table) All() []*Option {
	var all []*Option
	for _, group := range t {
		all = append(all, group.Options...)
	}
	return all
}

// Names returns the name of each option.
func (t Table) Names() []string {
	var names []string
	for _, o := range t.All() {
		names = append(names, o.Name)
	}
	return names
}

// Find returns the option of a name, or nil.
func (t Table) Find(name string) *Option {
	if i := slices.Index(t.Names(), name); i >= 0 {
		return t.All()[i]
	}
	return nil
}

// Given reports whether a flag or a file set an option.
func (t Table) Given(name string) bool { return t.Find(name).Source != FromDefault }

// GivenAsFlag reports whether a flag set an option.
func (t Table) GivenAsFlag(name string) bool { return t.Find(name).Source == FromFlag }

// Overridden reports whether a flag takes the place of an option's key.
func (t Table) Overridden(o *Option) bool {
	return o.Source == FromFlag || slices.ContainsFunc(o.OverriddenBy, t.GivenAsFlag)
}

// CheckNeeds refuses a flag that would silently do nothing. A key may, since a file can prepare for a flag that only
// some of its runs are given.
func (t Table) CheckNeeds() error {
	for _, o := range t.All() {
		if o.Source == FromFlag && o.Needs != "" && !t.Given(o.Needs) && (o.OrNeeds == "" || !t.Given(o.OrNeeds)) {
			return fmt.Errorf("--%s has no effect without --%s", o.Name, o.Needs)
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
