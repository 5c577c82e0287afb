package loadcheck

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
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

// A deploy whose version never answers shows no sign, so its outage leads to the next deploy's.
const blamed = "blamed for an invisible deploy's outage"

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
	if err := run.Play(r, never, func(now time.Duration) bool { return r.look(now, func(history.Horizon) {}) }); err != nil {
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

func TestEachOfManyDeploysInARowGetsTheVerdictOfItsCommand(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*services; seed++ {
		w, n := simulatedWatcher(30 * time.Second)
		last := watchable(seed)
		commanded := last.Start.Criteria
		for i := range *inARow {
			before, run := last, last.Next(seed<<32+i)
			byCommand := func(settleTimeout time.Duration) *result.Summary {
				twin := before.Next(seed<<32 + i)
				twin.Start.Criteria = commanded
				return simulateWith(t, twin, 0, settleTimeout)
			}
			want := byCommand(w.plan.Deploy.SettleTimeout)
			n.verdicts, last = nil, run
			w.play(t, run)

			outcome := "the same verdict"
			switch isVisible := run.Signs > 0; {
			case len(n.verdicts) == 0 && !isVisible:
				outcome = "invisible"
			case len(n.verdicts) == 0:
				outcome = "missed"
			case len(n.verdicts) > 1 || run.Fault == fleet.NoChange || n.verdicts[0].Began.Before(run.Start.Time):
				outcome = "invented"
			case n.verdicts[0].Verdict == want.Verdict:
			case want.Verdict == result.Inconclusive && byCommand(run.End-run.CommandEnd).Verdict == n.verdicts[0].Verdict:
				outcome = "the same verdict, once the command is given as long"
			case want.Find(result.KindRepaired) != nil && n.verdicts[0].Began.Equal(run.Start.Time):
				outcome = blamed
			default:
				outcome = fmt.Sprint(n.verdicts[0].Verdict, " for ", want.Verdict)
			}
			if counts[outcome]++; !strings.HasPrefix(outcome, "the same") && outcome != "invisible" && outcome != blamed {
				t.Logf("service %d, deploy %d (%s): %s; the command's: %s", seed, i, run.Fault, outcome, want.Headline)
				for _, v := range n.verdicts {
					t.Logf("    %s at %v, not %v: %s", v.Sign, v.Began.Sub(run.Start.Time), want.Deploy.Start, v.Headline)
				}
			}
		}
		counts["(incidents)"] += len(n.incidents)
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		t.Log(outcome, counts[outcome])
	}
	visible := int(*services**inARow) - counts["invisible"] - counts[blamed]
	if differ := visible - counts["the same verdict"] - counts["the same verdict, once the command is given as long"]; 100*(differ-1) > visible {
		t.Errorf("%d of %d differ", differ, visible)
	}
}
