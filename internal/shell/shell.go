// Package shell runs a user's command line, and can end it together with all that it started.
package shell

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/atexit"
)

// Process is a command line that was started, in a process group of its own.
type Process struct {
	// Grace is how long the group gets to clean up when it must end. After that it is killed.
	Grace time.Duration

	pid    int
	ended  bool
	exited chan error
	// unregister keeps the group from being killed if loadcheck is made to exit at once.
	unregister func()
}

// Start runs a command line in dir. Its standard output and error both go to output. A command of several
// lines stops at the first that fails. Each NAME=VALUE of env is added to its environment.
// End with EndGroup or Release.
func Start(line, dir string, output *os.File, env ...string) (*Process, error) {
	cmd := command(line, strings.Contains(strings.TrimSpace(line), "\n"))
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Grace: 2 * time.Second, pid: cmd.Process.Pid, exited: make(chan error, 1)}
	p.unregister = atexit.Register(func() { killGroup(p.pid) })
	go func() { p.exited <- cmd.Wait() }()
	return p, nil
}

// Wait returns as exec.Cmd's does, and leaves alone whatever the command left running. If ctx ends first, it ends the
// whole group and returns ctx's error. Call it once.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case err := <-p.exited:
		return err
	case <-ctx.Done():
		p.EndGroup()
		<-p.exited
		return ctx.Err()
	}
}

// EndGroup asks every process of the group to end, and kills those that do not.
func (p *Process) EndGroup() {
	if !p.ended {
		p.ended = true
		endGroup(p.pid, p.Grace)
		p.unregister()
	}
}

// Release lets whatever the command left running outlive loadcheck.
func (p *Process) Release() { p.unregister() }
