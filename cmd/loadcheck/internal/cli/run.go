package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/once"
	"github.com/loadcheck/loadcheck/export/report/metrics"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func runCommand() command {
	return command{
		args:    "[flags] [URL]",
		summary: "Send HTTP load on a fixed schedule, check every response, and give a verdict",
		about: "No failed request is sent again, so no failure is hidden. " +
			"With no URL, the built-in demo backend is the target.",
		examples: []string{
			`loadcheck --dur 10s --mix fast:90,slow:10`,
			`loadcheck "$URL" --once`,
			`loadcheck "$URL" --rps 200 --assert 'p99<300ms' --html report.html`,
			`loadcheck "$URL" --deploy ./deploy.sh --expect-version v2`,
			`loadcheck --scenario checkout.yaml --log run.jsonl`,
		},
		firstFlags: []string{
			"rps", "dur", "header", "body", "mix", "scenario", "once",
			"deploy", "expect-version", "version-url", "assert", "html",
		},
		define: func(fs *flagSet) action { return declareRun(fs).run },
	}
}

func (r *runFlags) run(ctx context.Context, in invocation) (int, error) {
	if r.version {
		_, err := fmt.Fprintln(in.stdout, "loadcheck", buildinfo.Version())
		return exitPass, err
	}
	if err := r.readTarget(); err != nil {
		return exitError, err
	}
	if r.demo {
		url, stop, err := demo.Demo()
		if err != nil {
			return exitError, err
		}
		defer stop()
		if err := r.SetURL(url); err != nil {
			return exitError, err
		}
	}
	plan, err := r.plan()
	if err != nil {
		return exitError, err
	}
	if r.demo && (r.quiet || r.once || r.prometheus != "") { // otherwise the progress says it first
		fmt.Fprintln(in.stderr, "This run tests the built-in demo backend.")
	}
	plan.Load.Abort = in.abort
	plan.Outputs = r.outputs
	plan.Outputs.Stdout = in.stdout
	if r.once {
		return r.runOnce(ctx, in, plan)
	}
	for _, name := range plan.Load.Criteria.BackendLogs {
		if _, err := os.Stat(name); err != nil { // the deploy may yet create it
			fmt.Fprintf(in.stderr, "The backend log %q is not there yet; it is read when the run ends.\n", name)
		}
	}
	summary, err := r.watch(ctx, in, plan)
	return conclude(in, &r.outputs, summary, err)
}

// runOnce carries out --once, which shows nothing until the last answer has ended.
func (r *runFlags) runOnce(ctx context.Context, in invocation, plan loadcheck.Plan) (int, error) {
	const patience = 5 * time.Second
	var shown string
	var result result.Verdict
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		shown, result, err = once.Run(ctx, plan)
	}()
	select {
	case <-ended:
	case <-time.After(patience):
		if !r.quiet {
			fmt.Fprintf(in.stderr, "Still waiting: an answer may take up to --timeout, %s. "+
				"An event stream never ends, and needs --stream.\n", human.Duration(plan.Load.Timeout))
		}
		<-ended
	}
	_, writeErr := io.WriteString(summaryWriter(in, &r.outputs), shown)
	return exitCode(result), errors.Join(err, writeErr)
}

// watch carries out the plan in view of the terminal and of Prometheus.
func (r *runFlags) watch(ctx context.Context, in invocation, plan loadcheck.Plan) (*result.Summary, error) {
	var watchers history.Tee
	if r.prometheus != "" {
		server, err := metrics.Serve(r.prometheus)
		if err != nil {
			return nil, fmt.Errorf("--prometheus: %w", err)
		}
		defer server.Close()
		fmt.Fprintf(in.stderr, "Metrics are at http://%s/metrics\n", server.Addr())
		watchers = append(watchers, server)
	}
	if !r.quiet {
		progress := terminal.NewProgress(in.stderr)
		defer progress.Close()
		watchers = append(watchers, progress)
		plan.Started = func(session *loadgen.Session) { progress.Watch(session) }
	}
	plan.Watch = watchers
	return loadcheck.Run(ctx, plan)
}
