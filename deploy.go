package loadcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/loadcheck/loadcheck/internal/shell"
	"github.com/loadcheck/loadcheck/loadgen/output"
	"github.com/loadcheck/loadcheck/validate/history"
)

// runDeploy carries out the deploy and returns the mark of its end.
func runDeploy(ctx context.Context, d Deploy, lines *output.Recorder) history.Mark {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	end := history.Mark{Kind: history.DeployEnd, ExitCode: history.Unknown}
	spool, err := lines.OpenSpool()
	if err != nil {
		end.Text = "no place for the deploy's output: " + err.Error()
		return end
	}
	if d.Func != nil {
		err = d.Func(ctx, spool.File)
	} else {
		err = runCommand(ctx, d, spool.File)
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
		fmt.Fprintln(spool.File, err)
		if d.Func != nil {
			end.ExitCode = 1
		}
	}
	end.Text = spool.Close()
	return end
}

// runCommand ends the command's whole process group if ctx ends first.
// Otherwise it leaves the group alone: a deploy may start servers.
func runCommand(ctx context.Context, d Deploy, output *os.File) error {
	process, err := shell.Start(d.Command, d.Dir, output)
	if err != nil {
		return err
	}
	defer process.Release()
	return process.Wait(ctx)
}
