package commandlog

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/shell"
)

const (
	// A followed command only watches, so it has little to clean up when the run ends.
	followGrace = 300 * time.Millisecond
	// A process that left the command's group may hold the pipe open. It is read for this long after the group's end.
	drainTime = 200 * time.Millisecond
)

// followFailure is a followed command that could not start, or failed before the run's end.
type followFailure struct {
	command  string
	err      error
	lastLine string
}

// follow runs a command until it ends or ctx does, and leaves nothing of its process group.
func follow(ctx context.Context, command, dir string, lines *splitter, now func() time.Duration) *followFailure {
	reader, writer, err := os.Pipe()
	if err != nil {
		return &followFailure{command: command, err: err}
	}
	defer reader.Close()
	process, err := shell.Start(command, dir, writer)
	writer.Close()
	if err != nil {
		return &followFailure{command: command, err: err}
	}
	process.Grace = followGrace
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		copyLines(lines, reader, now)
	}()

	err = process.Wait(ctx)
	failed := err != nil && ctx.Err() == nil
	if ctx.Err() == nil {
		// What the command put in the background may still be printing.
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
	process.EndGroup()
	select {
	case <-drained:
	case <-time.After(drainTime):
		reader.Close()
		<-drained
	}
	if !failed {
		return nil
	}
	last := strings.TrimSpace(lines.last)
	return &followFailure{command, err, last[strings.LastIndexByte(last, '\n')+1:]}
}

const (
	// tailBytes is more than a mark keeps, so that a credential across that cut is still redacted.
	tailBytes = 16 << 10
	// Output is dated this long before it is read, which keeps "stopping the server" before the failures it causes.
	readDelay = 2 * time.Millisecond
)

// tail is a Writer that keeps the last tailBytes.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	kept := append(*t, data[max(0, len(data)-tailBytes):]...)
	*t = kept[max(0, len(kept)-tailBytes):]
	return len(data), nil
}

// Capture calls deploy with a file whose lines are recorded as the deploy's, and returns the end of that output. A
// server that the deploy leaves running can go on writing to the file, even once loadcheck has gone.
func (r *Recorder) Capture(deploy func(output *os.File)) (string, error) {
	spool, err := openSpool()
	if err != nil {
		return "", err
	}
	defer spool.close()
	r.mu.Lock()
	lines, began := r.newSplitter(0), r.session.Now()
	r.mu.Unlock()
	now := func() time.Duration { return max(began, r.session.Now()-readDelay) }

	var end tail
	var reading sync.WaitGroup
	reading.Go(func() { copyLines(lines, io.TeeReader(spool, &end), now) })
	deploy(spool.writer)
	spool.finish()
	reading.Wait()
	return strings.TrimRight(string(end), "\r\n"), nil
}
