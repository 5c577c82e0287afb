package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/outfile"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// outputOptions are the outputs of a run and of report.
func outputOptions(o *loadcheck.Outputs) option.Group {
	log := outputOption("log", &o.Log, "the whole run, as a JSON Lines `FILE` for report and compare")
	log.NotInJob = "a printed Job sets it, to a file on the volume claim: add --run"
	const title = "Outputs (- is standard output; the summary then goes to standard error)"
	return option.Group{Title: title, Options: []*option.Option{
		outputOption("json", &o.JSON, "the summary, as a JSON `FILE`"),
		outputOption("csv", &o.CSV, "a CSV `FILE` with a row per request"),
		outputOption("timeline", &o.Timeline, "a CSV `FILE` with a row per second and class"),
		log,
		outputOption("html", &o.HTML, "write a report with charts, as one HTML `FILE`"),
		outputOption("junit", &o.JUnit, "a JUnit XML `FILE` with a case per gate"),
		outputOption("markdown", &o.Markdown, "a Markdown `FILE` for a job summary or a pull request"),
		outputOption("hlog", &o.HLog, "an HdrHistogram interval log `FILE`"),
		{
			Name: "verbose", Short: "v", Value: option.Toggle(&o.Verbose),
			Usage: "print the whole summary, with every table",
		},
	}}
}

func outputOption(name string, path *string, usage string) *option.Option {
	value := option.Path(path)
	value.Output = true
	return &option.Option{Name: name, Value: value, Usage: usage, NotInJob: option.OnlyForMerge}
}

// outputPaths yields the flag and the path of each output that was asked for.
func (c *command) outputPaths(yield func(flag, path string) bool) {
	for i, flag := range c.given {
		replaced := slices.ContainsFunc(c.given[i+1:], func(later givenFlag) bool { return later.Name == flag.Name })
		if flag.Value.Output && !replaced && !yield(flag.Name, flag.text) {
			return
		}
	}
}

// openOutputs returns the outputs by their flags. They stay as they are until files.Begin.
func (c *command) openOutputs(files *outfile.Set) (_ map[string]io.Writer, err error) {
	outputs := map[string]io.Writer{}
	for flag, path := range c.outputPaths {
		if outputs[flag], err = files.Open(flag, path); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// writeOutputs writes a result in each format that was asked for. A failed write is left for the files' Close.
func writeOutputs[T any](outputs map[string]io.Writer, formats map[string]func(io.Writer, T) error, v T) (err error) {
	for flag, w := range outputs {
		err = errors.Join(err, outfile.Unreported(formats[flag](w, v)))
	}
	return err
}

// refuseOverwrite refuses an output that is also one of the inputs.
func (c *command) refuseOverwrite(inputs []string) error {
	for flag, path := range c.outputPaths {
		for _, input := range inputs {
			if path != "-" && input != "-" && sameFile(path, input) {
				return fmt.Errorf("--%s would overwrite %s, which is an input", flag, input)
			}
		}
	}
	return nil
}

// sameFile also compares names, because a backend's log may not exist yet.
func sameFile(a, b string) bool {
	if infoA, err := os.Stat(a); err == nil {
		infoB, err := os.Stat(b)
		return err == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	absA, errA := filepath.Abs(a)
	absB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absA == absB
}

// conclude shows a summary, which may have come with an error, and returns the exit code.
func (c *command) conclude(in invocation, summary *result.Summary, verbose bool, err error) (int, error) {
	if summary == nil {
		return exitError, err
	}
	err = errors.Join(err, terminal.Summary(c.summaryWriter(in), summary, verbose))
	return exitCode(summary.Verdict), err
}

// summaryWriter returns standard output, unless one of the outputs goes there.
func (c *command) summaryWriter(in invocation) io.Writer {
	for _, path := range c.outputPaths {
		if path == "-" || path == "/dev/stdout" {
			return in.stderr
		}
	}
	return in.stdout
}
