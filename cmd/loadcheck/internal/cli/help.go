package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/option"
)

const helpWidth = 80

// help differs from cobra's own in showing the flags in groups.
func (c *command) help() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nUsage:\n  %s\n", strings.TrimSpace(c.Short+".\n"+c.Long), c.UseLine())
	if !c.HasParent() {
		b.WriteString("  loadcheck COMMAND [--help]\n\nCommands:\n")
		for _, sub := range subcommands() {
			fmt.Fprintf(&b, "  %-12s%s\n", sub.Name(), sub.Short)
		}
	}
	fmt.Fprintf(&b, "\nExamples:\n%s\n", c.Example)
	b.WriteString(c.flagHelp("Most runs need only these", c.commonFlags))
	for _, group := range c.options {
		isCommon := func(name string) bool { return slices.Contains(c.commonFlags, name) }
		b.WriteString(c.flagHelp(group.Title, slices.DeleteFunc(option.Table{group}.Names(), isCommon)))
	}
	if !c.HasParent() {
		b.WriteString("\nExit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive.\n")
	}
	return b.String()
}

// flagHelp describes some flags under a title.
func (c *command) flagHelp(title string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	var flags pflag.FlagSet
	for _, name := range names {
		flags.AddFlag(c.Flag(name))
	}
	return "\n" + title + ":\n" + flags.FlagUsagesWrapped(helpWidth)
}

var completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

// bashSplitLine replaces the one function of cobra's script that needs the package bash-completion. The script calls
// it only where that package is not loaded.
const bashSplitLine = `
__loadcheck_init_completion() {
    local line=${COMP_LINE:0:COMP_POINT}
    read -ra words <<<"$line"
    [[ $line != *' ' ]] || words+=('')
    cword=$((${#words[@]} - 1))
    cur=${words[cword]}
}
`

func newCompletion() *command {
	c := &command{Command: cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `  source <(loadcheck completion bash)
  loadcheck completion zsh > "${fpath[1]}/_loadcheck"
  loadcheck completion fish > ~/.config/fish/completions/loadcheck.fish`,
		ValidArgs:             []string{"bash", "zsh", "fish"},
		DisableFlagsInUseLine: true,
	}}
	c.run = func(_ context.Context, in invocation) (int, error) {
		const withDescriptions = true
		switch strings.Join(in.args, " ") {
		case "bash":
			err := c.Root().GenBashCompletionV2(in.stdout, !withDescriptions)
			fmt.Fprint(in.stdout, bashSplitLine)
			return exitPass, err
		case "zsh":
			return exitPass, c.Root().GenZshCompletion(in.stdout)
		case "fish":
			return exitPass, c.Root().GenFishCompletion(in.stdout, withDescriptions)
		}
		return exitError, errors.New("completion needs a shell: bash, zsh or fish")
	}
	return c
}
