package cli

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/parse"
)

// add declares a flag. A name like "header,H" gives it a short form.
func (fs *flagSet) add(name, usage string, v *parse.Value) {
	long, short, _ := strings.Cut(name, ",")
	if f := fs.VarPF(v, long, short, usage); v.Toggle {
		f.NoOptDefVal = "true"
	}
}

// duration declares a time that is not negative; a bare number is seconds.
func (fs *flagSet) duration(p *time.Duration, name, usage string) {
	fs.add(name, usage, parse.One(p, parse.Duration))
}

// whole declares a whole number that is not negative.
func (fs *flagSet) whole(p *int, name, usage string) {
	fs.add(name, usage, parse.One(p, parse.Whole[int]))
}

// text declares a string that may not be empty. The choices are only for the
// shell to offer.
func (fs *flagSet) text(p *string, name, usage string, choices ...string) {
	v := parse.One(p, parse.Text)
	v.Choices = choices
	fs.add(name, usage, v)
}

// path declares the name of a file or folder, or "-".
func (fs *flagSet) path(p *string, name, usage string) {
	fs.add(name, usage, parse.One(p, parse.Path).AsFile())
}

// paths declares a repeatable path.
func (fs *flagSet) paths(p *[]string, name, usage string) {
	fs.add(name, usage, parse.Many(p, parse.Path).AsFile())
}

// typed declares a value that reads and writes itself.
func (fs *flagSet) typed(p parse.Textual, name, usage string, choices ...string) {
	fs.add(name, usage, parse.Typed(p, choices...))
}

// toggle declares a flag that takes no value.
func (fs *flagSet) toggle(p *bool, name, usage string) { fs.add(name, usage, parse.Toggle(p)) }

func takesValue(f *pflag.Flag) bool { return f.NoOptDefVal == "" }
