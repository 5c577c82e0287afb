package deploy

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type commandChecker struct {
	check.Base
	*timeline.Timeline
	after      timeline.Occurrences // requests that were due after the command's end
	afterOnNew timeline.Occurrences // those of them that got a new connection
	failingFor time.Duration        // see history.DeployNoticed
}

// NewCommandChecker returns a checker that judges the deploy command. It must succeed under load, and the
// load must then look at what it left: with every class, and on new connections.
func NewCommandChecker(t *timeline.Timeline) check.Checker { return &commandChecker{Timeline: t} }

func (c *commandChecker) AddRequest(r *timeline.Request) {
	if !c.DeployEnded(r.Due) {
		return
	}
	c.after.Add(r.Due)
	if r.Conn == history.NewConn {
		c.afterOnNew.Add(r.Due)
	}
}

// missingEvidence returns the evidence that is missing after the command's end, if any is.
func (c *commandChecker) missingEvidence() *result.Finding {
	ended := time.Duration(*c.Deploy.End)
	if c.OnlyStreams() {
		return nil
	}
	if !c.after.Since(ended) {
		return check.Findingf("no_request_after_deploy",
			"no request followed the deploy, so nothing shows what it left")
	}
	if unsent := c.ClassesUnsentSince(ended); len(unsent) > 0 {
		return check.ClassesNotSent(unsent, "the deploy")
	}
	if c.OpensConnections() && !c.afterOnNew.Since(ended) {
		return check.Findingf("no_new_connection",
			"no new connection followed the deploy, so nothing shows what a new user gets")
	}
	return nil
}

func (c *commandChecker) WaitsFor(end time.Duration) check.Wait {
	if !c.DeployEnded(end - c.Criteria.StableFor) {
		return check.Wait{Reason: tooShort(end)}
	}
	return check.Wait{Reason: c.missingEvidence()}
}

func (c *commandChecker) Judge(s *result.Summary, j *check.Judgement) {
	if !c.HasDeploy() {
		return
	}
	if c.Criteria.Awaited {
		c.judgeAwaited(j)
		return
	}
	command := check.Condition{Name: "deploy", Implied: true, Verdict: result.Inconclusive}
	switch d := c.Deploy; {
	case d == nil:
		command.Finding = check.Findingf("deploy_never_began", "the deploy command never began")
	case d.End == nil:
		command.Finding = check.Findingf("deploy_unfinished", "the deploy command did not finish")
	case !d.Succeeded():
		command.Finding = endingOf(d)
	case *d.End > s.Duration:
		command.Finding = check.Findingf("deploy_outlasted_load",
			"the load ended %v before the command did", *d.End-s.Duration).
			WithNext("Leave out --dur, so that the load follows the deploy to its end.")
	default:
		command.Finding = c.missingEvidence()
		if command.Finding == nil {
			command.Verdict, command.Finding = result.Pass, endingOf(d)
		}
	}
	j.AddCheck(command)
	if command.Verdict == result.Pass && c.after.Count > 0 {
		j.AddProved(check.Findingf("load_after_deploy", "%v followed the deploy over %v, %v on new connections",
			human.Plural(c.after.Count, "request"), s.Duration-*c.Deploy.End, c.afterOnNew.Count))
	}

	if d := c.Deploy; d != nil {
		j.AddEvent(time.Duration(d.Start), result.EventDeploy, "the deploy began")
		if d.End != nil {
			j.AddEvent(time.Duration(*d.End), result.EventDeploy, "%v", endingOf(d).Text)
		}
	}
}

// endingOf is for a command that has ended.
func endingOf(d *result.Deploy) *result.Finding {
	failed := check.Findingf("deploy_failed", "the deploy command was killed, or could not be started")
	switch {
	case d.Succeeded():
		return check.Findingf("deploy_succeeded", "the deploy command succeeded after %v", *d.End-d.Start)
	case d.TimedOut:
		failed = check.Findingf("deploy_timed_out", "the deploy command timed out after %v", *d.End-d.Start)
	case d.ExitCode != nil:
		failed.Text = fmt.Sprint("the deploy command failed with status ", *d.ExitCode)
	}
	return failed.WithNext("Read the deploy command's output.")
}

func tooShort(lasted time.Duration) *result.Finding {
	return check.Findingf("too_short", "the run lasted only %v", lasted)
}
