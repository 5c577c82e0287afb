package loadcheck

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/fleet"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

var (
	services = flag.Uint64("services", 4, "how many simulated services to watch")
	inARow   = flag.Uint64("in-a-row", 12, "how many deploys each has")
	watchRPS = flag.Float64("watch-rps", 5, "the rate at which they are watched")
)

// outcome is how a watch's verdict compares with that of --deploy.
type outcome string

const (
	same       outcome = "the same"
	sameInTime outcome = "the same, once the command is given as long to settle"
	invisible  outcome = "invisible"
	// A deploy whose version never answers shows no sign, so its outage leads to the next deploy's sign.
	blamed outcome = "blamed for an invisible deploy's outage"
)

// judged is a verdict in a notebook.
type judged struct {
	Rollout
	*result.Summary
}

// notebook is a Journal that only remembers.
type notebook struct {
	outputs   func() (Outputs, error)
	verdicts  []judged
	incidents []Incident
	status    Status
}

func (n *notebook) Noticed(Rollout) (Outputs, error) {
	if n.outputs == nil {
		return Outputs{}, nil
	}
	return n.outputs()
}

func (n *notebook) Judged(r Rollout, s *result.Summary, _ error) {
	n.verdicts = append(n.verdicts, judged{r, s})
}
func (n *notebook) Incident(i Incident) { n.incidents = append(n.incidents, i) }
func (n *notebook) Status(s Status)     { n.status = s }

// simulatedWatcher has a clock that never jumps.
func simulatedWatcher(rollout time.Duration) (*watcher, *notebook) {
	plan, n := NewPlan("http://fleet.test/"), &notebook{}
	plan.WaitDeploy, plan.Deploy.Timeout = time.Hour, rollout
	w := newWatcher(plan.WithImplied(), n)
	w.detector.Patience = time.Hour
	w.clock = func() (time.Time, time.Duration) { return time.Time{}, 0 }
	return w, n
}

func (w *watcher) play(t *testing.T, run *fleet.Run) {
	run.Start.Criteria = w.plan.Load.Criteria
	r := w.newRound()
	never := func(time.Duration) bool { return false }
	look := func(now time.Duration) bool { return r.look(now, func(history.Horizon) {}) }
	if err := run.Play(r, never, look); err != nil {
		t.Fatal(err)
	}
}

// watchable returns a service that shows its version or its instances, and that has had a harmless deploy.
func watchable(seed uint64) *fleet.Run {
	for try := seed * 1000; ; try++ {
		run := fleet.New(try)
		if seed%4 == 3 {
			run = fleet.NewImperfect(try, fleet.None, seed%8 == 3)
		}
		if run.Defaults && run.Fault == fleet.None && (run.ShowsVersion || run.Instances) {
			run.Start.Load.RPS, run.End = *watchRPS, time.Minute
			run.Start.Criteria.ExpectVersion, run.Start.Criteria.ExpectChange = "", false
			return run
		}
	}
}

// compareWithCommand watches the deploy that follows a run, and holds what came of it against --deploy's verdict.
func compareWithCommand(t *testing.T, w *watcher, n *notebook, last *fleet.Run, seed uint64) (*fleet.Run, outcome) {
	byCommand := func(settleTimeout time.Duration) *result.Summary {
		twin := last.Next(seed)
		twin.Start.Criteria.Awaited = false
		return simulateWith(t, twin, 0, settleTimeout)
	}
	run, want := last.Next(seed), byCommand(w.plan.Deploy.SettleTimeout)
	n.verdicts = nil
	w.play(t, run)
	switch {
	case len(n.verdicts) == 0 && run.Signs == 0:
		return run, invisible
	case len(n.verdicts) == 0:
		return run, "missed"
	case len(n.verdicts) > 1 || run.Fault == fleet.NoChange:
		return run, "a verdict too many"
	}
	switch got := n.verdicts[0]; {
	case got.Verdict == want.Verdict:
		return run, same
	case want.Verdict == result.Inconclusive && byCommand(run.End-run.CommandEnd).Verdict == got.Verdict:
		return run, sameInTime
	case want.Find(result.KindRepaired) != nil && got.Began.Equal(run.Start.Time):
		return run, blamed
	default:
		t.Logf("from %v: %s; with a command, from %v: %s",
			got.Began.Sub(run.Start.Time), got.Headline, want.Deploy.Start, want.Headline)
		return run, outcome(fmt.Sprint(got.Verdict, " for ", want.Verdict))
	}
}

func TestEachOfManyDeploysInARowGetsTheVerdictOfItsCommand(t *testing.T) {
	t.Parallel()
	counts := map[outcome]int{}
	var visible, differ int
	for service := *firstSeed; service < *firstSeed+*services; service++ {
		w, n := simulatedWatcher(30 * time.Second)
		run := watchable(service)
		for i := range *inARow {
			var got outcome
			run, got = compareWithCommand(t, w, n, run, service<<32+i)
			if counts[got]++; got == invisible || got == blamed {
				continue
			}
			if visible++; got != same && got != sameInTime {
				differ++
				t.Logf("service %d, deploy %d (%s): %s", service, i, run.Fault, got)
			}
		}
	}
	for _, got := range slices.Sorted(maps.Keys(counts)) {
		t.Log(got, counts[got])
	}
	if 100*(differ-1) > visible { // one more is allowed, for a small sample
		t.Errorf("%d of %d differ", differ, visible)
	}
}
