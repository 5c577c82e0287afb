package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/loadcheck/loadcheck/internal/atexit"
)

// watchSignals cancels ctx at the first interrupt and closes abort at the
// second. A third kills the process, and the commands that it is running.
func watchSignals() (ctx context.Context, abort <-chan struct{}, stop func()) {
	// With SIGPIPE caught, writing to a closed standard output is an error that
	// can be reported. Ignoring it instead would pass on to a deploy command.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)

	interrupts := make(chan os.Signal, 3)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(interrupts, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancel(context.Background())
	second, done := make(chan struct{}), make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer signal.Stop(interrupts)
		for _, react := range []func(){cancel, func() { close(second) }} {
			select {
			case <-interrupts:
				react()
			case <-done:
				return
			}
		}
		select {
		case third := <-interrupts:
			atexit.Exit(func() { exitBySignal(third) })
		case <-done:
		}
	})
	return ctx, second, func() {
		close(done)
		watcher.Wait()
		cancel()
	}
}

// exitBySignal ends the process by a signal, which tells a calling shell to stop too.
func exitBySignal(sig os.Signal) {
	signal.Reset(sig)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(sig) == nil {
		time.Sleep(100 * time.Millisecond) // it may go to another thread
	}
	// Windows cannot send it, and a background job or a container's first process ignores it.
	number, _ := sig.(syscall.Signal)
	os.Exit(128 + int(number))
}
