package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// killAfter is how long a replica has between SIGTERM and SIGKILL.
const killAfter = 15 * time.Second

// replica is an address at which one process after another runs.
type replica struct {
	name, addr string
	dir        string
	output     string // the path of the file for its processes' output
	log        *serverLog
	server     server

	version   string    // that it was last started with
	installed string    // the version whose files are in its folder
	termAt    time.Time // when it got SIGTERM; zero until then
	// logAtBoot is how many entries the log had when the latest process began.
	logAtBoot atomic.Int64

	// While endRestarts is set, only the goroutine that restarts the process
	// touches the two fields after it.
	endRestarts func()
	process     *process // nil when stopped
	boots       int
}

// start returns once the replica can be reached, ready or not.
func (r *replica) start(ctx context.Context, version string, flags []string, restart bool) error {
	if r.running() {
		return fmt.Errorf("%s is running already: stop it first", r.name)
	}
	r.version = version
	r.installed = version
	r.termAt = time.Time{}
	if err := r.server.install(r, version); err != nil {
		return err
	}
	if err := r.boot(flags); err != nil {
		return err
	}
	err := await(ctx, r.name+" to listen", 20*time.Millisecond, func() (bool, error) {
		return r.server.isUp(ctx, r), r.process.checkAlive()
	})
	if err == nil && restart {
		r.restartWhenItEnds(flags)
	}
	return err
}

func (r *replica) running() bool { return r.endRestarts != nil || r.process != nil }

func (r *replica) boot(flags []string) error {
	entries, err := r.log.read()
	if err != nil {
		return err
	}
	r.logAtBoot.Store(int64(len(entries)))
	r.boots++
	cmd, err := r.server.command(r, flags)
	if err != nil {
		return err
	}
	process, err := startProcess("backend "+r.name, cmd, r.output)
	if err == nil {
		r.process = process
	}
	return err
}

func (r *replica) restartWhenItEnds(flags []string) {
	quit := make(chan struct{})
	done := make(chan struct{})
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
	r.endRestarts = func() {
		close(quit)
		<-done
	}
}

func (r *replica) stopRestarting() {
	if r.endRestarts != nil {
		r.endRestarts()
		r.endRestarts = nil
	}
}

func (r *replica) awaitReady(ctx context.Context, every time.Duration, passes int, note func(string)) error {
	inARow := 0
	err := await(ctx, r.name+" to be ready", every, func() (bool, error) {
		inARow++
		if probe(ctx, r.addr).status != http.StatusOK {
			inARow = 0
		}
		return inARow == passes, r.checkAlive()
	})
	return noteIfDone(err, note, r.name+" passed "+human.Plural(passes, "health probe"))
}

// activity is what the load has asked of one replica.
type activity struct {
	inFlight int
	last     time.Time // zero if it has seen no request
}

func (r *replica) activity() (activity, error) {
	entries, err := r.log.read()
	var a activity
	for i, entry := range entries {
		if entry.replica != r.name {
			continue
		}
		a.last = entry.time
		if int64(i) < r.logAtBoot.Load() {
			continue // an earlier process's work ended with it
		}
		switch entry.event {
		case began:
			a.inFlight++
		case answered, abandoned:
			a.inFlight--
		}
	}
	return a, err
}

func (r *replica) drain(ctx context.Context, quiet time.Duration) error {
	return await(ctx, r.name+" to run out of work", 200*time.Millisecond, func() (bool, error) {
		a, err := r.activity()
		return a.inFlight <= 0 && time.Since(a.last) >= quiet, err
	})
}

func (r *replica) term(note func(string)) error {
	a, err := r.activity()
	if err := errors.Join(err, r.checkAlive()); err != nil {
		return err
	}
	if !r.running() || !r.termAt.IsZero() {
		return fmt.Errorf("%s is not running, or is stopping already", r.name)
	}
	if a.last.IsZero() {
		return fmt.Errorf("none of the load has reached %s, so stopping it would show nothing", r.name)
	}
	r.stopRestarting()
	r.termAt = time.Now()
	r.process.signal(syscall.SIGTERM)
	note(fmt.Sprintf("%s on %s got SIGTERM with %s in flight", r.version, r.name, human.Plural(a.inFlight, "request")))
	return nil
}

func (r *replica) stop(ctx context.Context, note func(string)) error {
	if r.termAt.IsZero() || !r.running() {
		if err := r.term(note); err != nil {
			return err
		}
	}
	how := "has ended"
	if r.process.endWithin(ctx, killAfter-time.Since(r.termAt)) {
		how = "was killed"
	}
	r.process = nil
	return noteIfDone(ctx.Err(), note, fmt.Sprintf("%s on %s %s", r.version, r.name, how))
}

// checkAlive reports a process that ended when no step had asked it to.
func (r *replica) checkAlive() error {
	if r.endRestarts != nil || r.process == nil || !r.termAt.IsZero() {
		return nil
	}
	return r.process.checkAlive()
}

func (r *replica) close() {
	r.stopRestarting()
	if r.process != nil {
		r.process.close()
	}
}
