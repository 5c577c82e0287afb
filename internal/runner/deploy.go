package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
)

// A deploy command that must end gets this long to clean up.
const terminateGrace = 2 * time.Second

// run carries out the deploy and returns the mark of its end.
func (d Deploy) run(ctx context.Context) history.Mark {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	end := history.Mark{Kind: history.DeployEnd, ExitCode: -1}
	output, err := newTail()
	if err != nil {
		end.Text = err.Error()
		return end
	}
	if d.Func != nil {
		err = d.Func(ctx, output.file)
	} else {
		err = d.runCommand(ctx, output.file)
	}
	var exit *exec.ExitError
	switch {
	case err == nil:
		end.ExitCode = 0
	case ctx.Err() != nil:
		end.TimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	case errors.As(err, &exit) && d.Func == nil:
		end.ExitCode = exit.ExitCode()
	default:
		fmt.Fprintln(output.file, err)
		if d.Func != nil {
			end.ExitCode = 1
		}
	}
	end.Text = output.close()
	return end
}

// runCommand ends the command's whole process group if ctx ends first.
// Otherwise it leaves the group alone: a deploy may start servers.
func (d Deploy) runCommand(ctx context.Context, output *os.File) error {
	cmd := shell(d.Command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.Dir, output, output
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		return err
	case <-ctx.Done():
		endGroup(cmd.Process.Pid, terminateGrace)
		<-exited
		return ctx.Err()
	}
}
