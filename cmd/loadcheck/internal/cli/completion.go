package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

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
		ValidArgs: []string{"bash", "zsh", "fish"},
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
