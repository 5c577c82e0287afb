package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/loadgen/history"
)

// deployChecker judges the deploy command: it must succeed, under load.
type deployChecker struct {
	noChecks
	*run
}

func newDeployChecker(r *run) *deployChecker { return &deployChecker{run: r} }

func (c *deployChecker) waitsFor(end time.Duration) wait {
	if !c.deployEnded(end - c.Criteria.StableFor) {
		return wait{reason: finding.TooShort{Lasted: end}}
	}
	return wait{}
}

func (c *deployChecker) judge(s *Summary) (j judgement) {
	if !c.hasDeploy() {
		return j
	}
	command := check{name: "deploy", implied: true, result: Inconclusive}
	switch d := c.deploy; {
	case d == nil:
		command.found = finding.DeployNeverBegan
	case d.End == nil:
		command.found = finding.DeployUnfinished
	case !d.succeeded():
		command.found = d.ending()
	case *d.End > s.Duration:
		command.found = finding.DeployOutlastedLoad{By: time.Duration(*d.End - s.Duration)}
	default:
		command.result, command.found = Pass, d.ending()
	}
	j.checks = []check{command}

	if d := c.deploy; d != nil {
		j.tell(time.Duration(d.Start), EventDeploy, finding.DeployBegan)
		if d.End != nil {
			j.tell(time.Duration(*d.End), EventDeploy, d.ending())
		}
	}
	return j
}

// ending is for a command that has ended.
func (d *Deploy) ending() finding.DeployEnded {
	ending := finding.DeployEnded{Took: time.Duration(*d.End - d.Start), ExitCode: history.Unknown, TimedOut: d.TimedOut}
	if d.ExitCode != nil {
		ending.ExitCode = *d.ExitCode
	}
	return ending
}
