//go:build !windows

package commandlog

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lingerTime is how long the pipe is read after the deploy's end if something still holds it, as a tee may.
	lingerTime = 50 * time.Millisecond
	// maxBacklog is the most that a pipe holds.
	maxBacklog = 1 << 20
	pollMillis = 10
)

// spool carries the deploy's output in a pipe. A file would be emptied by each "echo text >/dev/stderr".
type spool struct {
	reader, writer *os.File
	handOver       io.Closer                 // makes the drain take over; nil if there is none
	deadline       atomic.Pointer[time.Time] // set by finish
	readLate       int                       // bytes read after the deadline
}

func openSpool() (*spool, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &spool{reader: reader, writer: writer}
	// A deploy that is a Go function needs no shell.
	if c.handOver, err = startDrain(reader); err != nil && !errors.Is(err, fs.ErrNotExist) {
		reader.Close()
		writer.Close()
		return nil, err
	}
	return c, nil
}

// startDrain starts a process that waits until handOver is closed or loadcheck dies, and then discards what comes
// through the pipe until its last writer has gone. So a server that holds the pipe neither blocks nor gets SIGPIPE.
func startDrain(pipe *os.File) (handOver io.Closer, err error) {
	cmd := exec.Command("/bin/sh", "-c", "read -r _; exec cat <&3")
	cmd.ExtraFiles = []*os.File{pipe}
	cmd.Dir = "/"
	// It needs none of the job's secrets, nor the variable by which a CI runner finds processes to kill.
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if handOver, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go cmd.Wait() //nolint:errcheck // it only reaps a process that may outlive this one
	return handOver, nil
}

// Read ends when the last writer has gone, or else when all that was written before the deadline has been read.
// It polls, because a pipe that is shared with another process is in blocking mode and has no deadlines.
func (c *spool) Read(p []byte) (int, error) {
	for c.readLate < maxBacklog {
		deadline := c.deadline.Load()
		late := deadline != nil && time.Now().After(*deadline)
		timeout := pollMillis
		if late {
			timeout = 0
		}
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(c.reader.Fd()), Events: unix.POLLIN}}, timeout)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || ready > 0:
			n, err := c.reader.Read(p)
			if late {
				c.readLate += n
			}
			return n, err
		case late:
			return 0, io.EOF
		}
	}
	return 0, io.EOF
}

// finish says that the deploy has ended.
func (c *spool) finish() {
	c.writer.Close()
	c.deadline.Store(new(time.Now().Add(lingerTime)))
}

func (c *spool) close() {
	if c.handOver != nil {
		c.handOver.Close()
	}
	c.reader.Close()
}
