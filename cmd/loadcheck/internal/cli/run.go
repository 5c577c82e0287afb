package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/once"
	"github.com/loadcheck/loadcheck/export/report/metrics"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// runCommand is the root command, which sends the load.
type runCommand struct {
	command
	settings *scenarios.Settings

	outputs                    loadcheck.Outputs
	prometheus                 string
	demo, quiet, version, once bool
}

// newRun returns the command. A file named "-" is read from stdin.
func newRun(stdin io.Reader) *runCommand {
	r := &runCommand{settings: scenarios.New(stdin)}
	r.command = command{
		Command: cobra.Command{
			Use:   "loadcheck [flags] [URL]",
			Short: "Find out whether a deploy hurts anyone",
			Long: `It sends steady HTTP load, checks every response, and gives a verdict. No failed
request is sent again, so no failure is hidden.`,
			Example: `  # Gate a deploy: run it under load, until the service has settled on v2
  loadcheck "$URL" --deploy ./deploy.sh --expect-version v2

  # Look at one request and its answer first
  loadcheck "$URL" --once

  # Test under load, with a limit on latency
  loadcheck "$URL" --rps 200 --dur 30s --assert 'p99<300ms' --html report.html

  # With no URL, try the built-in demo backend
  loadcheck --dur 10s --mix fast:90,slow:10`,
			Args: cobra.ArbitraryArgs,
		},
		commonFlags: []commonFlag{
			{"deploy", "run this shell command under load"},
			{"wait-deploy", "or wait for a deploy that another starts"},
			{"expect-version", "fail unless the run ends on this version"},
			{"version-url", "poll this URL or path for the version"},
			{"follow", "show this command's lines beside failures"},
			{"rps", "requests a second"},
			{"dur", "how long, if not until settled"},
			{"header", "add 'Name: value' to each request"},
			{"body", "send this body, or @FILE"},
			{"mix", "several paths: home=/:9,buy=/cart:1"},
			{"scenario", "read requests and settings from YAML"},
			{"assert", "a limit, such as 'errors<0.1%'"},
			{"once", "send each request once, and show it"},
			{"html", "write a report with charts"},
			{"log", "save the run, for report and compare"},
			{"verbose", "print the whole summary"},
		},
		options: slices.Concat(r.settings.Options, option.Table{outputOptions(&r.outputs), r.otherOptions()}),
		run:     r.send,
	}
	return r
}

func (r *runCommand) otherOptions() option.Group {
	return option.Group{Title: "Other", Options: []*option.Option{{
		Name: "once", Value: option.Toggle(&r.once),
		Usage:    "send each request once, and show it with its answer; the deploy is not run",
		NotInJob: "it sends no load: run it here first",
	}, {
		Name: "prometheus", Value: option.Text(&r.prometheus),
		Usage: "serve /metrics during the run at `[HOST:]PORT`; on loopback unless a host is given",
	}, {
		Name: "quiet", Short: "q", Value: option.Toggle(&r.quiet),
		Usage: "show no progress, only the summary",
	}, {
		Name: "demo", Value: option.Toggle(&r.demo),
		Usage: "use the built-in backend, even with gates, a deploy or a file",
	}, {
		Name: "version", Value: option.Toggle(&r.version),
		Usage:    "print loadcheck's version",
		NotInJob: "it sends no load",
	}}}
}

