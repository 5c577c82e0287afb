package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"
)

const (
	helpWidth  = 80
	helpColumn = 30 // where a flag's description begins
)

func (c command) title() string { return strings.TrimSpace("loadcheck " + c.name) }

func (c command) help(fs *flagSet) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nUsage:\n  %s %s\n", wrap(c.summary+". "+c.about, 0), c.title(), c.args)
	if c.name == "" {
		b.WriteString("  loadcheck COMMAND [--help]\n\nCommands:\n")
		for _, named := range commands()[1:] {
			fmt.Fprintf(&b, "  %-12s%s\n", named.name, wrap(named.summary, 14))
		}
	}
	if len(c.examples) > 0 {
		fmt.Fprintf(&b, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
	}
	if len(c.firstFlags) > 0 {
		b.WriteString("\nMost runs need only these:\n")
	}
	for _, name := range c.firstFlags {
		b.WriteString(flagHelp(fs.Lookup(name)))
	}
	for i, f := range fs.all() {
		if title, ok := fs.titles[i]; ok {
			fmt.Fprintf(&b, "\n%s:\n", title)
		}
		if !f.Hidden && !slices.Contains(c.firstFlags, f.Name) {
			b.WriteString(flagHelp(f))
		}
	}
	if c.name == "" {
		b.WriteString("\nExit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.\n")
	}
	return b.String()
}

func flagHelp(f *pflag.Flag) string {
	valueName, usage := pflag.UnquoteUsage(f)
	left := "      --" + f.Name
	if f.Shorthand != "" {
		left = "  -" + f.Shorthand + ", --" + f.Name
	}
	if takesValue(f) {
		left += " " + valueName
	}
	if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	if len(left) > helpColumn-2 {
		return fmt.Sprintf("%s\n%*s%s\n", left, helpColumn, "", wrap(usage, helpColumn))
	}
	return fmt.Sprintf("%-*s%s\n", helpColumn, left, wrap(usage, helpColumn))
}

// wrap fills lines with text that begins at a column, and indents to it.
func wrap(text string, indent int) string {
	var b strings.Builder
	column := indent
	for word := range strings.FieldsSeq(text) {
		width := utf8.RuneCountInString(word)
		if column > indent && column+1+width > helpWidth {
			b.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if column > indent {
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += width
	}
	return b.String()
}
