package lab

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/loadcheck/loadcheck/internal/atexit"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
)

// process is a child in a process group of its own, so that Ctrl-C reaches
// only the lab, and so that its workers can be ended with it.
type process struct {
	name   string
	output string // the path of the file that its standard output and error are added to
	cmd    *exec.Cmd
	done   chan struct{}
}

// confine makes dir a command's working folder and home, so that whatever it
// saves goes there.
func confine(cmd *exec.Cmd, dir string) {
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir, "STEPPATH="+dir)
}

func startProcess(name string, cmd *exec.Cmd, output string) (*process, error) {
	file, err := os.OpenFile(output, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout = file
	cmd.Stderr = file
	cmd.SysProcAttr = childAttributes()
	p := &process{name: name, output: output, cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		<-p.done
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return p, nil
}

func (p *process) run(started chan<- error) {
	defer close(p.done)
	// Linux signals a child when the thread that started it ends, so this
	// thread must last as long as the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := p.cmd.Start(); err != nil {
		started <- err
		return
	}
	// A master may miss a signal, or wait for a worker that did, so the whole group is killed.
	workers, err := deferScript(p.name, fmt.Sprintf("kill -KILL -%d", p.cmd.Process.Pid))
	if err != nil {
		_ = p.cmd.Process.Kill()
	}
	started <- err
	_ = p.cmd.Wait()  // ProcessState has the result
	_ = workers.run() // it fails if none is left
}

// runToEnd runs a command that should end by itself, and returns its output.
func runToEnd(ctx context.Context, name string, cmd *exec.Cmd, limit time.Duration) (string, error) {
	file, err := os.CreateTemp("", "loadcheck-lab-")
	if err != nil {
		return "", err
	}
	file.Close()
	defer atexit.Register(func() { os.Remove(file.Name()) })()
	defer os.Remove(file.Name())
	p, err := startProcess(name, cmd, file.Name())
	if err != nil {
		return "", err
	}
	if killed := p.endWithin(ctx, limit); killed && ctx.Err() != nil {
		return "", ctx.Err()
	} else if killed {
		return "", fmt.Errorf("%s did not end within %s: %s", name, limit, p.lastOutput())
	}
	if !cmd.ProcessState.Success() {
		return "", p.checkAlive()
	}
	out, err := os.ReadFile(file.Name())
	return string(out), err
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

// close ends the process. It asks first, so that a master can end its workers.
func (p *process) close() {
	p.signal(syscall.SIGTERM)
	p.endWithin(context.Background(), time.Second)
}

// checkAlive returns an error that says how the process ended, if it has.
func (p *process) checkAlive() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s ended (%s): %s", p.name, p.cmd.ProcessState, p.lastOutput())
	default:
		return nil
	}
}

func (p *process) lastOutput() string {
	text, _ := os.ReadFile(p.output) // it only adds to another error
	return lastLines(string(text))
}

// lastLines returns the end of a program's output.
func lastLines(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	lines = lines[max(0, len(lines)-3):]
	for i, line := range lines {
		lines[i] = safetext.Clip(line, 300)
	}
	return strings.Join(lines, "\n")
}

// cleanup is a shell script that runs when the lab asks, or else when the lab
// dies. It is for what the kernel does not end with the lab: workers and containers.
type cleanup struct {
	what   string
	cmd    *exec.Cmd
	hold   io.Closer // the script begins when this pipe closes
	output bytes.Buffer
}

// deferScript starts a shell that waits, and then runs the script.
func deferScript(what, script string) (*cleanup, error) {
	c := &cleanup{what: what}
	// If the lab has died, nobody reads the output, and writing it would end the
	// script. So the output is held until the script is done.
	c.cmd = exec.Command("/bin/sh", "-c", `read -r _; out=$(eval "$0" 2>&1) || { echo "$out"; exit 1; }`, script)
	c.cmd.Dir = "/"
	c.cmd.Stdout = &c.output
	c.cmd.SysProcAttr = detachedAttributes()
	var err error
	if c.hold, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	return c, nil
}

// run runs the script, and waits for it. It does nothing if c is nil.
func (c *cleanup) run() error {
	if c == nil {
		return nil
	}
	c.hold.Close()
	if err := c.cmd.Wait(); err != nil {
		return fmt.Errorf("could not remove %s: %s", c.what, lastLines(c.output.String()))
	}
	return nil
}
