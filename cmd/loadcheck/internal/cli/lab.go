package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/lab/labpage"
	"github.com/loadcheck/loadcheck/internal/outfile"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

func labCommand() command {
	return command{
		name:    "lab",
		args:    "[flags] [NAME...]",
		summary: "Run deploy experiments against real proxies and servers",
		about: "Each run starts proxies and servers from PATH on loopback, or a Compose project on your Docker " +
			"engine, and deploys under load. A NAME is an experiment, a family of them (nginx, gunicorn, compose), " +
			"or the path of your own experiment file. With none, all run whose programs are installed. The exit " +
			"code is 0 if each experiment found what it expects, 1 if one did not, and 3 if a run proved nothing.",
		examples: []string{
			"loadcheck lab --list",
			"loadcheck lab --quick --parallel 4 caddy-blue-green",
			"loadcheck lab --repeat 3 --parallel 6 --keep runs --html lab.html nginx",
		},
		words:  lab.Names(),
		define: defineLab,
	}
}

type labFlags struct {
	lab.Options
	list       bool
	json, html string
}

func defineLab(fs *flagSet) action {
	f := &labFlags{Options: lab.Options{Parallel: 1}}
	fs.toggle(&f.list, "list", "name the experiments, and run none")
	fs.toggle(&f.Quick, "quick", "shorten each run to about 15 s")
	fs.whole(&f.Repeat, "repeat", "run each case `N` times (default 3, or 1 with --quick)")
	fs.whole(&f.Parallel, "parallel", "do `N` runs at a time")
	fs.group("Outputs")
	fs.path(&f.Keep, "keep", "keep each run's log, configs and servers' logs under `DIR`")
	fs.path(&f.json, "json", "write the tables and every run's summary to `FILE`; - is standard output")
	fs.path(&f.html, "html", "write a page with the tables and a picture of the runs to `FILE`")

	return func(ctx context.Context, in invocation) (int, error) {
		if !fs.Changed("repeat") {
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
		return f.run(ctx, in, experiments)
	}
}

func (f *labFlags) run(ctx context.Context, in invocation, experiments []*lab.Experiment) (code int, err error) {
	if f.Binary, err = os.Executable(); err != nil {
		return exitError, err
	}
	progress := labProgress{out: in.stderr}
	f.Abort, f.Done = in.abort, progress.tell
	ready, err := lab.New(ctx, experiments, f.Options)
	if err != nil {
		return exitError, err
	}
	files := outfile.Set{Stdout: in.stdout, Inputs: in.args}
	outputs, err := f.open(&files)
	if err != nil {
		return exitError, errors.Join(err, files.Close(false))
	}

	progress.total = ready.Runs()
	fmt.Fprintf(in.stderr, "%s, %d at a time\n", human.Plural(progress.total, "run"), min(f.Parallel, progress.total))
	report := ready.Run(ctx)
	fmt.Fprintln(in.stderr)
	tables := in.stdout
	if f.json == "-" || f.html == "-" {
		tables = in.stderr
	}
	err = report.WriteText(tables)
	for _, write := range outputs {
		err = errors.Join(err, outfile.Unreported(write(report)))
	}
	return exitCode(report.Verdict), errors.Join(err, files.Close(true))
}

// open returns a function for each output that was asked for.
func (f *labFlags) open(files *outfile.Set) (outputs []func(*lab.Report) error, err error) {
	for _, output := range []struct {
		flag, path string
		write      func(*lab.Report, io.Writer) error
	}{
		{"json", f.json, (*lab.Report).WriteJSON},
		{"html", f.html, func(report *lab.Report, w io.Writer) error { return labpage.Write(w, report) }},
	} {
		if output.path == "" {
			continue
		}
		w, err := files.Open(output.flag, output.path)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, func(report *lab.Report) error { return output.write(report, w) })
	}
	return outputs, files.Begin(false)
}

type labProgress struct {
	out         io.Writer
	done, total int
}

func (p *labProgress) tell(t *lab.Trial) {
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
