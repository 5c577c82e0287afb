package importer

import (
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxCommands = 1000
	maxArgs     = 1000
	maxValue    = 1 << 20 // of a variable that the script sets
	maxNesting  = 200     // of $( ), which the parser follows by recursion
)

// commandLine is one call of curl.
type commandLine struct {
	line  int
	args  []string // after "curl"
	stdin io.Reader
}

// script finds the curl commands in a shell script. It never runs a command, and never reads the environment.
type script struct {
	*draft
	assigned map[string]string
	piped    map[*syntax.Stmt]*syntax.Stmt // the command before each one in a pipeline
	commands []commandLine
}

var (
	// What comes along when a command is copied from a page.
	spaceAfterContinue = regexp.MustCompile(`(?m)([ \t]\\)[ \t]+$`)
	curlyQuote         = regexp.MustCompile(`(?:curl|\s-\w|\s--[\w-]+)\s+[‘’“”]|curl\s+[–—]`)
)

func (d *draft) findCommands(text string) ([]commandLine, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if isForWindows(text) {
		return windowsCommands(text), nil
	}
	text = spaceAfterContinue.ReplaceAllString(text, "$1")
	if deepestNesting(text) > maxNesting {
		return nil, errors.New("its brackets are nested too deeply")
	}
	if curlyQuote.MatchString(text) {
		return nil, errors.New("a word processor has changed its quotes or dashes: put plain ones back")
	}
	file, err := d.parseScript(text)
	if problem, ok := errors.AsType[syntax.ParseError](err); ok {
		// The parser's own words may quote the line, which may hold a credential.
		hint := ""
		if strings.Contains(problem.Text, "closing quote") {
			hint = ": a quote is not closed"
		}
		return nil, fmt.Errorf("line %d, column %d: a shell could not read this%s",
			problem.Pos.Line(), problem.Pos.Col(), hint)
	} else if err != nil {
		return nil, err
	}
	s := &script{draft: d, assigned: map[string]string{}, piped: map[*syntax.Stmt]*syntax.Stmt{}}
	syntax.Walk(file, func(node syntax.Node) bool {
		if stmt, ok := node.(*syntax.Stmt); ok && err == nil {
			if err = s.visit(stmt); err != nil {
				err = fmt.Errorf("line %d: %w", stmt.Pos().Line(), err)
			}
		}
		return err == nil
	})
	return s.commands, err
}

// parseScript parses the whole text if it is a script, and otherwise its commands. Prose may pass for a script, in
// which two apostrophes hide the commands between them.
func (d *draft) parseScript(text string) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if strings.HasPrefix(text, "#!") {
		return file, err
	}
	e := excerptOf(text)
	if e.commands == 0 && !e.isDocument || err == nil && !e.isDocument && countCurlCalls(file) >= e.commands {
		return file, err
	}
	d.note("It is not a script, so only its curl commands and assignments were read.")
	if e.mention > 0 {
		d.note("Left out curl commands that do not begin a line; the first is on line %d.", e.mention)
	}
	return syntax.NewParser().Parse(strings.NewReader(e.text.String()), "")
}

func isCurl(w *syntax.Word) bool { return strings.TrimSuffix(path.Base(w.Lit()), ".exe") == "curl" }

func countCurlCalls(file *syntax.File) (count int) {
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && slices.ContainsFunc(call.Args, isCurl) {
			count++
		}
	}
	return count
}

func deepestNesting(text string) (deepest int) {
	depth := 0
	for _, c := range []byte(text) {
		switch c {
		case '(', '{':
			depth++
		case ')', '}':
			depth = max(0, depth-1)
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

func (s *script) visit(stmt *syntax.Stmt) error {
	switch command := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		if command.Op == syntax.Pipe {
			s.piped[command.Y] = command.X
		}
	case *syntax.DeclClause:
		s.assign(command.Args)
	case *syntax.CallExpr:
		if len(command.Args) == 0 {
			s.assign(command.Assigns)
			return nil
		}
		return s.call(stmt, command.Args)
	}
	return nil
}

// assign remembers the values that the script spells out. Any other variable stays one, as does a credential.
func (s *script) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name == nil || a.Value == nil {
			continue
		}
		name := a.Name.Value
		value, err := s.word(a.Value, expand.Literal)
		switch {
		case err != nil || a.Append || len(value) > maxValue || s.variables.isPlaceholder(value):
			delete(s.assigned, name)
		case isSecret(name, value) && !s.variables.occurIn(value) && s.variables.find(name) == nil:
			s.variables.named(name, "as the script sets it").secret = value
		case !isSecret(name, value):
			s.assigned[name] = value
		}
	}
}

