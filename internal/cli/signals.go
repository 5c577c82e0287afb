package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// watchSignals cancels ctx at the first interrupt and closes abort at the
// second. A third kills the process.
func watchSignals() (ctx context.Context, abort <-chan struct{}, stop func()) {
	// With SIGPIPE caught, writing to a closed standard output is an error that
	// can be reported. Ignoring it instead would pass on to a deploy command.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)

	interrupts := make(chan os.Signal, 2)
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
	})
	return ctx, second, func() {
		close(done)
		watcher.Wait()
		cancel()
	}
}
