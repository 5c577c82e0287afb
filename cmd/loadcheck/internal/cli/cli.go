// Package cli is the command line: commands, flags, help and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// The exit codes.
const (
	exitPass         = 0
	exitFail         = 1
	exitError        = 2 // bad usage or input, or an output that could not be written
	exitInconclusive = 3
)

func exitCode(verdict result.Verdict) int {
	switch verdict {
	case result.Pass:
		return exitPass
	case result.Fail:
		return exitFail
	default:
		return exitInconclusive
	}
}

// command is one of the things that loadcheck does. Help and shell completion
// are made from it.
type command struct {
	name     string // empty for the run itself
	args     string // the usage line after the name: "[flags] FILE..."
	summary  string // one line, without a full stop
	about    string // more for the command's own help, if there is more
	examples []string
	// firstFlags are those that most uses need, which the help shows before the rest.
	firstFlags []string
	// words are what the shell offers for an argument, unless it takes files.
	words []string
	files bool
	// define declares the flags, and returns what to do once they are parsed.
	// It has no other effect.
	define func(*flagSet) action
}

// action carries out a command. An error is printed, and makes the exit code
// exitError.
type action func(context.Context, invocation) (code int, err error)

// invocation is what a command was started with.
type invocation struct {
	args           []string // those that are not flags
	argv           []string // all that followed the command's name
	stdin          io.Reader
	stdout, stderr io.Writer
	// abort closes at the second interrupt. The first cancels the context.
	abort <-chan struct{}
}

// commands lists the run first, then the commands that have names.
func commands() []command {
	return []command{
		runCommand(),
		reportCommand(),
		compareCommand(),
		serveCommand(),
		labCommand(),
		jobCommand(),
		importCommand(),
		completionCommand(),
	}
}

func findCommand(name string) (command, bool) {
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	return all[max(i, 0)], i > 0
}

// flags returns the command's flags, not yet parsed, and its action.
func (c command) flags(stdin io.Reader) (*flagSet, action) {
	fs := newFlagSet()
	fs.stdin = stdin
	if strings.Contains(c.args, " -- ") {
		fs.runFlagAdvice = "so it goes after --"
	}
	return fs, c.define(fs)
}

// Main runs a command line, without the program's name, and returns the exit
// code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, abort, stop := watchSignals()
	defer stop()
	code, err := dispatch(ctx, invocation{argv: args, stdin: stdin, stdout: stdout, stderr: stderr, abort: abort})
	if err != nil {
		printError(stderr, err)
		return exitError
	}
	return code
}

func dispatch(ctx context.Context, in invocation) (int, error) {
	if len(in.argv) > 0 && in.argv[0] == "help" {
		in.argv = append(slices.Clone(in.argv[1:]), "--help")
	}
	cmd := runCommand()
	if len(in.argv) > 0 {
		if named, ok := findCommand(in.argv[0]); ok {
			cmd, in.argv = named, in.argv[1:]
		}
	}
	fs, act := cmd.flags(in.stdin)
	switch err := fs.parse(in.argv); {
	case errors.Is(err, pflag.ErrHelp):
		_, err := io.WriteString(in.stdout, cmd.help(fs))
		return exitPass, err
	case err != nil:
		return exitError, fmt.Errorf("%w\nRun '%s --help' for the flags", err, cmd.title())
	}
	in.args = fs.Args()
	return act(ctx, in)
}

// printError is the last guard against a message that quotes a URL typed in
// the wrong place, or a file's escape codes.
func printError(w io.Writer, err error) {
	userinfo := regexp.MustCompile(`(://)[^\s/]*@`)
	query := regexp.MustCompile(`(://[^\s?]*\?)[^\s"]+`)
	text := query.ReplaceAllString(userinfo.ReplaceAllString(err.Error(), "$1…@"), "$1…")
	prefix := "loadcheck: "
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(w, prefix+report.Inert(safetext.Line(safetext.Clip(line, 1000))))
		prefix = "  "
	}
}
