package verdict

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// deployChecker judges the deploy command. It must succeed under load, and the
// load must then look at what it left: with every class, and on new connections.
type deployChecker struct {
	noChecks
	*run
	after      sightings // requests that were due after the command's end
	afterOnNew sightings // those of them that got a new connection
}

func newDeployChecker(t *run) *deployChecker { return &deployChecker{run: t} }

func (c *deployChecker) request(r *request) {
	if !c.deployEnded(r.due) {
		return
	}
	c.after.add(r.due)
	if r.conn == history.NewConn {
		c.afterOnNew.add(r.due)
	}
}

// lacks returns the evidence that is missing after the command's end, if any is.
func (c *deployChecker) lacks() *result.Finding {
	ended := time.Duration(*c.deploy.End)
	if c.onlyStreams() {
		return nil
	}
	if !c.after.since(ended) {
		return findingf("no_request_after_deploy", "no request followed the deploy, so nothing shows what it left")
	}
	if unsent := c.classesUnsentSince(ended); len(unsent) > 0 {
		return classesNotSent(unsent, "the deploy")
	}
	if c.opensConnections() && !c.afterOnNew.since(ended) {
		return findingf("no_new_connection",
			"no new connection followed the deploy, so nothing shows what a new user gets")
	}
	return nil
}

func (c *deployChecker) waitsFor(end time.Duration) wait {
	if !c.deployEnded(end - c.Criteria.StableFor) {
		return wait{reason: tooShort(end)}
	}
	return wait{reason: c.lacks()}
}

func (c *deployChecker) judge(s *result.Summary, j *judgement) {
	if !c.hasDeploy() {
		return
	}
	command := check{name: "deploy", implied: true, result: result.Inconclusive}
	switch d := c.deploy; {
	case d == nil:
		command.found = findingf("deploy_never_began", "the deploy command never began")
	case d.End == nil:
		command.found = findingf("deploy_unfinished", "the deploy command did not finish")
	case !d.Succeeded():
		command.found = endingOf(d)
	case *d.End > s.Duration:
		command.found = findingf("deploy_outlasted_load", "the load ended %v before the command did", *d.End-s.Duration).
			WithNext("Leave out --dur, so that the load follows the deploy to its end.")
	default:
		command.found = c.lacks()
		if command.found == nil {
			command.result, command.found = result.Pass, endingOf(d)
		}
	}
	j.addCheck(command)
	if command.result == result.Pass && c.after.count > 0 {
		j.addProved(findingf("load_after_deploy", "%v followed the deploy over %v, %v on new connections",
			human.Plural(c.after.count, "request"), s.Duration-*c.deploy.End, c.afterOnNew.count))
	}

	if d := c.deploy; d != nil {
		j.addEvent(time.Duration(d.Start), result.EventDeploy, "the deploy began")
		if d.End != nil {
			j.addEvent(time.Duration(*d.End), result.EventDeploy, "%v", endingOf(d).Text)
		}
	}
}

// endingOf is for a command that has ended.
func endingOf(d *result.Deploy) *result.Finding {
	failed := findingf("deploy_failed", "the deploy command was killed, or could not be started")
	switch {
	case d.Succeeded():
		return findingf("deploy_succeeded", "the deploy command succeeded after %v", *d.End-d.Start)
	case d.TimedOut:
		failed = findingf("deploy_timed_out", "the deploy command timed out after %v", *d.End-d.Start)
	case d.ExitCode != nil:
		failed.Text = fmt.Sprint("the deploy command failed with status ", *d.ExitCode)
	}
	return failed.WithNext("Read the deploy command's output.")
}

func tooShort(lasted time.Duration) *result.Finding {
	return findingf("too_short", "the run lasted only %v", lasted)
}
