package deploy

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// leastBaseline is how long the load must have run before a deploy's first sign, or it may have missed the beginning.
const leastBaseline = 500 * time.Millisecond

func (c *commandChecker) AddMark(m *history.Mark) {
	if noticed, ok := m.Event.(*history.DeployNoticed); ok {
		c.failingFor = time.Duration(noticed.FailingFor)
	}
}

// judgeAwaited judges a deploy that has no command. It must have come, under load from its beginning.
func (c *commandChecker) judgeAwaited(j *check.Judgement) {
	noticed := check.Condition{Name: "deploy", Implied: true, Verdict: result.Inconclusive}
	switch d := c.Deploy; {
	case d == nil || d.Noticed == nil:
		noticed.Finding = c.noDeploy()
		j.AddCheck(noticed)
		return
	case time.Duration(d.Start) < leastBaseline:
		noticed.Finding = check.Findingf("deploy_under_way",
			"the deploy was under way when the load began, so its beginning went unseen").
			WithNext("Have the load running before the deploy starts.")
	case c.failingFor > 0:
		noticed.Finding = check.Findingf("failing_before_sign",
			"requests had failed for %v when %v: the deploy either caused that outage or ended it",
			c.failingFor.Round(time.Second), d.Noticed.Sign.Change()).
			WithNext("Look up when the deploy began. --kube and --deploy know that.")
	default:
		if noticed.Finding = c.missingEvidence(); noticed.Finding == nil {
			noticed.Verdict = result.Pass
			noticed.Finding = check.Findingf("deploy_noticed", "%v", d.Noticed.Sign.Change())
		}
	}
	j.AddCheck(noticed)
	j.AddEvent(time.Duration(c.Deploy.Start), result.EventDeploy,
		"the deploy began about here: it was noticed when %v", c.Deploy.Noticed.Sign.Change())
}

func (c *commandChecker) noDeploy() *result.Finding {
	if versions := c.Versions.List; len(versions) == 1 {
		return check.Findingf("no_deploy", "no deploy was noticed: %v answered throughout", versions[0].Name).
			WithNext("Start the load before the deploy, or raise --wait-deploy.")
	}
	none := check.Findingf("no_deploy", "no deploy was noticed")
	if c.Versions.Seen.Count+c.Instances.Seen.Count == 0 && (c.Load.Users == nil || !c.Load.Users.Assets) {
		return none.WithNext("Say what a deploy changes, as with --version-url, --instance-header or --assets.")
	}
	return none.WithNext("Start the load before the deploy, or raise --wait-deploy.")
}
