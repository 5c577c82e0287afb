package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// The cluster may tell of a step this much later than requests felt it. A container's end waits for the kubelet.
	stepDelay = 300 * time.Millisecond
	endDelay  = 2500 * time.Millisecond
	// routingLag is how long a proxy or a balancer may go on as before, once the endpoints have changed.
	routingLag = 15 * time.Second
	// exitKilled is the exit code after SIGKILL.
	exitKilled = 137
	// Only the first failures are looked into.
	maxExplained = 2000
)

// cause is what some failures have in common.
type cause struct {
	kind     result.Kind
	step     step          // of the first pod that it befell
	failures int           // that it explains
	longest  time.Duration // from such a step until one of its failures was due
	answered bool          // the app answered some of them itself
}

// causes returns the likely causes of the added failures, the one that explains the most first.
func (c *checker) causes() []result.Finding {
	var found []*cause
	added := c.Failures().Added
	for _, f := range added[:min(len(added), maxExplained)] {
		for _, one := range c.explain(f) {
			i := slices.IndexFunc(found, func(other *cause) bool { return other.kind == one.kind })
			if i < 0 {
				i, found = len(found), append(found, &one)
			}
			found[i].failures++
			found[i].longest = max(found[i].longest, f.Due-one.step.at)
			found[i].answered = found[i].answered || f.Kind == "503" || f.Kind == "500"
		}
	}
	if len(found) > 1 { // a pod that waits before it stops is the least likely of them
		found = slices.DeleteFunc(found, func(one *cause) bool {
			return one.kind == kindStopped && one.step.Container.PreStopSeconds != 0
		})
	}
	slices.SortStableFunc(found, func(a, b *cause) int { return cmp.Compare(b.failures, a.failures) })
	findings := []result.Finding{}
	for _, one := range found {
		findings = append(findings, c.describe(*one).At(result.LevelFail))
	}
	return findings
}

// explain returns the cause of one failure. A rolling update routes to a new pod and stops an old one at the same
// instant, so where the pods' settings do not rule out either, it returns both.
func (c *checker) explain(f timeline.Failure) []cause {
	ended := func(matches func(step) bool) (step, bool) {
		return c.latestStep(f.Ended-stepDelay, f.Ended+endDelay, matches)
	}
	if s, ok := ended(hasCrashed); ok {
		return []cause{{kind: kindCrashed, step: s}}
	}
	if s, ok := ended(c.wasKilled); ok && f.Due < c.toldToStop(s)+routingLag && f.Took > stepDelay {
		return []cause{{kind: kindKilled, step: s}}
	}
	if s, ok := c.lastToLeave(f); ok {
		if crash, ok := c.crashBehind(s.at); ok {
			return []cause{{kind: kindCrashed, step: crash}}
		}
		return []cause{{kind: kindNoReplica, step: s}}
	}
	if f.Outcome == history.Invalid {
		return nil // the pod was there, and answered wrongly
	}
	if crash, ok := c.crashBehind(f.Due); ok {
		return []cause{{kind: kindCrashed, step: crash}}
	}
	stopped, mayHaveStopped := c.latestStep(f.Due-routingLag, f.Ended+stepDelay, func(s step) bool {
		sigterm := s.at + time.Duration(max(s.Container.PreStopSeconds, 0))*time.Second
		return s.Step == history.PodTerminating && s.WasReady && sigterm <= f.Ended+stepDelay
	})
	joined, mayBeUnready := c.latestStep(f.Due-routingLag, f.Due+stepDelay, func(s step) bool {
		return s.Step == history.PodRouted && s.New
	})
	var causes []cause
	if mayHaveStopped && c.isOver(f) {
		causes = append(causes, cause{kind: kindStopped, step: stopped})
	}
	if mayBeUnready && c.isOver(f) && (!mayHaveStopped || !joined.Container.HasProbe) {
		causes = append(causes, cause{kind: kindUnready, step: joined})
	}
	return causes
}

func hasCrashed(s step) bool { return s.Step == history.PodCrashed || s.OutOfMemory() }

// crashBehind returns the crash of a pod that may have been dead, and still routed to, at a time. A busy kubelet tells
// of it later than usual, and the routes follow later still.
func (c *checker) crashBehind(at time.Duration) (step, bool) {
	return c.latestStep(at-routingLag, at+2*endDelay, func(s step) bool { return s.WasReady && hasCrashed(s) })
}

// lastToLeave returns the step that left the endpoints empty, if they were so at a failure, or just before it.
func (c *checker) lastToLeave(f timeline.Failure) (step, bool) {
	isRouting := func(s step) bool { return s.Step == history.PodRouted || s.Step == history.PodUnrouted }
	for _, at := range []time.Duration{f.Ended + stepDelay, f.Due - endDelay} {
		if s, ok := c.latestStep(0, at, isRouting); ok && s.Routed == 0 {
			return s, true
		}
	}
	return step{}, false
}

// isOver reports whether failures of this kind have stopped. Those that go on are the new version's own, and no
// matter of routing.
func (c *checker) isOver(f timeline.Failure) bool {
	for _, other := range slices.Backward(c.Failures().Added) {
		if other.Kind == f.Kind {
			return c.Started.Last-other.Due > time.Second && (c.latest == nil || other.Due < c.since+routingLag)
		}
	}
	return true
}

// latestStep returns the last step that matches, of those from one time to another.
func (c *checker) latestStep(from, to time.Duration, matches func(step) bool) (step, bool) {
	n, _ := slices.BinarySearchFunc(c.steps, to+1, func(s step, at time.Duration) int { return cmp.Compare(s.at, at) })
	for i := n - 1; i >= 0 && c.steps[i].at >= from; i-- {
		if matches(c.steps[i]) {
			return c.steps[i], true
		}
	}
	return step{}, false
}

func (c *checker) toldToStop(s step) time.Duration {
	told, _ := c.latestStep(0, s.at, func(other step) bool {
		return other.Step == history.PodTerminating && other.Pod == s.Pod
	})
	return told.at
}

// wasKilled reports whether a container was still running at the end of its grace period.
func (c *checker) wasKilled(s step) bool {
	return s.Step == history.PodExited && s.ExitCode == exitKilled &&
		s.at-c.toldToStop(s) >= time.Duration(s.GraceSeconds-1)*time.Second
}