func (r *runCommand) send(ctx context.Context, in invocation) (int, error) {
	if r.version {
		_, err := fmt.Fprintln(in.stdout, "loadcheck", buildinfo.Version())
		return exitPass, err
	}
	if err := r.readTarget(in.args); err != nil {
		return exitError, err
	}
	if r.demo {
		url, stop, err := demo.Demo()
		if err != nil {
			return exitError, err
		}
		defer stop()
		if err := r.settings.SetURL(url); err != nil {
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
	trimHeadroom(plan.Load)
	summary, err := r.runWithProgress(in, plan, func(plan loadcheck.Plan) (*result.Summary, error) {
		return loadcheck.Run(ctx, plan)
	})
	return r.conclude(in, summary, r.outputs.Verbose, err)
}

// runOnce carries out --once, which shows nothing until the last answer has ended.
func (r *runCommand) runOnce(ctx context.Context, in invocation, plan loadcheck.Plan) (int, error) {
	const noticeAfter = 5 * time.Second
	notice := time.AfterFunc(noticeAfter, func() {
		if !r.quiet {
			fmt.Fprintf(in.stderr, "Still waiting: an answer may take up to --timeout, %s. "+
				"An event stream never ends, and needs --stream.\n", human.Duration(plan.Load.Timeout))
		}
	})
	shown, verdict, err := once.Run(ctx, plan)
	notice.Stop()
	_, writeErr := io.WriteString(r.summaryWriter(in), shown)
	return exitCode(verdict), errors.Join(err, writeErr)
}

// runWithProgress carries out the plan, and shows it on the terminal and to Prometheus as it goes.
func (r *runCommand) runWithProgress(
	in invocation, plan loadcheck.Plan, run func(loadcheck.Plan) (*result.Summary, error),
) (*result.Summary, error) {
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
		watch := func(_ context.Context, session *loadgen.Session) { progress.Watch(session) }
		plan.Load.Sources = append(plan.Load.Sources, loadgen.Source{Control: watch})
	}
	plan.Watch = watchers
	return run(plan)
}

// readTarget takes the URL, or else decides on the demo backend.
func (r *runCommand) readTarget(args []string) error {
	if len(args) > 0 {
		if err := mistypedCommand(args[0]); err != nil {
			return err
		}
	}
	switch {
	case r.once && r.prometheus != "":
		return errors.New("--prometheus has nothing to serve with --once")
	case len(args) > 1:
		const advice = "put quotes around a value that holds spaces"
		return fmt.Errorf("a run takes one URL, but there are %d arguments: %s", len(args), advice)
	case len(args) == 1 && r.demo:
		return errors.New("give a URL or --demo, not both")
	case len(args) == 1:
		return r.settings.SetURL(args[0])
	case r.demo || slices.ContainsFunc([]string{"scenario", "targets", "stream"}, r.options.Given):
		return nil
	}
	for _, group := range r.options {
		for _, o := range group.Options {
			if group.NeedsTarget && o.Source == option.FromFlag {
				const advice = "is $URL unset? To use the built-in backend, add --demo"
				return fmt.Errorf("there is no URL for --%s to judge: %s", o.Name, advice)
			}
		}
	}
	for _, name := range []string{"unix-socket", "proxy", "resolve"} {
		if r.options.Given(name) {
			return fmt.Errorf("--%s needs a URL, such as http://localhost/", name)
		}
	}
	r.demo = true
	return nil
}

// mistypedCommand explains a word that stands where the URL should.
func mistypedCommand(word string) error {
	if !regexp.MustCompile(`^[A-Za-z]+$`).MatchString(word) {
		return nil
	}
	var names []string
	for _, c := range subcommands() {
		names = append(names, c.Name())
	}
	switch nearest, isTypo := parse.Nearest(word, names); {
	case word == nearest:
		return fmt.Errorf("the command goes before its flags: loadcheck %s [flags]", word)
	case word == "version":
		return errors.New("unknown command version: did you mean --version?")
	case isTypo:
		return fmt.Errorf("unknown command %s: did you mean %s?", word, nearest)
	}
	return nil
}

// meantAsBody matches what curl's --json takes: JSON, or @FILE.
var meantAsBody = regexp.MustCompile(`(?s)^\s*(@|\{\s*["']|["'].*["']\s*$|[{[].*[]}]\s*$)`)

// plan reads the files that the flags name, and checks the whole.
func (r *runCommand) plan() (loadcheck.Plan, error) {
	if meantAsBody.MatchString(r.outputs.JSON) {
		return loadcheck.Plan{}, errors.New("--json names the file for the summary, and not a body as in curl: " +
			"send JSON with --body and -H 'Content-Type: application/json', or write ./ before the file's name")
	}
	plan, err := r.settings.Plan()
	if err != nil {
		return plan, err
	}
	plan.Load.Demo = r.demo
	inputs := slices.Clone(plan.Load.Criteria.BackendLogs)
	for _, file := range r.settings.Files.Read {
		inputs = append(inputs, file.Path)
	}
	return plan, r.refuseOverwrite(inputs)
}
