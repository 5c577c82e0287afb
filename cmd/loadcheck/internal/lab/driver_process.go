package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/demo"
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

// demoBackend runs each replica as "loadcheck serve".
type demoBackend struct{ bed *testbed }

// newBackends returns the driver of the demo backend. All replicas share a log.
func newBackends(b *testbed) (driver, error) {
	log, err := createLog(filepath.Join(b.records, "backend.log"), demo.ExecutionMatch, parseBackendLine)
	if err != nil {
		return nil, err
	}
	// The first version has been up for long when a deploy comes.
	f := &fleet{bed: b, server: demoBackend{b}, firstFlags: []string{"--not-ready=0"}}
	for _, name := range b.experiment.replicaNames(b.setup) {
		f.add(name, b.dir, log, filepath.Join(b.dir, name+".out"))
	}
	return f, nil
}

// install has no files to write: the version is a flag.
func (demoBackend) install(*replica, string) error { return nil }

func (d demoBackend) command(r *replica, flags []string) (*exec.Cmd, error) {
	// These come last, so that no experiment can move a backend off its address.
	own := []string{
		"--listen", r.addr, "--log", r.log.path, "--app-version", r.version,
		"--instance", fmt.Sprint(r.name, ".", r.boots),
	}
	cmd := exec.Command(d.bed.tools[ownProgram].command[0], slices.Concat([]string{"serve"}, flags, own)...)
	cmd.Dir = r.dir
	return cmd, nil
}

// isUp does not wait for the backend to be ready.
func (demoBackend) isUp(ctx context.Context, r *replica) bool {
	return probe(ctx, r.addr).shows(r.version)
}

func parseBackendLine(line []byte) (logEntry, error) {
	var entry demo.Entry
	if err := json.Unmarshal(line, &entry); err != nil {
		return logEntry{}, err
	}
	replica, _, _ := strings.Cut(entry.Instance, ".")
	events := map[demo.Event]logEvent{demo.Started: began, demo.Ended: answered, demo.Abandoned: abandoned}
	return logEntry{
		event: events[entry.Event], id: entry.RequestID, method: entry.Method, replica: replica, time: entry.Time,
	}, nil
}

// stackCommand runs each replica as a stack's command, in a folder of its own
// that holds the stack's files.
type stackCommand struct{ bed *testbed }

// newCommands returns the driver of a stack's command. A replica's output is
// its log.
func newCommands(b *testbed) (driver, error) {
	format := b.experiment.stack.Log
	f := &fleet{bed: b, server: stackCommand{b}}
	for _, name := range b.experiment.replicaNames(b.setup) {
		dir := filepath.Join(b.dir, "replicas", name)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		log, err := createLog(filepath.Join(b.records, "replica-"+name+".log"), format.Began, format.parser(name))
		if err != nil {
			return nil, err
		}
		f.add(name, dir, log, log.path)
	}
	return f, nil
}

func (c stackCommand) install(r *replica, version string) error {
	copies := filepath.Join(c.bed.records, r.name+"-"+url.PathEscape(version))
	return c.bed.experiment.stack.writeFiles(c.bed.rendererFor(r, version), r.dir, copies)
}

func (c stackCommand) command(r *replica, flags []string) (*exec.Cmd, error) {
	template := cmp.Or(c.bed.setup.Command, c.bed.experiment.stack.Command)
	text, err := c.bed.rendererFor(r, r.version).render("command", template)
	if err != nil {
		return nil, err
	}
	// With exec, the server takes the shell's place and gets the lab's signals.
	return c.bed.shellFor(r, "exec "+withFlags(text, flags))
}

// isUp waits for an answer, since a server may listen before it has workers.
func (c stackCommand) isUp(ctx context.Context, r *replica) bool {
	if c.bed.experiment.stack.NotHTTP {
		return acceptsConnections(r.addr)
	}
	return probe(ctx, r.addr).status != 0
}
