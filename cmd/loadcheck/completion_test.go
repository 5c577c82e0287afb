package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// Each driver loads the script, and prints a line for each completion of $LINE.
const (
	// Bash itself offers files when a script offers nothing, unless the script turns that off with compopt.
	bashDriver = `source ./script
COMP_LINE=$LINE COMP_POINT=${#LINE}; files=yes
compopt() { [[ $* != '+o default' ]] || files=; }; type() { echo builtin; }
__start_loadcheck; printf '%s\n' "${COMPREPLY[@]}"
[[ $COMPREPLY || ! $files ]] || compgen -f -- "${LINE##* }"`

	fishDriver = `source ./script; complete -C "$LINE" | cut -f1`

	// Zsh completes only on a terminal. The bound key inserts all the matches, and
	// the line then prints itself.
	zshDriver = `zmodload zsh/zpty; zpty shell zsh -f -i
zpty -w shell 'autoload compinit; compinit -C; source ./script'
zpty -w shell 'loadcheck() { [[ $1 == __complete ]] && command loadcheck "$@" || { print -l -- "$@" >matches; exit } }'
zpty -w shell 'zle -C all complete-word _all; _all() { _main_complete; compstate[insert]=all }'
zpty -w shell 'bindkey "^T" all; print REA""DY'
zpty -r shell seen '*READY*'; zpty -w shell "$LINE"$'\C-t'
while zpty -r shell seen; do :; done; LINE+=x; typed=(${=LINE}); tail -n +$(( $#typed - 1 )) matches`
)

func TestCompletionInRealShells(t *testing.T) {
	t.Parallel()
	for shell, driver := range map[string]string{"bash": bashDriver, "zsh": zshDriver, "fish": fishDriver} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			path := testkit.Need(t, shell, "install "+shell)
			dir := folderWith(t, map[string]string{"script": bin.Run(t, "completion", shell).Stdout, "run.jsonl": ""})
			for line, want := range map[string]string{
				"loadcheck comp":           "compare completion",
				"loadcheck --deploy-":      "--deploy-at --deploy-timeout",
				"loadcheck -k --conn ":     "auto both fresh reuse",
				"loadcheck --scenario ru":  "run.jsonl",
				"loadcheck report ru":      "run.jsonl",
				"loadcheck serve --crash-": "--crash-after",
				"loadcheck completion ":    "bash fish zsh",
			} {
				cmd := exec.CommandContext(t.Context(), path, "-c", driver)
				search := filepath.Dir(string(bin)) + string(filepath.ListSeparator) + os.Getenv("PATH")
				cmd.Dir, cmd.Env = dir, []string{"PATH=" + search, "HOME=" + dir, "LINE=" + line}
				out, err := cmd.CombinedOutput()
				got := strings.Fields(strings.ReplaceAll(string(out), "=", ""))
				if slices.Sort(got); err != nil || strings.Join(got, " ") != want {
					t.Errorf("%q: got %q, %v; want %s", line, out, err, want)
				}
			}
		})
	}
}
