package importer

import (
	"regexp"
	"strings"
)

// Browsers on Windows also offer "Copy as cURL (cmd)", which no POSIX shell can read.
var (
	cmdSyntax = regexp.MustCompile(`(?m)^\s*curl(\.exe)? ([^'\n]* )?(\^"|\^$)`)
	// cmdPrompt matches "C:\Users\ann>", and "More? " before each later line.
	cmdPrompt = regexp.MustCompile(`(?m)^([A-Z]:\\[^>\n]*>|More\? |\$ )`)
)

func isForWindows(text string) bool {
	return cmdSyntax.MatchString(cmdPrompt.ReplaceAllString(text, ""))
}

// windowsCommands reads commands as cmd.exe and then curl.exe would, unless a browser wrote them.
func windowsCommands(text string) (commands []commandLine) {
	text = cmdPrompt.ReplaceAllString(text, "")
	for line := 1; text != "" && len(commands) <= maxCommands; {
		command, rest := cutCmdCommand(text)
		written, split := text[:len(text)-len(rest)], splitWindowsArgs
		if browserQuoting.MatchString(written) {
			split = splitBrowserArgs
		}
		if args := split(command); len(args) > 0 && strings.TrimSuffix(args[0], ".exe") == "curl" {
			commands = append(commands, commandLine{line: line, args: args[1:]})
		}
		line += strings.Count(written, "\n")
		text = rest
	}
	return commands
}

// cutCmdCommand returns the first command without its carets. Outside of quotes, a caret makes the next character
// plain text. Before a line's end it drops that, and makes the character after it plain.
func cutCmdCommand(text string) (command, rest string) {
	var out strings.Builder
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', c == '&' && !quoted:
			return out.String(), text[i+1:]
		case c == '^' && !quoted:
			i++
			if strings.HasPrefix(text[i:], "\n") {
				i++
			}
			if i < len(text) {
				out.WriteByte(text[i])
			}
		default:
			quoted = quoted != (c == '"')
			out.WriteByte(c)
		}
	}
	return out.String(), ""
}

var (
	browserQuoting = regexp.MustCompile(`^[^"]* \^"`) // its first quote has a caret
	browserArg     = regexp.MustCompile(`(?s)(?:"(?:[^"\\]|\\.)*"|[^\s"])+`)
	browserEscape  = regexp.MustCompile("\\\\([\\\\\"$`])|\"")
)

// splitBrowserArgs undoes a browser's escapes, to get what it sent. They are not all the C runtime's: it doubles every
// backslash, and Firefox puts one before $ and `, so curl.exe itself would send something else.
func splitBrowserArgs(command string) []string {
	args := browserArg.FindAllString(command, -1)
	for i, arg := range args {
		args[i] = browserEscape.ReplaceAllString(arg, "$1")
	}
	return args
}

// splitWindowsArgs follows the C runtime. Backslashes are plain text, except that those before a quote are halved,
// and an odd one makes the quote plain. So does doubling it inside quotes.
func splitWindowsArgs(command string) (args []string) {
	var arg strings.Builder
	var begun, quoted bool
	for rest := command + " "; rest != ""; rest = rest[1:] {
		slashes := len(rest) - len(strings.TrimLeft(rest, `\`))
		rest = rest[slashes:]
		c := rest[0]
		if c == '"' {
			arg.WriteString(strings.Repeat(`\`, slashes/2))
		} else {
			arg.WriteString(strings.Repeat(`\`, slashes))
		}
		switch {
		case c == '"' && slashes%2 == 1:
			arg.WriteByte(c)
		case c == '"' && quoted && rest[1] == '"':
			arg.WriteByte(c)
			rest = rest[1:]
		case c == '"':
			quoted = !quoted
			begun = true
		case quoted && len(rest) > 1, c != ' ' && c != '\t':
			arg.WriteByte(c)
		case begun || arg.Len() > 0:
			args = append(args, arg.String())
			arg.Reset()
			begun = false
		}
	}
	return args
}
