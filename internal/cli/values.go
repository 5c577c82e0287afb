package cli

import (
	"encoding"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/parse"
)

// value is a flag's value.
type value struct {
	set     func(string) error
	initial string   // the default, for the help
	file    bool     // the shell offers file names
	choices []string // or these
}

func (v *value) Set(text string) error { return v.set(text) }
func (v *value) String() string        { return v.initial }
func (v *value) Type() string          { return "VALUE" }

// add declares a flag. A name like "header,H" gives it a short form.
func (fs *flagSet) add(name, usage string, v *value) {
	long, short, _ := strings.Cut(name, ",")
	fs.VarP(v, long, short, usage)
}

// single is a value that read turns into *p.
func single[T comparable](p *T, read func(string) (T, error)) *value {
	v := &value{set: func(text string) (err error) {
		*p, err = read(text)
		return err
	}}
	if zero := *new(T); *p != zero {
		v.initial = fmt.Sprint(*p)
	}
	return v
}

// repeated is a value that may be given many times. Together they replace what
// *p held.
func repeated[T any](p *[]T, read func(string) (T, error)) *value {
	var given []T
	return &value{set: func(text string) error {
		item, err := read(text)
		given = append(given, item)
		*p = given
		return err
	}}
}

// duration declares a time that is not negative; a bare number is seconds.
func (fs *flagSet) duration(p *time.Duration, name, usage string) {
	v := single(p, parse.Duration)
	if strings.HasSuffix(v.initial, "m0s") {
		v.initial = strings.TrimSuffix(v.initial, "0s")
	}
	fs.add(name, usage, v)
}

// number declares a finite number that is not negative.
func (fs *flagSet) number(p *float64, name, usage string) {
	fs.add(name, usage, single(p, parse.Number))
}

// whole declares a whole number that is not negative.
func (fs *flagSet) whole(p *int, name, usage string) {
	fs.add(name, usage, single(p, parse.Whole[int]))
}

// text declares a string that may not be empty, as an unset variable makes it.
func (fs *flagSet) text(p *string, name, usage string, choices ...string) {
	v := single(p, notEmpty)
	v.choices = choices
	fs.add(name, usage, v)
}

// texts declares a repeatable text.
func (fs *flagSet) texts(p *[]string, name, usage string) {
	fs.add(name, usage, repeated(p, notEmpty))
}

// path declares the name of a file or folder, or "-".
func (fs *flagSet) path(p *string, name, usage string) {
	v := single(p, fileName)
	v.file = true
	fs.add(name, usage, v)
}

// paths declares a repeatable path.
func (fs *flagSet) paths(p *[]string, name, usage string) {
	v := repeated(p, fileName)
	v.file = true
	fs.add(name, usage, v)
}

type textValue interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// typed declares a value that reads and writes itself. The choices are only
// for the shell to offer.
func (fs *flagSet) typed(p textValue, name, usage string, choices ...string) {
	initial, _ := p.MarshalText()
	set := func(text string) error { return p.UnmarshalText([]byte(text)) }
	fs.add(name, usage, &value{set: set, initial: string(initial), choices: choices})
}

// toggle declares a flag that takes no value.
func (fs *flagSet) toggle(p *bool, name, usage string) {
	long, short, _ := strings.Cut(name, ",")
	fs.BoolVarP(p, long, short, *p, usage)
}

func takesValue(f *pflag.Flag) bool { return f.NoOptDefVal == "" }

func notEmpty(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the value is empty: is a variable unset?")
	}
	return text, nil
}

func fileName(text string) (string, error) {
	if len(text) > 1 && text[0] == '-' {
		return "", errors.New("a file name is needed, but this looks like a flag: write ./ before a name that begins with a dash")
	}
	return notEmpty(text)
}
