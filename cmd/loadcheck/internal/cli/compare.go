package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/outfile"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func compareCommand() command {
	return command{
		name:    "compare",
		args:    "[flags] OLD NEW",
		summary: "Say what changed between saved runs",
		about: "Each side is a --log, or a folder of logs that are repeats. For each class it gives the change in " +
			"error rate, p50 and p99, with intervals. It exits 1 if one is clearly worse by more than the margin, " +
			"and 3 if a run is incomplete, a class is on one side only, or one new run is far worse than every old " +
			"one. Only repeats show how much runs differ by themselves: give each side three or more.",
		examples: []string{
			"loadcheck compare old.jsonl new.jsonl",
			"loadcheck compare main/ branch/ --margin 25% --markdown -",
		},
		files:  true,
		define: func(fs *flagSet) action { return declareCompare(fs).run },
	}
}

type compareFlags struct {
	margin  compare.Margin
	outputs []*comparisonOutput
}

type comparisonOutput struct {
	flag, usage string
	write       func(io.Writer, *compare.Comparison) error

	path string
	w    io.Writer
}

func declareCompare(fs *flagSet) *compareFlags {
	c := &compareFlags{
		margin: compare.Margin{LatencyPercent: 10, Latency: result.Millis(time.Millisecond)},
		outputs: []*comparisonOutput{
			{flag: "json", usage: "the comparison, as a JSON `FILE`", write: writeComparisonJSON},
			{flag: "html", usage: "a self-contained HTML `FILE` with charts", write: export.WriteComparisonHTML},
			{
				flag: "markdown", usage: "a Markdown `FILE` for a job summary or a pull request",
				write: export.WriteComparisonMarkdown,
			},
		},
	}
	fs.group("Margins")
	fs.add("margin", "fail if a latency clearly rose by more than this `PERCENT`",
		percentValue(&c.margin.LatencyPercent))
	fs.duration((*time.Duration)(&c.margin.Latency), "margin-time", "and by more than this `TIME`")
	fs.add("margin-errors", "fail if an error rate clearly rose by more than this `PERCENT` of the requests",
		percentValue(&c.margin.ErrorPoints))
	fs.group("Outputs (- is standard output; the table then goes to standard error)")
	for _, output := range c.outputs {
		fs.path(&output.path, output.flag, output.usage)
	}
	return c
}

// percentValue insists on the sign, since 0.1 could mean 10% or 0.1%.
func percentValue(p *float64) *parse.Value {
	value := parse.One(p, func(text string) (float64, error) {
		number, signed := strings.CutSuffix(strings.TrimSpace(text), "%")
		percent, err := parse.Number(number)
		if err != nil || !signed && percent != 0 {
			return 0, fmt.Errorf("%q is not a percentage such as 10%%", text)
		}
		return percent, nil
	})
	value.Default = fmt.Sprint(*p, "%")
	return value
}

func writeComparisonJSON(w io.Writer, c *compare.Comparison) error {
	encoder := json.NewEncoder(safetext.JSON(w))
	encoder.SetIndent("", "  ")
	return encoder.Encode(c)
}

func (c *compareFlags) run(ctx context.Context, in invocation) (int, error) {
	if len(in.args) != 2 || slices.Contains(in.args, "") {
		return exitError, errors.New("compare takes OLD and NEW, each a log or a folder of logs: " +
			"put repeats in a folder")
	}
	before, err := findRuns(ctx, in.args[0])
	if err != nil {
		return exitError, err
	}
	after, err := findRuns(ctx, in.args[1])
	if err != nil {
		return exitError, err
	}
	files := outfile.Set{Stdout: in.stdout, Inputs: slices.Concat(slices.Concat(before.runs, after.runs)...)}
	comparison, err := c.compare(ctx, &files, before, after)
	err = errors.Join(outfile.Unreported(err), files.Close(comparison != nil))
	if comparison == nil {
		return exitError, err
	}
	table := in.stdout
	toStdout := func(o *comparisonOutput) bool { return o.path == "-" || o.path == "/dev/stdout" }
	if slices.ContainsFunc(c.outputs, toStdout) {
		table = in.stderr
	}
	err = errors.Join(err, terminal.Comparison(table, comparison))
	return exitCode(comparison.Verdict), err
}

// compare may return an output's error together with the comparison.
func (c *compareFlags) compare(
	ctx context.Context, files *outfile.Set, before, after savedRuns,
) (_ *compare.Comparison, err error) {
	wanted := slices.DeleteFunc(slices.Clone(c.outputs), func(o *comparisonOutput) bool { return o.path == "" })
	for _, output := range wanted {
		if output.w, err = files.Open(output.flag, output.path); err != nil {
			return nil, err
		}
	}
	var sides [2]compare.Side
	for i, saved := range []savedRuns{before, after} {
		if sides[i], err = saved.judge(ctx); err != nil {
			return nil, err
		}
	}
	comparison := compare.Runs(sides[0], sides[1], c.margin)
	comparison.Warnings = append(comparison.Warnings, slices.Concat(before.warnings, after.warnings)...)
	err = files.Begin(true)
	for _, output := range wanted {
		err = cmp.Or(err, outfile.Unreported(output.write(output.w, comparison)))
	}
	return comparison, err
}
