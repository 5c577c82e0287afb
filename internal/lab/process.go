package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// process is a child in a process group of its own, so that Ctrl-C reaches
// only the lab, and so that its workers can be ended with it.
type process struct {
	name   string
	output string // the path of its standard output and error
	cmd    *exec.Cmd
	done   chan struct{}
}

func startProcess(name string, cmd *exec.Cmd, output string) (*process, error) {
	file, err := os.Create(output)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = file, file, childAttributes()
	p := &process{name: name, output: output, cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.done)
		// Linux signals a child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // ProcessState has it
			killGroup(cmd.Process)
		}
	}()
	if err := <-started; err != nil {
		<-p.done
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return p, nil
}

// signal does nothing to a process that has ended.
func (p *process) signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// endWithin waits for the process, and kills it at the limit or when ctx ends.
func (p *process) endWithin(ctx context.Context, limit time.Duration) (killed bool) {
	select {
	case <-p.done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
	killed = p.cmd.Process.Kill() == nil
	<-p.done
	return killed
}

func (p *process) stillRunning() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s ended (%s): %s", p.name, p.cmd.ProcessState, p.lastWords())
	default:
		return nil
	}
}

func (p *process) lastWords() string {
	text, _ := os.ReadFile(p.output) // it only adds to another error
	return tail(text)
}

// tail returns the last few lines of a program's output.
func tail(output []byte) string {
	lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	lines = lines[max(0, len(lines)-3):]
	for i, line := range lines {
		lines[i] = []byte(safetext.Clip(string(line), 300))
	}
	return string(bytes.Join(lines, []byte("\n")))
}
