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

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/outfile"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type compareCommand struct {
	command
	margin compare.Margin
}

var comparisonFormats = map[string]func(io.Writer, *compare.Comparison) error{
	"json":     writeComparisonJSON,
	"html":     func(w io.Writer, c *compare.Comparison) error { return page.Write(w, report.Comparison(c)) },
	"markdown": func(w io.Writer, c *compare.Comparison) error { return markdown.Write(w, report.Comparison(c)) },
}

func newCompare() *command {
	c := &compareCommand{margin: compare.Margin{LatencyPercent: 10, Latency: result.Millis(time.Millisecond)}}
	c.command = command{
		Command: cobra.Command{
			Use:   "compare [flags] OLD NEW",
			Short: "Say what changed between saved runs",
			Long: `Each side is a --log, or better a folder of three or more repeats. It exits 1 if
a class's error rate, p50 or p99 is clearly worse by more than the margin, and 3
if the runs cannot tell.`,
			Example: `  loadcheck compare old.jsonl new.jsonl
  loadcheck compare main/ branch/ --margin 25% --markdown -`,
			ValidArgsFunction: completeFiles,
		},
		options: option.Table{{Title: "Margins", Options: []*option.Option{
			option.New("margin", percentValue(&c.margin.LatencyPercent),
				"fail if a latency clearly rose by more than this `PERCENT`"),
			option.New("margin-time", option.Duration((*time.Duration)(&c.margin.Latency)),
				"and by more than this `TIME`"),
			option.New("margin-errors", percentValue(&c.margin.ErrorPoints),
				"fail if an error rate clearly rose by more than this `PERCENT` of the requests"),
		}}, {Title: "Outputs (- is standard output; the table then goes to standard error)", Options: []*option.Option{
			outputOption("json", new(string), "the comparison, as a JSON `FILE`"),
			outputOption("html", new(string), "a self-contained HTML `FILE` with charts"),
			outputOption("markdown", new(string), "a Markdown `FILE` for a job summary or a pull request"),
		}}},
		run: c.compareArgs,
	}
	return &c.command
}

// percentValue insists on the sign, since 0.1 could mean 10% or 0.1%.
func percentValue(p *float64) *option.Value {
	value := option.One(p, func(text string) (float64, error) {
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

func (c *compareCommand) compareArgs(ctx context.Context, in invocation) (int, error) {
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
	err = errors.Join(err, terminal.Comparison(c.summaryWriter(in), comparison))
	return exitCode(comparison.Verdict), err
}

// compare may return an output's error together with the comparison.
func (c *compareCommand) compare(
	ctx context.Context, files *outfile.Set, before, after savedRuns,
) (*compare.Comparison, error) {
	outputs, err := c.openOutputs(files)
	if err != nil {
		return nil, err
	}
	var sides [2]compare.Side
	for i, saved := range []savedRuns{before, after} {
		if sides[i], err = saved.judge(ctx); err != nil {
			return nil, err
		}
	}
	comparison := compare.Runs(sides[0], sides[1], c.margin)
	comparison.Warnings = append(comparison.Warnings, slices.Concat(before.warnings, after.warnings)...)
	return comparison, cmp.Or(files.Begin(true), writeOutputs(outputs, comparisonFormats, comparison))
}
