package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/finding"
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

func newDeployChecker(r *run) *deployChecker { return &deployChecker{run: r} }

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
func (c *deployChecker) lacks() finding.Finding {
	ended := time.Duration(*c.deploy.End)
	if c.onlyStreams() {
		return nil
	}
	if !c.after.since(ended) {
		return finding.NoRequestAfterDeploy
	}
	if unsent := c.classesUnsentSince(ended); len(unsent) > 0 {
		return finding.ClassesNotSent{Classes: unsent, After: "the deploy"}
	}
	if c.opensConnections() && !c.afterOnNew.since(ended) {
		return finding.NoNewConnAfterDeploy
	}
	return nil
}

func (c *deployChecker) waitsFor(end time.Duration) wait {
	if !c.deployEnded(end - c.Criteria.StableFor) {
		return wait{reason: finding.TooShort{Lasted: end}}
	}
	return wait{reason: c.lacks()}
}

func (c *deployChecker) judge(s *result.Summary) (j judgement) {
	if !c.hasDeploy() {
		return j
	}
	command := check{name: "deploy", implied: true, result: result.Inconclusive}
	switch d := c.deploy; {
	case d == nil:
		command.found = finding.DeployNeverBegan
	case d.End == nil:
		command.found = finding.DeployUnfinished
	case !d.Succeeded():
		command.found = endingOf(d)
	case *d.End > s.Duration:
		command.found = finding.DeployOutlastedLoad{By: time.Duration(*d.End - s.Duration)}
	default:
		command.found = c.lacks()
		if command.found == nil {
			command.result, command.found = result.Pass, endingOf(d)
		}
	}
	j.checks = []check{command}
	if command.result == result.Pass && c.after.count > 0 {
		j.proved = append(j.proved, finding.LoadAfterDeploy{
			Requests: c.after.count, OnNewConns: c.afterOnNew.count, For: time.Duration(s.Duration - *c.deploy.End),
		})
	}

	if d := c.deploy; d != nil {
		j.tell(time.Duration(d.Start), result.EventDeploy, finding.DeployBegan)
		if d.End != nil {
			j.tell(time.Duration(*d.End), result.EventDeploy, endingOf(d))
		}
	}
	return j
}

// endingOf is for a command that has ended.
func endingOf(d *result.Deploy) finding.DeployEnded {
	ending := finding.DeployEnded{Took: time.Duration(*d.End - d.Start), ExitCode: history.Unknown, TimedOut: d.TimedOut}
	if d.ExitCode != nil {
		ending.ExitCode = *d.ExitCode
	}
	return ending
}
