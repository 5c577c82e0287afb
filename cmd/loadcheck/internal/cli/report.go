package cli

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/scenarios/option"
	"github.com/loadcheck/loadcheck/validate/history"
)

// With many classes or shards the analysis holds about half of this, and the
// collector would otherwise let garbage pile up to as much again.
const reportMemory = 80 << 20

func reportCommand() command {
	return command{
		name:    "report",
		args:    "[flags] FILE...",
		summary: "Judge a saved run again",
		about: "FILE is a --log, the logs of one run's shards, " +
			"or a CSV with the columns id, class, due_ms, latency_ms and outcome. " +
			"The gates and settings saved in a log apply; a flag that is given replaces the saved value.",
		examples: []string{
			`loadcheck report run.jsonl --html report.html`,
			`loadcheck report run.jsonl --assert 'slow.p99<3.5s'`,
			`loadcheck report shard*.jsonl`,
		},
		files:  true,
		define: func(fs *flagSet) action { return declareReport(fs).run },
	}
}

type reportFlags struct {
	given    []givenFlag
	criteria history.Criteria
	outputs  loadcheck.Outputs
}

func declareReport(fs *flagSet) *reportFlags {
	r := &reportFlags{}
	fs.runFlagAdvice = "which this command does not take: it only judges what the run recorded"
	fs.group("Gates and analysis")
	options := scenarios.Criteria(&r.criteria)
	for _, o := range options {
		read := o.Value.Read
		o.Value.Read = func(text string) error {
			r.given = append(r.given, givenFlag{name: o.Name, value: text})
			return read(text)
		}
	}
	fs.options(options)
	declareOutputs(fs, &r.outputs)
	return r
}

func (r *reportFlags) run(ctx context.Context, in invocation) (int, error) {
	if len(in.args) == 0 || slices.Contains(in.args, "") {
		return exitError, errors.New("report needs a saved run: loadcheck report run.jsonl")
	}
	if err := spareInputs(&r.outputs, slices.Concat(in.args, r.criteria.BackendLogs)); err != nil {
		return exitError, err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		const shardsIncluded, perShard = 64, 1 << 20
		debug.SetMemoryLimit(reportMemory + int64(max(0, len(in.args)-shardsIncluded))*perShard)
	}
	r.outputs.Stdout = in.stdout
	summary, err := loadcheck.Report(ctx, in.args, r.adjust, r.outputs)
	return conclude(in, &r.outputs, summary, err)
}

// adjust gives a saved run the criteria that flags set, in place of its own.
func (r *reportFlags) adjust(saved *history.Criteria) {
	options := option.Table{{Options: scenarios.Criteria(saved)}}
	for _, flag := range r.given {
		_ = options.Find(flag.name).Value.Set(flag.value) // it was accepted when the flags were parsed
	}
}
