package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/internal/parse"
)

func completionCommand() command {
	return command{
		name:    "completion",
		args:    "bash|zsh|fish",
		summary: "Print a shell's completion script",
		examples: []string{
			`source <(loadcheck completion bash)`,
			`loadcheck completion zsh > "${fpath[1]}/_loadcheck"`,
			`loadcheck completion fish > ~/.config/fish/completions/loadcheck.fish`,
		},
		words:  []string{"bash", "zsh", "fish"},
		define: func(*flagSet) action { return printCompletion },
	}
}

func printCompletion(_ context.Context, in invocation) (int, error) {
	scripts := map[string]func() string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}
	script, ok := scripts[strings.Join(in.args, " ")]
	if !ok {
		return exitError, errors.New("completion needs a shell: bash, zsh or fish")
	}
	_, err := io.WriteString(in.stdout, script())
	return exitPass, err
}

// offer is what a shell needs to know of a flag.
type offer struct {
	long, short, about string
	takesValue, file   bool
	choices            []string
}

func (o offer) spellings() []string {
	if o.short == "" {
		return []string{"--" + o.long}
	}
	return []string{"--" + o.long, "-" + o.short}
}

func (c command) offers() []offer {
	fs, _ := c.flags(nil)
	offers := []offer{{long: "help", about: "show the flags"}}
	for _, f := range fs.all() {
		_, about := pflag.UnquoteUsage(f)
		o := offer{long: f.Name, short: f.Shorthand, about: about, takesValue: takesValue(f)}
		if v, ok := f.Value.(*parse.Value); ok {
			o.file, o.choices = v.File, v.Choices
		}
		if !f.Hidden {
			offers = append(offers, o)
		}
	}
	return offers
}

func commandNames() []string {
	var names []string
	for _, c := range commands()[1:] {
		names = append(names, c.name)
	}
	return names
}

// runLast puts the run after the named commands, as the default of a case.
func runLast() []command {
	all := commands()
	return append(all[1:], all[0])
}

func (c command) pattern() string {
	if c.name == "" {
		return "*"
	}
	return c.name
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func bashScript() string {
	var b strings.Builder
	b.WriteString(`# bash completion for loadcheck
_loadcheck() {
  local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]} flags='' words='' files='' word
  if [[ $cur == = ]]; then cur=''; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
  case $((COMP_CWORD > 1)):${COMP_WORDS[1]} in
`)
	for _, c := range runLast() {
		var flags []string
		var values strings.Builder
		for _, o := range c.offers() {
			flags = append(flags, "--"+o.long)
			if o.takesValue {
				fmt.Fprintf(&values, "    %s) %s ;;\n", strings.Join(o.spellings(), "|"), bashOffer(o.file, o.choices))
			}
		}
		label, otherwise := "1:"+c.name, bashOffer(c.files, c.words)
		if c.name == "" {
			label, otherwise = "*", "((COMP_CWORD > 1)) || "+bashOffer(false, commandNames())
		}
		fmt.Fprintf(&b, "  %s)\n    case $prev in\n%s    *) flags='%s'; %s ;;\n    esac ;;\n",
			label, values.String(), strings.Join(flags, " "), otherwise)
	}
	b.WriteString(`  esac
  if [[ $cur == -* ]]; then words=$flags files=''; fi
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(
    if [[ $files ]]; then compgen -f -- "$cur"; else compgen -W "$words" -- "$cur"; fi
  )
  if [[ $files ]]; then compopt -o filenames 2>/dev/null; fi
  return 0
}
complete -F _loadcheck loadcheck
`)
	return b.String()
}

func bashOffer(files bool, words []string) string {
	if files {
		return "files=yes"
	}
	return "words=" + shellQuote(strings.Join(words, " "))
}

func zshScript() string {
	var b strings.Builder
	b.WriteString(`#compdef loadcheck
_loadcheck() {
  local command=
  (( CURRENT > 2 )) && command=$words[2]
  case $command in
`)
	brackets := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)
	for _, c := range runLast() {
		arguments := "*:argument:" + zshOffer(c.files, c.words)
		fmt.Fprintf(&b, "  %s)\n", c.pattern())
		if c.name == "" {
			arguments = "1:command or URL:" + zshOffer(false, commandNames())
		} else {
			b.WriteString("    shift words; (( CURRENT-- ))\n")
		}
		b.WriteString("    _arguments -S \\\n")
		for _, o := range c.offers() {
			for i, spelling := range o.spellings() {
				spec := fmt.Sprintf("*%s[%s]", spelling, brackets.Replace(o.about))
				if o.takesValue {
					joiner := []string{"=", "+"}[i]
					values := zshOffer(o.file, o.choices)
					spec = fmt.Sprintf("*%s%s[%s]:%s:%s", spelling, joiner, brackets.Replace(o.about), o.long, values)
				}
				fmt.Fprintf(&b, "      %s \\\n", shellQuote(spec))
			}
		}
		fmt.Fprintf(&b, "      %s ;;\n", shellQuote(arguments))
	}
	b.WriteString(`  esac
}
if [[ $funcstack[1] == _loadcheck ]]; then _loadcheck "$@"; else compdef _loadcheck loadcheck; fi
`)
	return b.String()
}

func zshOffer(files bool, words []string) string {
	switch {
	case files:
		return "_files"
	case len(words) == 0:
		return " "
	}
	return "(" + strings.Join(words, " ") + ")"
}

func fishScript() string {
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'" }
	var b strings.Builder
	b.WriteString(`# fish completion for loadcheck
function __loadcheck_is
    set -l typed (commandline -opc)
    contains -- "$typed[2]" $argv
end
complete -c loadcheck -f
`)
	for _, c := range commands() {
		when := "__loadcheck_is " + c.name
		if c.name == "" {
			when = "not __loadcheck_is " + strings.Join(commandNames(), " ")
		} else {
			fmt.Fprintf(&b, "complete -c loadcheck -n '__loadcheck_is \"\"' -a %s -d %s\n", c.name, quote(c.summary))
		}
		line := func(rest string, files bool, words []string) {
			if files {
				rest += " -F"
			} else if len(words) > 0 {
				rest += " -a " + quote(strings.Join(words, " "))
			}
			if rest != "" {
				fmt.Fprintf(&b, "complete -c loadcheck -n %s%s\n", quote(when), rest)
			}
		}
		line("", c.files, c.words)
		for _, o := range c.offers() {
			rest := " -l " + o.long + " -d " + quote(o.about)
			if o.short != "" {
				rest += " -s " + o.short
			}
			if o.file {
				rest += " -r"
			} else if o.takesValue {
				rest += " -x"
			}
			line(rest, o.file, o.choices)
		}
	}
	return b.String()
}
