// Package runner carries out one whole run: load, deploy command, analysis
// and outputs. It also judges saved runs again.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// How long a run that follows its deploy must be quiet, unless the user says.
const impliedStableFor = 15 * time.Second

// Plan is everything that one run does.
type Plan struct {
	// Load.Duration is zero for a run that goes on until its deploy has
	// settled. Run sets Load.Alongside, and what a deploy implies in
	// Load.Criteria.
	Load   loadgen.Config
	Deploy Deploy
	// WaitReady is how long to wait, before the run, for an OK response.
	WaitReady time.Duration
	// FailFast ends the load once a gate is broken for good.
	FailFast bool
	// Watch, if set, receives the history as it happens. It must not block.
	Watch history.Sink
	// Started, if set, is given the run's session as the load begins.
	Started func(*loadgen.Session)
}

// Deploy is a command to run under load.
type Deploy struct {
	Command string // for the shell; empty for none
	Dir     string // where Command runs; empty for here
	// Func, if set, is run in place of a command. It writes its output to w.
	Func    func(ctx context.Context, w io.Writer) error
	At      time.Duration
	Timeout time.Duration
	// SettleTimeout is how long after the command's end an open-ended run
	// gives up; zero is three times StableFor.
	SettleTimeout time.Duration
}

func (d Deploy) wanted() bool { return d.Command != "" || d.Func != nil }

// Validate reports why Run would refuse the plan, if it would.
func (p Plan) Validate() error {
	p = p.withImplied()
	if err := p.Load.Validate(); err != nil {
		return err
	}
	var classes []string
	for _, request := range p.Load.Requests {
		if class := cmp.Or(request.Class, "default"); !slices.Contains(classes, class) {
			classes = append(classes, class)
		}
	}
	if err := verdict.Check(p.Load.Criteria, classes); err != nil {
		return err
	}
	return p.checkDeploy()
}

func (p Plan) checkDeploy() error {
	deploy, duration := p.Deploy, p.Load.Duration
	switch {
	case !deploy.wanted() && duration == 0:
		return errors.New("a run without a deploy needs a duration above zero")
	case !deploy.wanted():
		return nil
	case deploy.Timeout <= 0:
		return errors.New("--deploy-timeout must be above zero")
	case duration > 0 && deploy.At >= duration:
		return fmt.Errorf("--deploy-at %v is not before --dur %v, so the deploy would not run under load", deploy.At, duration)
	case duration == 0 && p.Load.Shard.Count > 1:
		return errors.New("a shard that deploys needs --dur, so that it ends with the other shards")
	case duration == 0 && deploy.SettleTimeout < p.Load.Criteria.StableFor:
		return fmt.Errorf("--settle-timeout %v is too short ever to see %v of stability", deploy.SettleTimeout, p.Load.Criteria.StableFor)
	default:
		return nil
	}
}

func (p Plan) withImplied() Plan {
	criteria := &p.Load.Criteria
	criteria.Deploy = p.Deploy.wanted()
	if criteria.Deploy && p.Load.Duration == 0 && criteria.StableFor == 0 {
		criteria.StableFor, criteria.StableImplied = impliedStableFor, true
	}
	p.Deploy.SettleTimeout = cmp.Or(p.Deploy.SettleTimeout, 3*criteria.StableFor)
	return p
}
