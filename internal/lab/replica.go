package lab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

// killAfter is how long a backend has between SIGTERM and SIGKILL.
const killAfter = 15 * time.Second

// replica is an address at which one backend after another runs.
type replica struct {
	name, addr  string
	binary, dir string
	flags       []string
	log         workLog

	boots   atomic.Int64
	version string
	termed  time.Time // zero until the backend is told to stop
	// While unsupervise is set, only the supervisor touches the process.
	unsupervise func()
	process     *process // nil when stopped
}

// instance is the id of the latest boot: "a.2".
func (r *replica) instance() string { return fmt.Sprint(r.name, ".", r.boots.Load()) }

// start returns once the backend answers, ready or not.
func (r *replica) start(ctx context.Context, version string, flags []string, restart bool) error {
	if r.running() {
		return fmt.Errorf("%s is running already: stop it first", r.name)
	}
	r.version, r.termed = version, time.Time{}
	if err := r.boot(flags); err != nil {
		return err
	}
	err := await(ctx, r.name+" to listen", 20*time.Millisecond, func() (bool, error) {
		_, header := probe(ctx, r.addr)
		return header.Get("X-App-Version") == version, r.process.stillRunning()
	})
	if err == nil && restart {
		r.supervise(flags)
	}
	return err
}

func (r *replica) running() bool { return r.unsupervise != nil || r.process != nil }

func (r *replica) boot(flags []string) error {
	r.boots.Add(1)
	// Ours come last, so that no experiment can move a backend off its address.
	cmd := exec.Command(r.binary, slices.Concat([]string{"serve"}, r.flags, flags, []string{
		"--listen", r.addr, "--log", string(r.log), "--app-version", r.version, "--instance", r.instance(),
	})...)
	cmd.Dir = r.dir
	process, err := startProcess("backend "+r.name, cmd, filepath.Join(r.dir, r.name+".out"))
	if err == nil {
		r.process = process
	}
	return err
}

// supervise boots the backend again as soon as it ends.
func (r *replica) supervise(flags []string) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-quit:
				return
			case <-r.process.done:
				if r.boot(flags) != nil {
					return // the load finds the replica down
				}
			}
		}
	}()
	r.unsupervise = func() { close(quit); <-done }
}

func (r *replica) endSupervision() {
	if r.unsupervise != nil {
		r.unsupervise()
		r.unsupervise = nil
	}
}

func (r *replica) intact() error {
	if r.unsupervise != nil || r.process == nil || !r.termed.IsZero() {
		return nil
	}
	return r.process.stillRunning()
}

func (r *replica) close() {
	if r.endSupervision(); r.process != nil {
		r.process.endWithin(context.Background(), 0)
	}
}
