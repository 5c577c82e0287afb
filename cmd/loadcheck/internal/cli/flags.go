package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// flagSet is a command's flags, in groups. In a flag's usage, a `QUOTED` word
// names its value. Every helper takes the variable's present value as the
// default.
type flagSet struct {
	*pflag.FlagSet
	titles        map[int]string // by the position of the group's first flag
	stdin         io.Reader      // for a flag that reads the file "-"
	runFlagAdvice string         // what to tell a user who gives this command a flag of a run
}

func newFlagSet() *flagSet {
	fs := pflag.NewFlagSet("loadcheck", pflag.ContinueOnError)
	fs.SortFlags, fs.Usage = false, func() {}
	fs.SetOutput(io.Discard)
	return &flagSet{FlagSet: fs, titles: map[int]string{0: "Flags"}}
}

// group puts the flags that are declared next under a title in the help.
func (fs *flagSet) group(title string) { fs.titles[len(fs.all())] = title }

func (fs *flagSet) all() []*pflag.Flag {
	var flags []*pflag.Flag
	fs.VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	return flags
}

// parse sets the flags. Its errors, unlike pflag's, do not repeat a value,
// which may be a credential.
func (fs *flagSet) parse(args []string) error {
	err := fs.ParseAll(args, func(f *pflag.Flag, value string) error {
		if fs.isFlag(value) && slices.Contains(args, value) {
			return fmt.Errorf("--%s needs a value, but the next argument is a flag", f.Name)
		}
		if err := fs.refuseOneDash(f, value, args); err != nil {
			return err
		}
		if err := fs.Set(f.Name, value); err != nil {
			return fmt.Errorf("--%s: %w", f.Name, errors.Unwrap(err))
		}
		return nil
	})
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return fs.unknownFlag(unknown, args)
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return errors.New("bad flag syntax: a flag is two dashes and then its name")
	}
	return err
}

func (fs *flagSet) isFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	if long, ok := strings.CutPrefix(name, "--"); ok {
		return long == "help" || fs.Lookup(long) != nil
	}
	return len(arg) == 2 && arg[0] == '-' && fs.ShorthandLookup(arg[1:]) != nil
}

func (fs *flagSet) names() []string {
	var names []string
	for _, f := range fs.all() {
		names = append(names, f.Name)
	}
	return names
}
