package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/loadcheck/loadcheck/internal/atexit"
	"github.com/loadcheck/loadcheck/internal/port"
)

// firstVersion is what runs before the deploy.
const firstVersion = "v1"

// probeInterval shares no factor with the load's usual 50 ms. Otherwise probes
// and load could take turns in a round robin, and the probes miss a replica.
const probeInterval = 37 * time.Millisecond

// driver is a way to run an experiment's replicas.
type driver interface {
	// begin starts the first version of these replicas.
	begin(ctx context.Context, replicas []string) error
	// perform carries out a step that is about replicas, and notes what it did.
	perform(ctx context.Context, s step, note func(string)) error
	// logs returns the logs in which the replicas record their work.
	logs() []*serverLog
	// checkAlive reports a replica that ended when no step had asked it to.
	checkAlive() error
	// close ends and removes whatever the driver started.
	close() error
}

// testbed is one run's replicas and proxy, on ports of their own.
type testbed struct {
	experiment *Experiment
	setup      setup
	tools      programSet

	dir      string // temporary; the processes' working folder and home
	records  string // the folder for logs, and for copies of configs
	addr     string // where the load goes
	renderer renderer

	driver       driver
	proxy        *proxy // nil if the load goes straight to the stack
	releasePorts []func()
	removeDir    func() error
}

// openTestbed returns once the first version answers. Logs and configs go to the
// folder records, if one is given.
func (l *Lab) openTestbed(ctx context.Context, e *Experiment, s setup, records string) (*testbed, error) {
	dir, removeDir, err := tempDir()
	if err != nil {
		return nil, err
	}
	if records == "" {
		records = filepath.Join(dir, "records")
	}
	b := &testbed{experiment: e, setup: s, tools: l.tools[e], dir: dir, removeDir: removeDir, records: records}
	b.renderer = renderer{
		parts:   s.Config,
		program: b.tools.shellCommand,
		image:   func(name string) (string, error) { return l.images.build(ctx, b.tools, name) },
	}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *testbed) start(ctx context.Context) (err error) {
	if err := errors.Join(os.MkdirAll(b.records, 0o777), b.assignAddresses()); err != nil {
		return err
	}
	switch b.experiment.stack.Driver {
	case backendDriver:
		b.driver, err = newBackends(b)
	case commandDriver:
		b.driver, err = newCommands(b)
	case composeDriver:
		b.driver, err = newComposeProject(b)
	}
	if err != nil {
		return err
	}
	if err := b.driver.begin(ctx, b.setup.Replicas); err != nil {
		return err
	}
	if name := b.experiment.Proxy; name != "" {
		b.proxy = &proxy{kind: b.experiment.proxy, program: b.tools[name], renderer: b.renderer, records: b.records}
		if err := b.proxy.start(ctx, b.setup.Replicas); err != nil {
			return err
		}
	}
	return b.awaitVersion(ctx, firstVersion)
}

func (b *testbed) assignAddresses() error {
	names := b.experiment.replicaNames(b.setup)
	addrs := make([]string, 2+len(names))
	for i := range addrs {
		addr, release, err := port.Reserve()
		if err != nil {
			return fmt.Errorf("reserving a port: %w", err)
		}
		addrs[i] = addr
		b.releasePorts = append(b.releasePorts, release)
	}
	b.addr = addrs[0]
	data := templateData{Addr: b.addr, Admin: addrs[1], Dir: b.dir, Replica: map[string]string{}}
	for i, name := range names {
		data.Replica[name] = addrs[2+i]
	}
	if b.experiment.Proxy == "" {
		data.Replica[b.setup.Replicas[0]] = b.addr
	}
	b.renderer.data = data
	return nil
}

// awaitVersion waits until a version answers at the address that the load uses.
func (b *testbed) awaitVersion(ctx context.Context, version string) error {
	var last answer
	err := await(ctx, version+" to answer", probeInterval, func() (bool, error) {
		last = probe(ctx, b.addr)
		return last.status == http.StatusOK && last.shows(version), b.checkProxyAlive()
	})
	if err != nil && last.status != 0 {
		return fmt.Errorf("%w; /health last gave %d: %s", err, last.status, lastLines(string(last.body)))
	}
	return err
}

// environment returns the variables that the stack sets for its commands.
func (b *testbed) environment(r renderer) ([]string, error) {
	var env []string
	for name, template := range b.experiment.stack.Env {
		value, err := r.render("env."+name, template)
		if err != nil {
			return nil, err
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

func (b *testbed) checkProxyAlive() error {
	if b.proxy == nil {
		return nil
	}
	return b.proxy.process.checkAlive()
}

// checkAlive reports a process that ended when no step had asked it to.
func (b *testbed) checkAlive() error {
	return errors.Join(b.checkProxyAlive(), b.driver.checkAlive())
}

func (b *testbed) close() (err error) {
	if b.driver != nil {
		err = b.driver.close()
	}
	if b.proxy != nil && b.proxy.process != nil {
		b.proxy.process.close()
	}
	for _, release := range b.releasePorts {
		release()
	}
	return errors.Join(err, b.removeDir())
}

// tempDir makes a temporary folder. Its path is absolute, so that it holds for
// processes that work elsewhere.
func tempDir() (dir string, remove func() error, err error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", nil, err
	}
	if dir, err = os.MkdirTemp(parent, "loadcheck-lab-"); err != nil {
		return "", nil, err
	}
	unregister := atexit.Register(func() { os.RemoveAll(dir) })
	return dir, func() error {
		defer unregister()
		return os.RemoveAll(dir)
	}, nil
}
