package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/internal/option"
)

// givenFlag is a flag as it was typed.
type givenFlag struct {
	*option.Option
	text string
}

// recorder is the pflag.Value of every flag. It only notes what was typed, for setOptions to parse. So pflag's
// errors never quote a value, which may be a credential, and completing a command line opens no file.
type recorder struct {
	option *option.Option
	given  *[]givenFlag
}

func (r recorder) Set(text string) error {
	*r.given = append(*r.given, givenFlag{r.option, text})
	return nil
}

func (r recorder) String() string { return r.option.Value.Default }

// Type uses the names by which cobra knows that a flag takes no value, or may be offered again.
func (r recorder) Type() string {
	switch {
	case r.option.Value.Toggle:
		return "bool"
	case r.option.Value.Repeats:
		return "stringArray"
	}
	return "value"
}

// declareFlags gives cobra a flag for each option.
func (c *command) declareFlags() {
	for _, o := range c.options.All() {
		flag := c.Flags().VarPF(recorder{o, &c.given}, o.Name, o.Short, o.Usage)
		complete := cobra.FixedCompletions(o.Value.Choices, cobra.ShellCompDirectiveNoFileComp)
		if o.Value.Toggle {
			flag.NoOptDefVal = "true"
		} else if o.Value.File {
			complete = completeFiles
		}
		_ = c.RegisterFlagCompletionFunc(o.Name, complete) // it fails only for a flag that is not declared
	}
}

// parseFlags is for flags that follow another command's "--", which cobra does not see.
func (c *command) parseFlags(args []string) error {
	c.declareFlags()
	return c.explain(c.ParseFlags(args), args)
}

// setOptions parses the values of the flags that were found in args. If there is an expand, each goes through it.
func (c *command) setOptions(args []string, expand func(givenFlag) string) error {
	for _, flag := range c.given {
		if c.isFlag(flag.text) && slices.Contains(args, flag.text) {
			return fmt.Errorf("--%s needs a value, but the next argument is a flag", flag.Name)
		}
		if err := c.refuseOneDash(flag, args); err != nil {
			return err
		}
		if expand != nil {
			flag.text = expand(flag)
		}
		if err := flag.Set(option.FromFlag, flag.text); err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
	}
	return nil
}

func (c *command) isFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return name == "--help" || slices.ContainsFunc(c.options.All(), func(o *option.Option) bool {
		return name == "--"+o.Name || o.Short != "" && arg == "-"+o.Short
	})
}

// refuseOneDash refuses a long flag typed with one dash, such as -dur, which pflag reads as -d with the value "ur".
func (c *command) refuseOneDash(flag givenFlag, args []string) error {
	if flag.Short == "" || !slices.Contains(args, "-"+flag.Short+flag.text) {
		return nil
	}
	typed, _, _ := strings.Cut(flag.Short+flag.text, "=")
	name := typed
	if typed == "duration" { // vegeta's
		name = "dur"
	}
	if c.options.Find(name) != nil {
		return fmt.Errorf("unknown flag -%s: did you mean --%s?", typed, name)
	}
	return nil
}
