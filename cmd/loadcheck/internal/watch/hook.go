package watch

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/internal/shell"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

const (
	hookTimeout = 10 * time.Minute // enough for a rollback
	// When the watch ends, the commands that are left get this long.
	hookGrace = 10 * time.Second
	maxQueued = 32
)

// hook runs the command of --on-verdict beside the load, for one verdict after another.
type hook struct {
	command string
	output  *os.File
	failed  func(error)

	queue  chan []string // of environments
	done   chan struct{}
	cancel context.CancelFunc
}

func newHook(command string, output io.Writer, failed func(error)) *hook {
	h := &hook{command: command, output: os.Stderr, failed: failed}
	if file, ok := output.(*os.File); ok {
		h.output = file
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.queue, h.done, h.cancel = make(chan []string, maxQueued), make(chan struct{}), cancel
	go func() {
		defer close(h.done)
		for env := range h.queue {
			if err := h.runOne(ctx, env); err != nil {
				h.failed(err)
			}
		}
	}()
	return h
}

// run queues the command. The service's words reach it only through its environment.
func (h *hook) run(d deploy, dir string) {
	if h.command == "" {
		return
	}
	select {
	case h.queue <- []string{
		"LOADCHECK_VERDICT=" + string(d.Verdict),
		"LOADCHECK_HEADLINE=" + safetext.Line(d.Headline),
		"LOADCHECK_DIR=" + dir,
	}:
	default:
		h.failed(errors.New("it was skipped, since too many earlier ones are waiting"))
	}
}

func (h *hook) runOne(ctx context.Context, env []string) error {
	if ctx.Err() != nil {
		return errors.New("the watch ended before its turn")
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	process, err := shell.Start(h.command, "", h.output, env...)
	if err != nil {
		return err
	}
	defer process.Release()
	if err = process.Wait(ctx); ctx.Err() != nil {
		return errors.New("it took too long, and was ended")
	}
	return err
}

func (h *hook) close(abort <-chan struct{}) {
	close(h.queue)
	select {
	case <-h.done:
	case <-abort:
	case <-time.After(hookGrace):
	}
	h.cancel()
	<-h.done
}
