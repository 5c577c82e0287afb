package commandlog

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/shell"
)

const (
	readSize = 64 << 10
	// Output is read at no more than about 32 MB a second, so that a flood cannot take the load's CPU.
	readTimePerByte = 30 * time.Nanosecond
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

func copyLines(lines *splitter, from io.Reader, now func() time.Duration) {
	defer lines.flush()
	buffer := make([]byte, readSize)
	var owed time.Duration
	for {
		n, err := from.Read(buffer)
		lines.write(buffer[:n], now())
		if err != nil {
			return
		}
		owed += time.Duration(n) * readTimePerByte
		if owed >= time.Millisecond {
			time.Sleep(owed)
			owed = 0
		}
	}
}
