package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/outfile"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

type labCommand struct {
	command
	lab.Options
	list bool
}

var labFormats = map[string]func(io.Writer, *lab.Report) error{
	"json": lab.WriteJSON,
	"html": lab.WriteHTML,
}

func newLab() *command {
	f := &labCommand{Options: lab.Options{Parallel: 1}}
	f.command = command{
		Command: cobra.Command{
			Use:   "lab [flags] [NAME...]",
			Short: "Run deploy experiments against real proxies and servers",
			Long: `They run on loopback, or on your Docker engine. A NAME is an experiment, a
family such as nginx, or a file; with none, all run whose programs are on PATH.
It exits 1 if one did not find what it expects, and 3 if a run proved nothing.`,
			Example: `  loadcheck lab --list
  loadcheck lab --quick --parallel 4 caddy-blue-green
  loadcheck lab --repeat 3 --parallel 6 --keep runs --html lab.html nginx`,
			ValidArgsFunction: cobra.FixedCompletions(lab.Names(), cobra.ShellCompDirectiveNoFileComp),
		},
		options: option.Table{{Title: "Flags", Options: []*option.Option{
			option.New("list", option.Toggle(&f.list), "name the experiments, and run none"),
			option.New("quick", option.Toggle(&f.Quick), "shorten each run to about 15 s"),
			option.New("repeat", option.Whole(&f.Repeat), "run each case `N` times (default 3, or 1 with --quick)"),
			option.New("parallel", option.Whole(&f.Parallel), "do `N` runs at a time"),
		}}, {Title: "Outputs", Options: []*option.Option{
			option.New("keep", option.Path(&f.Keep), "keep each run's log, configs and servers' logs under `DIR`"),
			outputOption("json", new(string),
				"write the tables and every run's summary to `FILE`; - is standard output"),
			outputOption("html", new(string), "write a page with the tables and a picture of the runs to `FILE`"),
		}}},
		run: f.listOrRun,
	}
	return &f.command
}

func (f *labCommand) listOrRun(ctx context.Context, in invocation) (int, error) {
	if !f.options.Given("repeat") {
		f.Repeat = 3
		if f.Quick {
			f.Repeat = 1
		}
	}
	if min(f.Repeat, f.Parallel) < 1 || max(f.Repeat, f.Parallel) > 1000 {
		return exitError, errors.New("--repeat and --parallel must be from 1 to 1,000")
	}
	experiments, err := lab.Select(in.args)
	if err != nil {
		return exitError, err
	}
	if f.list {
		return exitPass, lab.WriteList(in.stdout, experiments)
	}
	if f.Binary, err = os.Executable(); err != nil {
		return exitError, err
	}
	progress := labProgress{out: in.stderr}
	f.Abort, f.Done = in.abort, progress.print
	ready, err := lab.New(ctx, experiments, f.Options)
	if err != nil {
		return exitError, err
	}
	files := outfile.Set{Stdout: in.stdout, Inputs: in.args}
	outputs, err := f.openOutputs(&files)
	if err == nil {
		err = files.Begin(false)
	}
	if err != nil {
		return exitError, errors.Join(err, files.Close(false))
	}

	progress.total = ready.Runs()
	fmt.Fprintf(in.stderr, "%s, %d at a time\n", human.Plural(progress.total, "run"), min(f.Parallel, progress.total))
	report := ready.Run(ctx)
	fmt.Fprintln(in.stderr)
	err = errors.Join(report.WriteText(f.summaryWriter(in)), writeOutputs(outputs, labFormats, report))
	return exitCode(report.Verdict), errors.Join(err, files.Close(true))
}

type labProgress struct {
	out         io.Writer
	done, total int
}

func (p *labProgress) print(t *lab.Trial) {
	if !t.Rollback {
		p.done++
	}
	outcome := "error: " + t.Error
	if t.Error == "" {
		outcome = fmt.Sprintf("%s, %s in %s", t.Summary.Verdict,
			human.Plural(t.Summary.Counts.Errors(), "error"), human.Plural(t.Summary.Counts.Scheduled, "request"))
	}
	line := fmt.Sprintf("[%d/%d] %s, %s, run %d: %s", p.done, p.total, t.Experiment, t.Label(), t.Repeat, outcome)
	fmt.Fprintln(p.out, safetext.Line(line))
}
