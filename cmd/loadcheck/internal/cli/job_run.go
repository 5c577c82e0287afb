package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/job"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// staysHere reports whether, with --run, an option is for this process and not for the pods.
func (j *jobCommand) staysHere(o *option.Option) bool {
	return j.runs && (o.Value.Output || slices.Contains([]string{
		"deploy", "follow", "backend-log", "backend-log-match", "prometheus", "kube", "namespace", "context",
	}, o.Name))
}

// runInCluster carries out --run.
func (j *jobCommand) runInCluster(ctx context.Context, in invocation, now time.Time) (int, error) {
	r, plan, run, err := j.readRun(in.args, now)
	if err != nil {
		return exitError, err
	}
	plan.Load.Abort, plan.Outputs = in.abort, r.outputs
	plan.Outputs.Stdout = in.stdout
	plan.Cluster.Namespace = cmp.Or(plan.Cluster.Namespace, j.Namespace)
	plan.Cluster.Context = cmp.Or(plan.Cluster.Context, j.kubeContext)
	runner := &job.Runner{
		Settings: j.Settings, Run: run, FixedStart: !plan.Load.StartAt.IsZero(),
		Expected: history.Start{Load: plan.WithImplied().Load.Outline()}, Progress: in.stderr, Abort: in.abort,
	}
	if r.quiet {
		runner.Progress = io.Discard
	}
	if !runner.FixedStart {
		runner.Run.StartAt = run.StartAt.Add(plan.WaitReady)
	}
	if err := runner.Connect(ctx, j.kubeContext); err != nil {
		return exitError, err
	}
	summary, err := r.runWithProgress(in, plan, func(plan loadcheck.Plan) (*result.Summary, error) {
		return loadcheck.RunRemote(ctx, plan, runner)
	})
	if err := runner.Close(); err != nil {
		printError(in.stderr, err) // the verdict stands
	}
	return r.conclude(in, summary, r.outputs.Verbose, err)
}

// steeredArgs returns the flags that tell the pods of what is done here, and the limit of their load. No pod acts on
// them, but a load that judges a deploy opens new connections and samples its answers.
func steeredArgs(plan loadcheck.Plan) (args []string, limit time.Duration) {
	plan = plan.WithImplied()
	if workload := plan.Load.Criteria.Kube; workload != "" {
		args = append(args, "--kube="+workload)
	}
	if plan.HasDeploy() {
		args = append(args, "--deploy=elsewhere")
	}
	if !plan.FollowsDeploy() {
		return args, plan.Load.Duration
	}
	d := plan.Deploy
	const commandAndRollout = 2 // each may take the timeout
	limit = max(d.At, d.MaxBaseline) + commandAndRollout*d.Timeout + loadcheck.MaxSettleTimeouts*d.SettleTimeout +
		time.Minute
	for _, stage := range plan.Load.Stages {
		limit += stage.Duration
	}
	return append(args, "--dur="+limit.String()), limit
}

// newJobPod returns the command of a pod of --run. It is not for people, so no help lists it.
func newJobPod() *command {
	return &command{Command: cobra.Command{Use: job.PodCommand, Hidden: true}, run: runPod}
}

func runPod(ctx context.Context, in invocation) (int, error) {
	if len(in.args) == 0 {
		return exitError, errors.New("this command is for the pods of 'loadcheck job --run'")
	}
	r, args := newRun(nil), in.args[1:]
	if err := cmp.Or(r.parseFlags(args), r.setOptions(args, nil), r.readTarget(r.Flags().Args())); err != nil {
		return exitError, err
	}
	plan, err := r.plan()
	if err != nil {
		return exitError, err
	}
	plan.Load.Abort = in.abort
	listener, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(job.PodPort)))
	if err != nil {
		return exitError, err
	}
	defer listener.Close()
	return exitPass, (&job.Pod{KeySum: in.args[0], Patience: job.Patience}).Run(ctx, listener, plan)
}
