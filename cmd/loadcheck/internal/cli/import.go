package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/scenarios/importer"
)

func newImport() *command {
	o := importer.Options{Routes: 20}
	return &command{
		Command: cobra.Command{
			Use:   "import [flags] FILE",
			Short: "Make a scenario of curl lines, a HAR file, a log or OpenAPI",
			Long: `FILE may be - for standard input. The scenario goes to standard output, and what
was left out to standard error. Nothing is run or sent, and credentials become
${VARIABLES}.`,
			Example: `  loadcheck import requests.sh > check.yaml
  loadcheck import session.har > check.yaml
  loadcheck import openapi.json --origin "$URL" > check.yaml
  loadcheck import access.log --origin "$URL" > check.yaml`,
			ValidArgsFunction: completeFiles,
		},
		options: option.Table{{Title: "Flags", Options: []*option.Option{
			option.New("origin", option.Text(&o.Origin), "keep the requests to this scheme and host, "+
				"and not the main one; for OpenAPI or a log with no host, the service's `URL`"),
			option.New("static", option.Toggle(&o.Static), "keep scripts, stylesheets, images and fonts"),
			option.New("writes", option.Toggle(&o.Writes), "keep methods other than GET and HEAD, from a log or OpenAPI"),
			option.New("routes", option.Whole(&o.Routes), "keep an access log's `N` busiest routes"),
		}}},
		run: func(ctx context.Context, in invocation) (int, error) { return exitPass, runImport(ctx, in, o) },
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
		name, source, options.Path = in.args[0], file, in.args[0]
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
