// Package runner carries out one whole run: load, deploy command, analysis
// and outputs. It also judges saved runs again.
package runner

import (
	"context"
	"io"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/history"
)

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
