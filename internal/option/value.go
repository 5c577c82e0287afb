package option

import (
	"encoding"
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/parse"
)

// Value is a variable that text can set.
type Value struct {
	Set     func(string) error
	Default string
	Repeats bool     // it may be set many times
	Toggle  bool     // as a flag it takes no value
	File    bool     // the text is a file's name
	Output  bool     // the file is one that the command writes
	Choices []string // for a shell to offer
	// FindFile is set if the text may name a file among other things.
	FindFile FileFinder
}

// FileFinder splits a text around the file that it names, such as "@FILE". The path is empty if it names none.
type FileFinder func(text string) (before, path, after string)

// FileIn splits a text for this value around the file that it names, if any.
func (v *Value) FileIn(text string) (before, path, after string) {
	switch {
	case v.File:
		return "", text, ""
	case v.FindFile != nil:
		return v.FindFile(text)
	}
	return text, "", ""
}

// AsFile marks the value as a file's name, and returns it.
func (v *Value) AsFile() *Value {
	v.File = true
	return v
}

// One is a value that read turns into *p. What *p holds is the default.
func One[T comparable](p *T, read func(string) (T, error)) *Value {
	v := &Value{Set: func(text string) (err error) {
		*p, err = read(text)
		return err
	}}
	if zero := *new(T); *p != zero {
		v.Default = fmt.Sprint(*p)
	}
	if strings.HasSuffix(v.Default, "m0s") {
		v.Default = strings.TrimSuffix(v.Default, "0s")
	}
	return v
}

// Many is a value that may be set many times. Together they replace what *p
// held.
func Many[T any](p *[]T, read func(string) (T, error)) *Value {
	var given []T
	return &Value{Repeats: true, Set: func(text string) error {
		item, err := read(text)
		given = append(given, item)
		*p = given
		return err
	}}
}

// Textual is a type that reads and writes itself.
type Textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// Typed is a value of such a type.
func Typed(p Textual, choices ...string) *Value {
	initial, _ := p.MarshalText()
	read := func(text string) error { return p.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(text)))) }
	return &Value{Set: read, Default: string(initial), Choices: choices}
}

// Toggle is a value that is true or false.
func Toggle(p *bool) *Value {
	v := One(p, parse.Bool)
	v.Toggle = true
	return v
}

// Text is a string that is not empty.
func Text(p *string) *Value { return One(p, parse.Text) }

// Path is the name of a file or a folder, or "-".
func Path(p *string) *Value { return One(p, parse.Path).AsFile() }

// Duration is a time from zero up.
func Duration(p *time.Duration) *Value { return One(p, parse.Duration) }

// Whole is a whole number from zero up.
func Whole(p *int) *Value { return One(p, parse.Whole[int]) }

// Count is a whole number from one up.
func Count(p *int) *Value { return One(p, parse.Positive(parse.Whole[int])) }
