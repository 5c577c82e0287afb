package cli

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/validate/history"
)

// With many classes or shards the analysis holds about half of this, and the
// collector would otherwise let garbage pile up to as much again.
const reportMemory = 80 << 20

type reportCommand struct {
	command
	criteria history.Criteria
	outputs  loadcheck.Outputs
}

func newReport() *command {
	r := &reportCommand{}
	r.command = command{
		Command: cobra.Command{
			Use:   "report [flags] FILE...",
			Short: "Judge a saved run again",
			Long: `FILE is a --log, the logs of one run's shards, or a CSV with the columns id,
class, due_ms, latency_ms and outcome. A flag replaces the log's saved value.`,
			Example: `  loadcheck report run.jsonl --html report.html
  loadcheck report run.jsonl --assert 'slow.p99<3.5s'
  loadcheck report shard*.jsonl`,
			ValidArgsFunction: completeFiles,
		},
		options:       option.Table{scenarios.CriteriaOptions(&r.criteria), outputOptions(&r.outputs)},
		run:           r.report,
		runFlagAdvice: "which this command does not take: it only judges what the run recorded",
	}
	return &r.command
}

func (r *reportCommand) report(ctx context.Context, in invocation) (int, error) {
	if len(in.args) == 0 || slices.Contains(in.args, "") {
		return exitError, errors.New("report needs a saved run: loadcheck report run.jsonl")
	}
	if err := r.refuseOverwrite(slices.Concat(in.args, r.criteria.BackendLogs)); err != nil {
		return exitError, err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		const shardsIncluded, perShard = 64, 1 << 20
		debug.SetMemoryLimit(reportMemory + int64(max(0, len(in.args)-shardsIncluded))*perShard)
	}
	r.outputs.Stdout = in.stdout
	summary, err := loadcheck.Report(ctx, in.args, r.override, r.outputs)
	return r.conclude(in, summary, r.outputs.Verbose, err)
}

// override gives a saved run the criteria that flags set, in place of its own.
func (r *reportCommand) override(saved *history.Criteria) {
	criteria := option.Table{scenarios.CriteriaOptions(saved)}
	for _, flag := range r.given {
		if o := criteria.Find(flag.Name); o != nil {
			_ = o.Set(option.FromFlag, flag.text) // setOptions has accepted it
		}
	}
}