func (s *script) call(stmt *syntax.Stmt, words []*syntax.Word) error {
	start := slices.IndexFunc(words, isCurl)
	wrappers := []string{"sudo", "env", "command", "exec", "timeout", "watch", "docker", "kubectl"}
	if name := words[0].Lit(); start < 0 || start > 0 && !slices.Contains(wrappers, name) {
		if strings.HasPrefix(name, "-") {
			return errors.New(`it begins with a flag: end the line before it with \`)
		}
		s.note("Commands other than curl were ignored. Nothing was run.")
		return nil
	}
	if stmt.Background {
		s.note("Line %d: a shell ends the command at its &. If that is part of the URL, put the URL in quotes.",
			stmt.Pos().Line())
	}
	args, err := s.fields(words[start+1:])
	if err != nil {
		return err
	}
	if len(s.commands) > maxCommands { // the caller refuses them all
		return nil
	}
	stdin, err := s.stdin(stmt)
	s.commands = append(s.commands, commandLine{int(stmt.Pos().Line()), args, stdin})
	return err
}

// stdin returns what the command is given by a here-document or by echo, or nil.
func (s *script) stdin(stmt *syntax.Stmt) (io.Reader, error) {
	for _, redirect := range stmt.Redirs {
		switch {
		case redirect.Op == syntax.WordHdoc:
			text, err := s.word(redirect.Word, expand.Literal)
			return strings.NewReader(text + "\n"), err
		case redirect.Hdoc != nil && (redirect.Word.Lit() == "" || strings.Contains(redirect.Word.Lit(), `\`)):
			return strings.NewReader(redirect.Hdoc.Lit()), nil // a quoted delimiter keeps the text as it is
		case redirect.Hdoc != nil:
			text, err := s.word(redirect.Hdoc, expand.Document)
			return strings.NewReader(text), err
		}
	}
	if before := s.piped[stmt]; before != nil {
		if echo, ok := before.Cmd.(*syntax.CallExpr); ok && len(echo.Args) == 2 && echo.Args[0].Lit() == "echo" {
			words, err := s.fields(echo.Args[1:])
			return strings.NewReader(strings.Join(words, " ") + "\n"), err
		}
	}
	return nil, nil
}

func (s *script) word(w *syntax.Word, how func(*expand.Config, *syntax.Word) (string, error)) (string, error) {
	if err := s.checkExpansions(w); err != nil {
		return "", err
	}
	return how(s.config(), w)
}

func (s *script) fields(words []*syntax.Word) ([]string, error) {
	for _, w := range words {
		if err := s.checkExpansions(w); err != nil {
			return nil, err
		}
	}
	return expand.Fields(s.config(), words...)
}

// config has no way to list a folder, so no file name is ever matched.
func (s *script) config() *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "IFS" {
				return " \t\n"
			}
			if value, ok := s.assigned[name]; ok {
				return value
			}
			if v := s.variables.find(name); v != nil {
				return v.placeholder
			}
			return ""
		}),
		CmdSubst: func(w io.Writer, command *syntax.CmdSubst) error {
			description := fmt.Sprintf("the output of the $(…) on line %d, which was not run", command.Pos().Line())
			_, err := io.WriteString(w, s.variables.unique("OUTPUT", description).placeholder)
			return err
		},
	}
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	plainDefault = regexp.MustCompile(`^[\w:/.,=+-]+$`)
)

// checkExpansions declares the variables in a word, and refuses what only a running shell could work out.
func (s *script) checkExpansions(w *syntax.Word) (err error) {
	if braces := (&syntax.Word{Parts: slices.Clone(w.Parts)}); syntax.SplitBraces(braces) &&
		slices.ContainsFunc(braces.Parts, isBraceExpansion) {
		return errors.New("a shell would make several words of its {…}: put it in quotes")
	}
	syntax.Walk(w, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			return false
		case *syntax.ProcSubst, *syntax.ArithmExp, *syntax.ExtGlob:
			err = errors.New("only a running shell could work out its <(…), $((…)) or pattern: write the value")
		case *syntax.ParamExp:
			err = errors.Join(err, s.declare(node))
			return false
		}
		return err == nil
	})
	return err
}

func isBraceExpansion(part syntax.WordPart) bool {
	_, ok := part.(*syntax.BraceExp)
	return ok
}

func (s *script) declare(p *syntax.ParamExp) error {
	errForm := errors.New("a scenario's variable can only be $NAME, ${NAME} or ${NAME:-default}; " +
		"put a $ that is text in single quotes")
	if p.Param == nil || !variableName.MatchString(p.Param.Value) || p.Excl || p.Length || p.Index != nil ||
		p.Slice != nil || p.Repl != nil {
		return errForm
	}
	name := p.Param.Value
	if _, assigned := s.assigned[name]; assigned && p.Exp == nil {
		return nil
	}
	v := s.variables.named(name, "as in the commands")
	switch {
	case p.Exp == nil, p.Exp.Op == syntax.ErrorUnsetOrNull:
	case p.Exp.Op != syntax.DefaultUnsetOrNull:
		return errForm
	case p.Exp.Word != nil && plainDefault.MatchString(p.Exp.Word.Lit()) && !isSecret(name, p.Exp.Word.Lit()):
		v.fallback = p.Exp.Word.Lit()
	}
	return nil
}
