// Package cli is the command line: commands, flags, help and exit codes.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/option"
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

// command is a cobra command whose flags come from a table of options.
type command struct {
	cobra.Command
	options option.Table
	// run is called once the options are set. An error is printed, and makes the exit code exitError.
	run func(context.Context, invocation) (code int, err error)

	commonFlags   []commonFlag // if set, --help shows only these
	ownOptions    option.Table // likewise, for a command that also has all of a run's
	runFlagAdvice string       // what to tell a user who gives this command a flag of a run

	given []givenFlag
}

// invocation is what a command was started with.
type invocation struct {
	args           []string // those that are not flags
	stdin          io.Reader
	stdout, stderr io.Writer
	// abort closes at the second interrupt. The first cancels the context.
	abort <-chan struct{}
}

// subcommands lists the commands that have names. The root command is the run itself.
func subcommands() []*command {
	return []*command{
		newWatch(),
		newReport(),
		newCompare(),
		newServe(),
		newLab(),
		newJob(),
		newImport(),
		newCompletion(),
		newHelp(),
	}
}

// Main runs a command line, without the program's name, and returns the exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	ctx, abort, stop := watchSignals()
	defer stop()
	var helpErr error
	bind := func(c *command) *cobra.Command {
		c.declareFlags()
		c.SetHelpFunc(func(*cobra.Command, []string) { _, helpErr = io.WriteString(stdout, c.help()) })
		usageError := func(err error) error {
			if !c.HasParent() {
				return fmt.Errorf("%w\nRun 'loadcheck help flags' for the flags", err)
			}
			return fmt.Errorf("%w\nRun '%s --help' for the flags", err, c.CommandPath())
		}
		c.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError(c.explain(err, args)) })
		c.RunE = func(_ *cobra.Command, positional []string) (err error) {
			if err := c.setOptions(args, nil); err != nil {
				return usageError(err)
			}
			code, err = c.run(ctx, invocation{positional, stdin, stdout, stderr, abort})
			return err
		}
		return &c.Command
	}

	root := bind(&newRun(stdin).command)
	// A command's name must come first. Cobra would look for it among a run's flags and their values too.
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		for _, c := range append(subcommands(), newJobPod()) {
			root.AddCommand(bind(c))
			if c.Name() == "help" {
				root.SetHelpCommand(&c.Command) // in place of cobra's own
			}
		}
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if err = cmp.Or(err, helpErr); err != nil {
		printError(stderr, err)
		return exitError
	}
	return code
}

// printError is the last guard against a message that quotes a URL typed in the wrong place, or a file's escape codes.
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
