// Package loadcheck runs a whole deploy check from a Go program or test. It waits
// for the service, sends load, runs the deploy under that load, goes on until the
// service has settled, and gives the verdict that the command would give.
package loadcheck

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/runner"
	"github.com/loadcheck/loadcheck/internal/workload"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Plan is everything that one check does. Start from NewPlan or ReadScenario.
type Plan struct {
	// Load is what to send, and Load.Criteria is how to judge it. With a zero
	// Load.Duration, the run goes on until the deploy has settled, or for a minute
	// if there is no deploy.
	Load   loadgen.Config
	Deploy Deploy
	// WaitReady is how long to wait, before the run, for an OK response.
	WaitReady time.Duration
	// FailFast ends the load once a gate is broken for good.
	FailFast bool
	Outputs  Outputs

	followDir string // where a scenario's followed commands run
}

// Deploy is what runs under load: a shell Command in the folder Dir, or else
//
//	Func func(ctx context.Context, output io.Writer) error
//
// It begins At that time after the start of the load, and is ended after Timeout,
// which is ten minutes if zero. A run that has not settled within SettleTimeout of
// the deploy's end gives up; zero is three times Load.Criteria.StableFor.
type Deploy = runner.Deploy

// Outputs says where the results go. Each string is a file's path, "-" for
// standard output, or empty for nowhere. They match the flags of the same names.
type Outputs struct {
	JSON, CSV, Timeline, Log, HTML, JUnit, Markdown, HLog string

	// Summary, if set, receives the text that the command prints at its end.
	Summary io.Writer
}

// NewPlan returns the command's defaults, with a GET of each URL as the load.
func NewPlan(urls ...string) Plan {
	plan := runner.DefaultPlan()
	plan.Load.Duration = 0
	for _, url := range urls {
		plan.Load.Requests = append(plan.Load.Requests, loadgen.Request{URL: url})
	}
	return fromRunner(plan)
}

// ReadScenario returns the plan of a scenario file, with its deploy. Its ${NAME}
// variables are taken from the environment.
func ReadScenario(path string) (Plan, error) {
	plan, err := workload.LoadPlan(path)
	if err != nil {
		return Plan{}, err
	}
	return fromRunner(plan), nil
}

func fromRunner(p runner.Plan) Plan {
	return Plan{Load: p.Load, Deploy: p.Deploy, WaitReady: p.WaitReady, FailFast: p.FailFast, followDir: p.FollowDir}
}

// Run carries out the plan. A service that fails the check is no error, so test
// the summary's Verdict.
//
// An error without a summary was found before any load was sent. An error with
// one says why the run ended early, or why an output is not whole. Cancelling ctx
// interrupts the run, which then cannot pass.
func Run(ctx context.Context, plan Plan) (*verdict.Summary, error) {
	o := plan.Outputs
	summary, err := runner.Run(ctx, plan.withDefaults(), runner.Outputs{
		JSON: o.JSON, CSV: o.CSV, Timeline: o.Timeline, Log: o.Log,
		HTML: o.HTML, JUnit: o.JUnit, Markdown: o.Markdown, HLog: o.HLog,
		Stdout: os.Stdout,
	})
	if summary != nil && o.Summary != nil {
		err = errors.Join(err, terminal.Summary(o.Summary, summary))
	}
	return summary, err
}

func (p Plan) withDefaults() runner.Plan {
	defaults := runner.DefaultPlan()
	plan := runner.Plan{
		Load: p.Load, Deploy: p.Deploy, WaitReady: p.WaitReady, FailFast: p.FailFast, FollowDir: p.followDir,
	}
	plan.Deploy.Timeout = cmp.Or(plan.Deploy.Timeout, defaults.Deploy.Timeout)
	if !plan.HasDeploy() {
		plan.Load.Duration = cmp.Or(plan.Load.Duration, defaults.Load.Duration)
	}
	return plan
}
