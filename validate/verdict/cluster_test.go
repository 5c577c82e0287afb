package verdict_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func marked(run *historytest.Run, at time.Duration, events ...history.Event) *historytest.Run {
	for _, event := range events {
		run.Marks = append(run.Marks, history.Mark{At: at, Kind: event.Kind(), Event: event})
	}
	return run
}

// rolledOut returns a rollout from 10 to 20 s, which at 12 s swaps an old pod for a new one, both with these settings.
func rolledOut(settings history.Container) *historytest.Run {
	run := historytest.Steady(20, 60*sec).Deploy(10*sec, 10100*ms, 0)
	run.Start.Criteria.Kube, run.Start.Criteria.StableFor = "deployment/shop", 15*sec
	rollout := history.Rollout{From: history.Revision{Digest: "1"}, To: history.Revision{Digest: "2"}}
	begun, complete := rollout, rollout
	begun.State, begun.Begins, complete.State = history.RolloutProgressing, true, history.RolloutComplete
	marked(run, 10050*ms, &begun)
	marked(run, 12*sec,
		&history.PodChange{Pod: "new", Step: history.PodRouted, New: true, Routed: 2, Container: settings},
		&history.PodChange{Pod: "old", Step: history.PodTerminating, WasReady: true, Routed: 2, Container: settings},
		&history.PodChange{Pod: "old", Step: history.PodUnrouted, WasReady: true, Routed: 1, Container: settings})
	return marked(run, 20*sec, &complete)
}

func TestTheClusterIsBlamedOnlyForWhatItCanExplain(t *testing.T) {
	t.Parallel()
	swap := func(settings history.Container) *historytest.Run {
		return rolledOut(settings).Change(12100*ms, 13*sec, badGateway)
	}
	for name, c := range map[string]struct {
		run  *historytest.Run
		want string
	}{
		"no failure":              {rolledOut(history.Container{}), "pass []"},
		"a probe, and no hook":    {swap(history.Container{HasProbe: true}), "fail [stopped_while_routed]"},
		"a hook, and no probe":    {swap(history.Container{PreStopSeconds: 5}), "fail [routed_before_ready]"},
		"neither":                 {swap(history.Container{}), "fail [stopped_while_routed routed_before_ready]"},
		"a version that is wrong": {rolledOut(history.Container{}).Change(12100*ms, 60*sec, serverError), "fail []"},
		"long afterwards":         {rolledOut(history.Container{}).Change(40*sec, 41*sec, badGateway), "fail []"},
		"a crash while starting": {marked(rolledOut(history.Container{}), 11*sec,
			&history.PodChange{Step: history.PodCrashed, New: true}), "pass []"},
		"an old pod's crash": {marked(rolledOut(history.Container{}), 11*sec,
			&history.PodChange{Step: history.PodCrashed, WasReady: true}), "pass []"},
		"a gap": {marked(rolledOut(history.Container{}), 30*sec, &history.ClusterGap{}), "inconclusive []"},
	} {
		s := judged(t, c.run)
		var kinds []result.Kind
		for _, cause := range s.Rollout.Causes {
			if kinds = append(kinds, cause.Kind); !strings.HasPrefix(cause.Fix, "spec:") {
				t.Errorf("%s: %+v", name, cause)
			}
		}
		if got := fmt.Sprint(s.Verdict, " ", kinds); got != c.want {
			t.Errorf("%s: %s, want %s: %+v", name, got, c.want, s.Findings)
		}
	}
}

// The kubelet tells of a crash late, and the routes let go of the pod later still.
func TestACrashIsTheOnlyCauseOfTheFailuresAroundIt(t *testing.T) {
	t.Parallel()
	crash := &history.PodChange{Pod: "new", Step: history.PodCrashed, New: true, WasReady: true, Routed: 1}
	lastLeaves := &history.PodChange{Pod: "new", Step: history.PodUnrouted, New: true, WasReady: true}
	for name, c := range map[string]struct {
		told, left time.Duration
		want       string
	}{
		"told at once":               {told: 16 * sec, want: "[pod_crashed]"},
		"told late":                  {told: 19900 * ms, want: "[pod_crashed]"},
		"routed to for long":         {told: 13 * sec, want: "[pod_crashed]"},
		"the last to leave, late":    {told: 13 * sec, left: 16 * sec, want: "[pod_crashed]"},
		"long after another failure": {told: 30 * sec, want: "[routed_before_ready]"},
	} {
		run := marked(rolledOut(history.Container{PreStopSeconds: 7}), c.told, crash).Change(16*sec, 18*sec, badGateway)
		if c.left > 0 {
			marked(run, c.left, lastLeaves)
		}
		var kinds []result.Kind
		for _, cause := range judged(t, run).Rollout.Causes {
			kinds = append(kinds, cause.Kind)
		}
		if got := fmt.Sprint(kinds); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestARunWaitsForTheWatchOfItsCluster(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		resumes time.Duration
		settles bool
	}{"down": {0, false}, "only just back": {59500 * ms, false}, "back": {58 * sec, true}} {
		run := historytest.Steady(20, 60*sec).Deploy(10*sec, 10100*ms, 0)
		run.Start.Criteria.Kube, run.Start.Criteria.StableFor = "deployment/shop", 15*sec
		if marked(run, 57*sec, &history.ClusterWatches{Down: 1}); c.resumes > 0 {
			marked(run, c.resumes, &history.ClusterWatches{})
		}
		a := verdict.New(verdict.Options{})
		err := run.Play(a)
		if settled, trouble := a.Settled(60 * sec); errors.Join(err, a.Close()) != nil || settled != c.settles || trouble != "" {
			t.Error(name, err, settled, trouble)
		}
	}
}
