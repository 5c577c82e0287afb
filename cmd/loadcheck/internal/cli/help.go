package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/option"
)

const helpWidth = 80

// commonFlag is a flag that the run's --help shows, with a meaning that fits one line.
type commonFlag struct{ name, brief string }

// help is what --help prints, on one screen. A run has too many flags for that, and shows the common ones.
func (c *command) help() string {
	about := strings.TrimSpace(c.Short + ".\n" + c.Long)
	if c.commonFlags != nil {
		return fmt.Sprintf("%s\n\nUsage: %s\n\n%s\n\nCommon flags:\n%s\nCommands:\n%s\n%s",
			about, c.Use, c.Example, c.commonFlagList(), commandList(), runHelpEnd)
	}
	text := fmt.Sprintf("%s\n\nUsage: loadcheck %s\n\n%s\n", about, c.Use, c.Example)
	for _, group := range c.shownOptions() {
		text += "\n" + c.groupHelp(group)
	}
	return text
}

func (c *command) shownOptions() option.Table {
	if c.ownOptions != nil {
		return c.ownOptions
	}
	return c.options
}

const runHelpEnd = `Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.
More: 'loadcheck help flags', 'loadcheck help gates', or 'loadcheck help'.
`

func (c *command) commonFlagList() string {
	var rows [][2]string
	for _, common := range c.commonFlags {
		flag := c.Flag(common.name)
		valueName, _ := pflag.UnquoteUsage(flag)
		spelling, meaning := "    --"+flag.Name, common.brief
		if flag.Shorthand != "" {
			spelling = "-" + flag.Shorthand + ", --" + flag.Name
		}
		if flag.DefValue != "" {
			meaning += " (default " + flag.DefValue + ")"
		}
		rows = append(rows, [2]string{spelling + " " + valueName, meaning})
	}
	return twoColumns(rows)
}

func commandList() string {
	var rows [][2]string
	for _, c := range subcommands() {
		if c.Name() != "help" {
			rows = append(rows, [2]string{c.Name(), c.Short})
		}
	}
	return twoColumns(rows)
}

// groupHelp describes a group's flags under its title.
func (c *command) groupHelp(group option.Group) string {
	var flags pflag.FlagSet
	for _, o := range group.Options {
		flags.AddFlag(c.Flag(o.Name))
	}
	return group.Title + ":\n" + flags.FlagUsagesWrapped(helpWidth)
}

// twoColumns sets terms beside their meanings.
func twoColumns(rows [][2]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(columns, "  %s\t%s\n", row[0], row[1])
	}
	_ = columns.Flush() // a strings.Builder never fails
	return text.String()
}
