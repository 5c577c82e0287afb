package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/scenarios/importer"
)

func importCommand() command {
	return command{
		name:    "import",
		args:    "[flags] FILE",
		summary: "Make a scenario of curl lines, a HAR file or an access log",
		about: "FILE may be - for standard input. The scenario goes to standard output, and what was left out to " +
			"standard error. Nothing is run or sent, and credentials become ${VARIABLES}.",
		examples: []string{
			`loadcheck import requests.sh > check.yaml`,
			`loadcheck import session.har > check.yaml`,
			`loadcheck import access.log --origin "$URL" > check.yaml`,
		},
		files: true,
		define: func(fs *flagSet) action {
			options := importer.Options{Routes: 20}
			fs.text(&options.Origin, "origin", "keep the requests to this scheme and host, and not the main one; "+
				"for a log that names no host, the service's `URL`")
			fs.toggle(&options.Static, "static", "keep scripts, stylesheets, images and fonts")
			fs.toggle(&options.Writes, "writes", "keep an access log's methods other than GET and HEAD")
			fs.whole(&options.Routes, "routes", "keep an access log's `N` busiest routes")
			return func(ctx context.Context, in invocation) (int, error) {
				return exitPass, runImport(ctx, in, options)
			}
		},
	}
}

func runImport(ctx context.Context, in invocation, options importer.Options) error {
	if len(in.args) != 1 || in.args[0] == "" {
		return errors.New("import takes one FILE, or - for standard input; to give several, join them with cat")
	}
	if options.Routes < 1 || options.Routes > importer.MaxRequests {
		return fmt.Errorf("--routes is from 1 to %d", importer.MaxRequests)
	}
	name, source := "standard input", in.stdin
	if in.args[0] != "-" {
		file, err := os.Open(in.args[0])
		if err != nil && importer.LooksLikeCurl(in.args[0]) { // the error would repeat its credentials
			return errors.New("give the curl command in a file, or run 'loadcheck import -' and paste it")
		} else if err != nil {
			return err
		}
		defer file.Close()
		name, source = in.args[0], file
	} else if stdin, ok := source.(*os.File); ok && term.IsTerminal(int(stdin.Fd())) {
		fmt.Fprintln(in.stderr, "Paste the commands, and then press Enter and Ctrl-D.")
	}

	// A read from a terminal or a pipe cannot be interrupted, so it is left behind.
	var result importer.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = importer.Import(source, options)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return errors.New("interrupted")
	case err := <-done:
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	_, err := in.stdout.Write(result.Scenario)
	for _, note := range result.Notes {
		fmt.Fprintln(in.stderr, safetext.Line(note))
	}
	return err
}
