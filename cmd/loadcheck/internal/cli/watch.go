package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/cmd/loadcheck/internal/watch"
	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/scenarios"
)

// watchCommand is a run's settings, for a load without end.
type watchCommand struct {
	runCommand
	config watch.Config
	listen string
}

// notInWatch says why a watch cannot have some of a run's flags.
var notInWatch = map[string]string{
	"dur":            "a watch has no end: for one deploy, give a run --wait-deploy",
	"wait-deploy":    "a watch waits without end: for one deploy, leave out the word watch",
	"deploy":         "a watch judges the deploys that something else starts",
	"deploy-at":      "a watch judges the deploys that something else starts",
	"expect-version": "each deploy brings another: ask /gate?version=V",
	"wait-ready":     "a watch goes on until the service answers",
	"ramp":           "a deploy may come at any time, so the load must be steady",
	"start-at":       "a watch has no shards to start together",
}

func newWatch() *command {
	w := &watchCommand{config: watch.Config{Dir: "loadcheck-deploys", Keep: 200}, listen: "127.0.0.1:0"}
	w.settings = scenarios.New(os.Stdin)
	own := option.Table{{Title: "Watching", Options: []*option.Option{
		option.New("dir", option.Path(&w.config.Dir), "keep each deploy's log, summary and report in `DIR`"),
		option.New("keep", option.Count(&w.config.Keep), "keep only the newest `N` deploys"),
		option.New("listen", option.Text(&w.listen), "serve the page, /deploys, /gate, /metrics and /healthz "+
			"at `[HOST:]PORT`; on loopback unless a host is given"),
		option.New("on-verdict", option.Text(&w.config.OnVerdict), "run this shell `COMMAND` after each verdict, "+
			"with LOADCHECK_VERDICT, LOADCHECK_HEADLINE and LOADCHECK_DIR set"),
		option.New("demo", option.Toggle(&w.demo), "watch the built-in backend, even with gates or a file"),
		{Name: "verbose", Short: "v", Value: option.Toggle(&w.config.Verbose), Usage: "print whole summaries"},
		{Name: "quiet", Short: "q", Value: option.Toggle(&w.config.Quiet), Usage: "print only verdicts and incidents"},
	}}}
	w.command = command{
		Command: cobra.Command{
			Use:   "watch [flags] [run flags] [URL]",
			Short: "Give every deploy a verdict, whoever starts it",
			Long: `It sends 5 requests a second without end, and notices a deploy by a new version,
a new instance or, with --assets, a page's new assets. It takes a run's flags,
which 'loadcheck help flags' lists.`,
			Example: `  loadcheck watch "$URL" --version-url /version --dir deploys --listen 8080

  # With no URL, watch a demo backend that deploys itself
  loadcheck watch`,
		},
		options:       slices.Concat(own, w.settings.Options),
		ownOptions:    own,
		runFlagAdvice: "but a watch saves each deploy in --dir and serves /metrics at --listen",
		run:           w.watch,
	}
	return &w.command
}

func (w *watchCommand) watch(ctx context.Context, in invocation) (_ int, err error) {
	if err := w.readTarget(in.args); err != nil {
		return exitError, err
	}
	if w.demo {
		stop, err := w.startDemo()
		if err != nil {
			return exitError, err
		}
		defer stop()
	}
	plan, err := w.endlessPlan()
	if err != nil {
		return exitError, err
	}
	w.config.Demo, w.config.Verdicts, w.config.Progress = w.demo, in.stdout, in.stderr
	journal, err := watch.Open(ctx, w.config)
	if err != nil {
		return exitError, err
	}
	defer func() { err = errors.Join(err, journal.Close(in.abort)) }()
	address, stop, err := serveOn(w.listen, journal.Handler())
	if err != nil {
		return exitError, fmt.Errorf("--listen: %w", err)
	}
	defer stop()
	if w.demo {
		fmt.Fprintln(in.stderr, watch.DemoNotice)
	}
	fmt.Fprintf(in.stderr, "The deploys are listed at http://%s/ and kept in %s. Times are in UTC.\n",
		address, w.config.Dir)
	plan.Load.Abort, plan.Watch = in.abort, journal.Metrics()
	trimHeadroom(plan.Load)
	return exitPass, loadcheck.Watch(ctx, plan, journal)
}

// startDemo keeps the demo's deploys out of the usual folder, and has them settle sooner.
func (w *watchCommand) startDemo() (stop func(), err error) {
	url, stopBackend, err := demo.SelfDeploying()
	if err != nil {
		return nil, err
	}
	stop = stopBackend
	if !w.options.Given("dir") {
		w.config.Dir, err = os.MkdirTemp("", "loadcheck-demo-")
		stop = func() {
			stopBackend()
			os.RemoveAll(w.config.Dir)
		}
	}
	if err = errors.Join(err, w.settings.SetURL(url), w.setDefault("stable-for", "5s")); err != nil {
		stop()
	}
	return stop, err
}

// setDefault sets an option, unless a flag has. A scenario's key still overrides it.
func (w *watchCommand) setDefault(name, value string) error {
	if w.options.Given(name) {
		return nil
	}
	return w.options.Find(name).Value.Set(value)
}

func (w *watchCommand) endlessPlan() (loadcheck.Plan, error) {
	for _, flag := range w.given {
		if why := notInWatch[flag.Name]; why != "" {
			return loadcheck.Plan{}, fmt.Errorf("--%s is not for watch: %s", flag.Name, why)
		}
	}
	// As a flag it overrides a scenario's deploy and duration. Its time is then only how long a rollout may take.
	err := errors.Join(w.options.Find("wait-deploy").Set(option.FromFlag, "1h"), w.setDefault("rps", "5"))
	if err != nil {
		return loadcheck.Plan{}, err
	}
	plan, err := w.settings.Plan()
	plan.Load.Demo, plan.Load.Criteria.ExpectVersion, plan.Load.Stages = w.demo, "", nil
	return plan, err
}

// serveOn serves until stop is called.
func serveOn(address string, handler http.Handler) (_ net.Addr, stop func(), err error) {
	listener, err := net.Listen("tcp", loopbackByDefault(address))
	if err != nil {
		return nil, nil, err
	}
	server := &http.Server{
		Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // it ends at Close
	}()
	return listener.Addr(), func() {
		server.Close()
		<-done
	}, nil
}
