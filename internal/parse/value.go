package parse

import (
	"encoding"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Value is a variable that text can set. It is a pflag.Value.
type Value struct {
	Read    func(string) error
	Default string
	Repeats bool     // it may be set many times
	Toggle  bool     // as a flag it takes no value
	File    bool     // the text is a file's name
	Choices []string // for a shell to offer
	// FindFile is set if the text may name a file among other things.
	FindFile FileFinder
}

// FileFinder splits a text around the file that it names, such as "@FILE". The
// path is empty if it names none.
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

// Set reads text into the variable.
func (v *Value) Set(text string) error { return v.Read(text) }

func (v *Value) String() string { return v.Default }

// Type names the value in a help text that gives it no better name.
func (v *Value) Type() string { return "VALUE" }

// AsFile marks the value as a file's name, and returns it.
func (v *Value) AsFile() *Value {
	v.File = true
	return v
}

// One is a value that read turns into *p. What *p holds is the default.
func One[T comparable](p *T, read func(string) (T, error)) *Value {
	v := &Value{Read: func(text string) (err error) {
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
	return &Value{Repeats: true, Read: func(text string) error {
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
	return &Value{Read: read, Default: string(initial), Choices: choices}
}

// Toggle is a value that is true or false.
func Toggle(p *bool) *Value {
	v := One(p, func(text string) (bool, error) {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, fmt.Errorf("%q is neither true nor false", text)
	})
	v.Toggle = true
	return v
}

// Text refuses empty text, which is what an unset shell variable leaves.
func Text(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the value is empty: is a variable unset?")
	}
	return text, nil
}

// JSONPath reads a dotted path, which may begin with "$.".
func JSONPath(text string) (string, error) {
	return Text(strings.TrimPrefix(strings.TrimSpace(text), "$."))
}

// Regexp reads a regular expression that is not empty.
func Regexp(text string) (*regexp.Regexp, error) {
	if _, err := Text(text); err != nil {
		return nil, err
	}
	return regexp.Compile(text)
}

// Path reads a file's name, or "-".
func Path(text string) (string, error) {
	if len(text) > 1 && text[0] == '-' {
		return "", errors.New("a file name is needed, but this looks like a flag: " +
			"write ./ before a name that begins with a dash")
	}
	return Text(text)
}
