package importer

import (
	"io"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// curlCall is curl with what its first argument may be, so that "curl is a tool" is not one.
	curlCall = `(\S*/)?curl(\.exe)?[ \t]+(["'$\\-]|\S*\w[.:]\S|localhost|\{\{)`
	leadIn   = `((sudo|env|command|exec|timeout|watch|docker|kubectl|echo|cat|printf|for|while|until|if|do|then)\s.*\s|` +
		`\w+=.*[\s(])?`
)

var (
	fence = regexp.MustCompile("^[ \t]*(```|~~~)")
	// prompt matches "$ ", "ann@host:~/app$ ", "(venv) [ann@host app]# ", "ann@mac app % " and "❯ ".
	prompt = regexp.MustCompile(`^[ \t]*(\(\S+\) )?((\[?[\w.-]+@[\w.-]+[^$#%\n]*|[\w.-]+-[\d.]+)[$#%>]|` +
		`(\S+ )?[$%❯]|➜ +\S+) +`)

	beginsCurl  = regexp.MustCompile(`^[ \t]*` + leadIn + curlCall)
	mentionCurl = regexp.MustCompile(`(^|[^\w/.-])` + curlCall)
	assignment  = regexp.MustCompile(`^[ \t]*(export +)?[A-Za-z_]\w*=("[^"]*"|'[^']*'|[^\s'"()<>\x60]*)\s*(#.*)?\s*$`)
	// strayFlag is what follows a line whose backslash was lost.
	strayFlag = regexp.MustCompile(`^[ \t]+--?[A-Za-z]`)
)

// excerpt is the curl commands and assignments of a text that need not be a script, such as a README or a terminal's
// session. Every other line is made empty, so that the lines keep their numbers.
type excerpt struct {
	text       strings.Builder
	commands   int
	isDocument bool // it has fences or prompts
	mention    int  // the first line that seems to hold a command, and was not taken
}

func excerptOf(text string) *excerpt {
	e := new(excerpt)
	source := &lineReader{rest: text}
	for afterCurl := false; source.rest != "" && e.commands <= maxCommands; { // the caller refuses more
		line := source.peek()
		command := line[len(prompt.FindString(line)):]
		source.prompted = command != line
		switch {
		case beginsCurl.MatchString(command):
			e.commands++
			e.isDocument = e.isDocument || source.prompted
			source.rest = source.rest[len(line)-len(command):]
			e.text.WriteString(source.command())
			afterCurl = true
			continue
		case assignment.MatchString(command), afterCurl && strayFlag.MatchString(line):
			e.text.WriteString(command)
		default:
			e.isDocument = e.isDocument || fence.MatchString(line)
			if e.mention == 0 && mentionCurl.MatchString(line) {
				e.mention = source.lines + 1
			}
			e.text.WriteString("\n")
		}
		source.next()
		afterCurl = false
	}
	return e
}

// lineReader gives the parser one line at a time, as a terminal would.
type lineReader struct {
	rest     string
	lines    int
	prompted bool // later lines of the command may begin with the shell's second prompt

	taken  strings.Builder
	unread string
}

func (r *lineReader) peek() string {
	if end := strings.IndexByte(r.rest, '\n'); end >= 0 {
		return r.rest[:end+1]
	}
	return r.rest
}

func (r *lineReader) next() string {
	line := r.peek()
	r.rest = r.rest[len(line):]
	r.lines++
	return line
}

var secondPrompt = regexp.MustCompile(`^\w*> ?`)

func (r *lineReader) Read(p []byte) (int, error) {
	if r.unread == "" {
		if r.rest == "" {
			return 0, io.EOF
		}
		r.unread = r.next()
		if r.prompted && r.taken.Len() > 0 {
			r.unread = secondPrompt.ReplaceAllString(r.unread, "")
		}
		r.taken.WriteString(r.unread)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// command takes lines until a shell would run them or refuse them.
func (r *lineReader) command() string {
	r.taken.Reset()
	r.unread = ""
	parser := syntax.NewParser()
	for _, err := range parser.InteractiveSeq(r) {
		if err != nil || !parser.Incomplete() {
			break
		}
	}
	return r.taken.String()
}
