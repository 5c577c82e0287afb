package scenarios

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/kube"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// impliedStableFor is how long the service must be quiet before a run that
// follows its deploy ends, unless the user says.
const impliedStableFor = 15 * time.Second

// Plan is everything that one run does. Start from NewPlan or ReadPlan.
type Plan struct {
	// Load is what to send, and Load.Criteria is how to judge it. With a zero
	// Load.Duration, the run goes on until the deploy has settled, or for a minute
	// if there is no deploy.
	Load   loadgen.Config
	Deploy Deploy
	// WaitDeploy is how long to wait, under load, for a deploy that something else starts. It takes the place of the
	// deploy's command and of Load.Duration.
	WaitDeploy time.Duration
	// Cluster is where the workload of Load.Criteria.Kube is. WithImplied makes one if it is nil.
	Cluster *kube.Cluster
	// WaitReady is how long to wait, before the run, for an OK response.
	WaitReady time.Duration
	// FailFast ends the load once a gate is broken for good.
	FailFast bool
	// FollowDir is where the commands of Load.Criteria.Follows run; empty for the
	// current directory.
	FollowDir string
	Outputs   Outputs

	// Watch, if set, receives the history as it happens. It must not block.
	Watch history.Sink
}

// Deploy is a command or a function to run under load.
type Deploy struct {
	Command string // for the shell; empty for none
	Dir     string // where Command runs; empty for the current directory
	// Func, if set, is run in place of Command. It writes its output to w, and
	// must return when ctx ends.
	Func func(ctx context.Context, w io.Writer) error

	At time.Duration // when it begins, from the start of the load
	// MaxBaseline is how far the deploy may be put off, while the baseline is too short to judge it by. That happens
	// only if At has its default, and not past a third of the run's duration.
	MaxBaseline time.Duration
	Timeout     time.Duration // how long it may take; if zero, WaitDeploy or else ten minutes
	// SettleTimeout is how long after the deploy's end a run without a duration waits for the service to settle. See
	// loadcheck.MaxSettleTimeouts for one that only lacks evidence. If zero, it is three times the criteria's StableFor.
	SettleTimeout time.Duration
}

// Outputs says where the results go. Each string is a file's path, "-" for Stdout, or empty for
// nowhere. They match the flags of the same names.
type Outputs struct {
	JSON, CSV, Timeline, Log, HTML, JUnit, Markdown, HLog string

	// Summary, if set, receives the text that the command prints at its end.
	Summary io.Writer
	Verbose bool      // the summary is the whole one, with every table
	Stdout  io.Writer // os.Stdout if nil
}

// NewPlan returns the command line's defaults, with a GET of each URL as the load.
func NewPlan(urls ...string) Plan {
	plan := defaultPlan()
	plan.Load.Duration = 0
	for _, url := range urls {
		plan.Load.Requests = append(plan.Load.Requests, loadgen.Request{URL: url})
	}
	return plan
}

func defaultPlan() Plan {
	return Plan{
		Load:    loadgen.DefaultConfig(),
		Cluster: &kube.Cluster{},
		Deploy:  Deploy{At: 10 * time.Second, MaxBaseline: time.Minute, Timeout: 10 * time.Minute},
	}
}

// HasDeploy reports whether there is a command or a function to run.
func (p Plan) HasDeploy() bool { return p.Deploy.Command != "" || p.Deploy.Func != nil }

// AwaitsDeploy reports whether the run waits for a deploy that something else starts.
func (p Plan) AwaitsDeploy() bool { return p.WaitDeploy > 0 }

// FollowsDeploy reports whether the run goes on until the service has settled.
func (p Plan) FollowsDeploy() bool { return p.HasDeploy() && p.Load.Duration == 0 || p.AwaitsDeploy() }

// Validate reports why Run would refuse the plan, if it would.
func (p Plan) Validate() error {
	p = p.WithImplied()
	if err := p.Load.Validate(); err != nil {
		return err
	}
	if err := verdict.Check(p.Load.Criteria, p.classes()); err != nil {
		return err
	}
	return p.checkDeploy()
}

// classes returns the names that a gate may use.
func (p Plan) classes() []string {
	var classes []string
	add := func(class string) {
		if !slices.Contains(classes, class) {
			classes = append(classes, class)
		}
	}
	for _, request := range p.Load.Requests {
		name := cmp.Or(request.Class, "default")
		if len(request.Steps) == 0 {
			add(name)
		}
		for i, step := range request.Steps {
			add(name + "." + cmp.Or(step.Class, strconv.Itoa(i+1)))
		}
	}
	return classes
}

func (p Plan) checkDeploy() error {
	deploy := p.Deploy
	duration := p.Load.Duration
	stableFor := p.Load.Criteria.StableFor
	switch {
	case p.AwaitsDeploy() && p.HasDeploy():
		return errors.New("--deploy starts the deploy itself, so there is none to wait for: leave it out")
	case p.AwaitsDeploy() && duration > 0:
		return errors.New("a load that waits for a deploy ends once that has settled: leave out --dur")
	case p.AwaitsDeploy() && p.Load.Shard.Count > 1:
		return errors.New("shards cannot wait for a deploy, since each would date it differently: give them --dur")
	case !p.HasDeploy() && !p.AwaitsDeploy():
		return nil
	case deploy.At < 0:
		return errors.New("--deploy-at cannot be negative")
	case deploy.Timeout <= 0:
		return errors.New("--deploy-timeout must be above zero")
	case duration > 0 && deploy.At >= duration:
		return fmt.Errorf("--deploy-at %v is not before the run's end at %v: "+
			"give an earlier --deploy-at, or a longer --dur", deploy.At, duration)
	case p.FollowsDeploy() && p.Load.Shard.Count > 1:
		return errors.New("a shard that deploys needs --dur, so that it ends with the other shards")
	case p.FollowsDeploy() && deploy.SettleTimeout < stableFor:
		return fmt.Errorf("--settle-timeout %v is too short ever to see %v of stability",
			deploy.SettleTimeout, stableFor)
	default:
		return nil
	}
}

// WithImplied returns the plan with its defaults, and the settings that its deploy implies.
func (p Plan) WithImplied() Plan {
	defaults := defaultPlan()
	p.Deploy.Timeout = cmp.Or(p.Deploy.Timeout, p.WaitDeploy, defaults.Deploy.Timeout)
	if !p.HasDeploy() && !p.AwaitsDeploy() {
		p.Load.Duration = cmp.Or(p.Load.Duration, defaults.Load.Duration)
	}
	if p.Deploy.At != defaults.Deploy.At {
		p.Deploy.MaxBaseline = 0
	} else if p.Load.Duration > 0 {
		p.Deploy.MaxBaseline = min(p.Deploy.MaxBaseline, p.Load.Duration/3)
	}
	p.Cluster = cmp.Or(p.Cluster, defaults.Cluster)
	criteria := &p.Load.Criteria
	criteria.Deploy, criteria.Awaited = p.HasDeploy() || p.AwaitsDeploy(), p.AwaitsDeploy()
	if p.FollowsDeploy() && criteria.StableFor == 0 {
		criteria.StableFor = impliedStableFor
		criteria.StableImplied = true
	}
	p.Deploy.SettleTimeout = cmp.Or(p.Deploy.SettleTimeout, 3*criteria.StableFor)
	return p
}
