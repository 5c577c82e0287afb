package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// server is the program that a fleet's replicas run.
type server interface {
	// install puts a version's files in a replica's folder.
	install(r *replica, version string) error
	// command returns the command that runs the replica.
	command(r *replica, flags []string) (*exec.Cmd, error)
	// isUp reports whether a replica that was just started can be reached.
	isUp(ctx context.Context, r *replica) bool
}

// fleet is a driver whose replicas are child processes.
type fleet struct {
	bed        *testbed
	server     server
	firstFlags []string // added for the first version
	replicas   []*replica
}

func (f *fleet) add(name, dir string, log *serverLog, output string) {
	f.replicas = append(f.replicas, &replica{
		name: name, addr: f.bed.renderer.data.Replica[name], dir: dir, log: log, output: output, server: f.server,
	})
}

// replica relies on the experiment's check that every name in it exists.
func (f *fleet) replica(name string) *replica {
	return f.replicas[slices.IndexFunc(f.replicas, func(r *replica) bool { return r.name == name })]
}

func (f *fleet) begin(ctx context.Context, names []string) error {
	flags := slices.Concat(f.bed.setup.Serve, f.firstFlags)
	for _, name := range names {
		if err := f.replica(name).start(ctx, firstVersion, flags, false); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) perform(ctx context.Context, s step, note func(string)) error {
	r := f.replica(cmp.Or(s.replica(), f.bed.setup.Replicas[0]))
	switch {
	case s.Start != "":
		err := r.start(ctx, s.Version, slices.Concat(f.bed.setup.Serve, s.Serve), s.Restart)
		return noteIfDone(err, note, s.Version+" started on "+r.name)
	case s.Ready != "":
		return r.awaitReady(ctx, cmp.Or(s.Every, 100*time.Millisecond), cmp.Or(s.Passes, 1), note)
	case s.Drain != "":
		return noteIfDone(r.drain(ctx, cmp.Or(s.Quiet, defaultQuiet)), note, r.name+" has no work left")
	case s.Term != "":
		return r.term(note)
	case s.Stop != "":
		return r.stop(ctx, note)
	case s.Install != "":
		r.installed = s.Install
		return noteIfDone(f.server.install(r, s.Install), note, "the files of "+s.Install+" were installed on "+r.name)
	default:
		shell := func(script string) (*exec.Cmd, error) { return f.bed.shellFor(r, script) }
		return s.runScript(ctx, f.bed, f.bed.rendererFor(r, r.installed), shell, note)
	}
}

func (f *fleet) logs() []*serverLog {
	var logs []*serverLog
	for _, r := range f.replicas {
		logs = append(logs, r.log)
	}
	return slices.Compact(logs) // the replicas may share one
}

func (f *fleet) checkAlive() (err error) {
	for _, r := range f.replicas {
		err = errors.Join(err, r.checkAlive())
	}
	return err
}

func (f *fleet) close() error {
	var closing sync.WaitGroup
	for _, r := range f.replicas {
		closing.Go(r.close)
	}
	closing.Wait()
	return nil
}

func (b *testbed) rendererFor(r *replica, version string) renderer {
	return b.renderer.forServer(r.addr, r.dir, r.log.path, version)
}

// shellFor returns a command that runs a script in a replica's folder.
func (b *testbed) shellFor(r *replica, script string) (*exec.Cmd, error) {
	env, err := b.environment(b.rendererFor(r, r.installed))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stackFile, err)
	}
	cmd := exec.Command("/bin/sh", "-c", script)
	confine(cmd, r.dir)
	cmd.Env = append(cmd.Env, env...)
	return cmd, nil
}
