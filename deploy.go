package loadcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/shell"
	"github.com/loadcheck/loadcheck/internal/stack"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/commandlog"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// settleCheckEvery is how often the checkers are asked whether the service has settled.
const settleCheckEvery = 100 * time.Millisecond

// MaxSettleTimeouts is how many times Deploy.SettleTimeout a run may go on after its deploy, while it keeps meeting new
// instances.
const MaxSettleTimeouts = 3

// baselineCheckEvery is how often they are asked whether the baseline is long enough.
const baselineCheckEvery = time.Second

// deployer is the source that runs the deploy under load.
type deployer struct {
	plan     Plan
	analyzer *verdict.Analyzer
	lines    *commandlog.Recorder
	// failedFast ends the waits before and after the deploy, but never the deploy.
	failedFast context.Context
}

// control runs the deploy at its time. In a run without a duration, it then ends the load once the service has settled.
func (d *deployer) control(ctx context.Context, session *loadgen.Session) {
	waiting, stopWaiting := context.WithCancel(d.failedFast)
	defer stopWaiting()
	defer context.AfterFunc(ctx, stopWaiting)()
	deploy := d.plan.Deploy
	if !session.SleepUntil(waiting, deploy.At) || ctx.Err() != nil {
		return
	}
	for isFirst := true; shouldWait(d.analyzer, session.Now(), deploy.MaxBaseline); isFirst = false {
		if isFirst {
			const why = "the deploy waits for a longer baseline, until %v at most; --deploy-at sets its time"
			session.Mark(history.Mark{Kind: history.Note, Text: human.Sprintf(why, deploy.MaxBaseline)})
		}
		if !session.SleepUntil(waiting, session.Now()+baselineCheckEvery) || ctx.Err() != nil {
			return
		}
	}
	session.Mark(history.Mark{Kind: history.DeployStart, Text: string(stack.In(deploy.Command))})
	session.Mark(runDeploy(ctx, deploy, d.lines))

	ended := session.Now()
	for d.plan.FollowsDeploy() && session.SleepUntil(waiting, session.Now()+settleCheckEvery) {
		if shouldStop(d.analyzer, deploy, ended, session.Now(), session.Mark) {
			session.Stop()
			return
		}
	}
}

// shouldWait reports whether to put the deploy off, for a longer baseline.
func shouldWait(analyzer *verdict.Analyzer, now, maxBaseline time.Duration) bool {
	return now < maxBaseline && analyzer.NeedsBaseline(now)
}

// shouldStop reports whether the load should end now. It only picks the moment: the checkers say what they wait for,
// and the verdict judges the history. If time is up while the service is still in trouble, it marks that the run gave
// up. If only evidence is lacking by then, the verdict will say which.
func shouldStop(analyzer *verdict.Analyzer, d Deploy, ended, now time.Duration, mark func(history.Mark)) bool {
	settled, trouble := analyzer.Settled(now)
	// A cluster's rollout that outlasts its command gets as long again.
	ended = max(ended, min(analyzer.RollingUntil(now), ended+d.Timeout))
	timeUp := isTimeUp(analyzer, d, ended, now, trouble)
	if timeUp && trouble != "" {
		mark(history.Mark{At: now, Kind: history.GaveUp, Text: trouble})
	}
	return settled || timeUp
}

// isTimeUp reports whether a deploy that ended at a time has had all the time that it gets to settle. If it has done no
// harm and only evidence is lacking, that counts from the last change: a light load is slow to meet a large fleet.
func isTimeUp(analyzer *verdict.Analyzer, d Deploy, ended, now time.Duration, trouble string) bool {
	if now < ended+d.SettleTimeout {
		return false
	}
	return trouble != "" || analyzer.Broken() || now >= analyzer.ChangeEnd(now)+d.SettleTimeout ||
		now >= ended+MaxSettleTimeouts*d.SettleTimeout
}

// runDeploy carries out the deploy and returns the mark of its end.
func runDeploy(ctx context.Context, d Deploy, lines *commandlog.Recorder) history.Mark {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	end := history.Mark{Kind: history.DeployEnd, ExitCode: history.Unknown}
	tail, err := lines.Capture(func(output *os.File) {
		var err error
		if d.Func != nil {
			err = runFunc(ctx, d, output)
		} else {
			err = runCommand(ctx, d, output)
		}
		switch exit, exited := errors.AsType[*exec.ExitError](err); {
		case err == nil:
			end.ExitCode = 0
		case ctx.Err() != nil:
			end.TimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
		case exited && d.Func == nil:
			end.ExitCode = exit.ExitCode()
		default:
			fmt.Fprintln(output, err)
			if d.Func != nil {
				end.ExitCode = 1
			}
		}
	})
	end.Text = tail
	if err != nil {
		end.Text = "no place for the deploy's output: " + err.Error()
	}
	return end
}

// runFunc gives the function a goroutine of its own, which it may end, as a test's Fatal does.
func runFunc(ctx context.Context, d Deploy, output *os.File) error {
	err := errors.New("the deploy's function ended its goroutine without returning")
	var call sync.WaitGroup
	call.Go(func() { err = d.Func(ctx, output) })
	call.Wait()
	return err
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
