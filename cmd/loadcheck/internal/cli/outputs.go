package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type outputFlag struct {
	name, usage string
	path        *string
}

func outputFlags(o *loadcheck.Outputs) []outputFlag {
	return []outputFlag{
		{"json", "the summary, as a JSON `FILE`", &o.JSON},
		{"csv", "a CSV `FILE` with a row per request", &o.CSV},
		{"timeline", "a CSV `FILE` with a row per second and class", &o.Timeline},
		{"log", "the whole run, as a JSON Lines `FILE` for report and compare", &o.Log},
		{"html", "write a report with charts, as one HTML `FILE`", &o.HTML},
		{"junit", "a JUnit XML `FILE` with a case per gate", &o.JUnit},
		{"markdown", "a Markdown `FILE` for a job summary or a pull request", &o.Markdown},
		{"hlog", "an HdrHistogram interval log `FILE`", &o.HLog},
	}
}

func declareOutputs(fs *flagSet, o *loadcheck.Outputs) {
	fs.group("Outputs (- is standard output; the summary then goes to standard error)")
	for _, f := range outputFlags(o) {
		fs.path(f.path, f.name, f.usage)
	}
}

// spareInputs refuses an output that would overwrite one of the inputs.
func spareInputs(o *loadcheck.Outputs, inputs []string) error {
	for _, f := range outputFlags(o) {
		for _, input := range inputs {
			if *f.path != "" && *f.path != "-" && input != "-" && sameFile(*f.path, input) {
				return fmt.Errorf("--%s would overwrite %s, which is an input", f.name, input)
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

// conclude shows a summary, which may have come with an error, and returns the
// exit code.
func conclude(in invocation, o *loadcheck.Outputs, summary *result.Summary, err error) (int, error) {
	if summary == nil {
		return exitError, err
	}
	err = errors.Join(err, terminal.Summary(summaryWriter(in, o), summary))
	return exitCode(summary.Verdict), err
}

// summaryWriter returns standard output, unless one of the outputs goes there.
func summaryWriter(in invocation, o *loadcheck.Outputs) io.Writer {
	for _, f := range outputFlags(o) {
		if *f.path == "-" || *f.path == "/dev/stdout" {
			return in.stderr
		}
	}
	return in.stdout
}
