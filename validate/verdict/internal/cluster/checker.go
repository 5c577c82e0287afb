// Package cluster judges a rollout by what Kubernetes showed of it, and finds in that the cause of failed requests.
package cluster

import (
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// maxSteps is how many steps of pods are kept to explain failures by.
const maxSteps = 20_000

// catchUpTime is how long a watch that has resumed gets to bring what it missed.
const catchUpTime = time.Second

type checker struct {
	check.Base
	*timeline.Timeline

	first, latest *history.Rollout // nil until one has begun
	began, since  time.Duration    // when the first began, and when the latest took its state
	steps         []step

	crashes    timeline.Occurrences // of the rollout's pods
	lastCrash  step
	servedLast *step // the latest crash of one that had been ready

	isBlind bool // a watch is down
	resumed timeline.Occurrences
	gap     *history.ClusterGap // the longest
	gaveUp  bool
}

// step is a pod's, with its time.
type step struct {
	*history.PodChange
	at time.Duration
}

// NewChecker returns a checker that fails a rollout that stalls, is rolled back or brings pods that crash.
func NewChecker(t *timeline.Timeline) check.Checker { return &checker{Timeline: t} }

func (c *checker) AddMark(m *history.Mark) {
	c.gaveUp = c.gaveUp || m.Kind == history.GaveUp
	switch event := m.Event.(type) {
	case *history.Rollout:
		if c.first == nil {
			c.first, c.began = event, m.At
		}
		c.latest, c.since = event, m.At
	case *history.PodChange:
		c.addStep(step{event, m.At})
	case *history.ClusterWatches:
		if c.isBlind = event.Down > 0; !c.isBlind {
			c.resumed.Add(m.At)
		}
	case *history.ClusterGap:
		if c.gap == nil || event.For > c.gap.For {
			c.gap = event
		}
	}
}

func (c *checker) addStep(s step) {
	if len(c.steps) < maxSteps {
		c.steps = append(c.steps, s)
	}
	if s.Step == history.PodCrashed && s.New && c.first != nil {
		c.crashes.Add(s.at)
		c.lastCrash = s
		if s.WasReady {
			c.servedLast = &s
		}
	}
}

func (c *checker) isComplete() bool {
	return c.latest != nil && c.latest.State == history.RolloutComplete
}

func (c *checker) WaitsFor(end time.Duration) check.Wait {
	quietFrom := end - c.Criteria.StableFor
	switch {
	case c.isBlind || c.resumed.Since(end-catchUpTime): // what it last showed may be over, so that is no trouble
		return check.Wait{Reason: check.Findingf("cluster_unwatched", "the watch of the cluster was down")}
	case c.latest == nil || c.latest.State == history.RolloutStalled:
		return check.Wait{}
	case !c.isComplete():
		return check.Wait{Reason: c.unfinished(), Trouble: true}
	case c.since >= quietFrom || c.crashes.Since(quietFrom) && c.servedLast == nil:
		return check.Wait{Reason: check.Findingf("rollout_just_ended", "the rollout had only just ended")}
	}
	return check.Wait{}
}

func (c *checker) unfinished() *result.Finding {
	look := "Run kubectl rollout undo " + c.Criteria.Kube + ", and read the pod's events with kubectl describe."
	if c.latest.Detail == "" {
		return check.Findingf("rollout_unfinished", "the rollout of %v had not ended", c.latest.To.Images).WithNext(look)
	}
	return check.Findingf("rollout_stalled", "the rollout of %v stalled: %v", c.latest.To.Images, c.latest.Detail).
		WithNext(look)
}

func (c *checker) Judge(s *result.Summary, j *check.Judgement) {
	s.Rollout = &result.Rollout{Workload: c.Criteria.Kube, Restarts: c.crashes.Count, Causes: c.causes()}
	if c.gap != nil {
		j.AddMissingEvidence(check.Findingf("cluster_gap", "the watch of the cluster had a gap of %v: %v",
			time.Duration(c.gap.For), c.gap.Problem).WithNext("Check the way to the API server, and run it again."))
	}
	if c.latest == nil {
		j.AddUnchecked("change_unchecked", "that the deploy took effect: "+c.Criteria.Kube+" had no rollout", "")
		return
	}
	s.Rollout.From, s.Rollout.To, s.Rollout.Start = c.first.From.Images, c.latest.To.Images, new(result.Millis(c.began))
	if c.isComplete() {
		s.Rollout.End = new(result.Millis(c.since))
	}
	rollout := check.Condition{Name: "rollout of " + c.Criteria.Kube, Implied: true, Verdict: result.Fail}
	hasStalled := !c.isComplete() && (c.gaveUp || c.latest.State == history.RolloutStalled)
	switch {
	case c.servedLast != nil:
		rollout.Finding = c.crashed(*c.servedLast, j)
	case c.crashes.Count > 0 && (hasStalled || c.latest.State == history.RolloutStuck):
		rollout.Finding = c.crashed(c.lastCrash, j)
	case c.latest.To == c.first.From:
		rollout.Finding = check.Findingf("rolled_back", "rolled back: the rollout of %v was undone", c.first.To.Images).
			WithNext("Look in the deploy's output for why it was rolled back.")
	case hasStalled:
		rollout.Finding = c.unfinished()
	case !c.isComplete():
		rollout.Verdict = result.Inconclusive
		rollout.Finding = c.unfinished().WithNext("Leave out --dur or raise it, so that the load follows the rollout.")
	default:
		rollout.Verdict = result.Pass
		rollout.Finding = check.Findingf("rollout_complete", "every pod of %v runs %v, after a rollout of %v",
			c.Criteria.Kube, c.latest.To.Images, c.since-c.began)
		j.AddProved(rollout.Finding)
		if c.crashes.Count > 0 {
			j.AddWarning(check.Findingf("crashed_at_start", "new pods crashed %v before they became ready (%v)",
				human.Plural(c.crashes.Count, "time"), c.lastCrash.Ending()))
		}
	}
	if rollout.Verdict == result.Fail {
		rollout.Headline = rollout.Finding
	}
	j.AddCheck(rollout)
}

// crashed tells of the new pods' crashes, by one of them.
func (c *checker) crashed(s step, j *check.Judgement) *result.Finding {
	found := crashCause(s)
	if c.crashes.Count > 1 {
		found.Text += human.Sprintf("; the new pods crashed %v times", c.crashes.Count)
	}
	j.AddHarm(c.crashes.First, c.crashes.Last, result.EventCluster, found.Text)
	return found
}
