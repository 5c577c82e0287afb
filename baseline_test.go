package loadcheck

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/fleet"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// tally counts the verdicts on one kind of deploy.
type tally struct {
	verdicts map[result.Verdict]int
	runs     int
	length   time.Duration
}

func (c *tally) add(s *result.Summary) {
	if c.verdicts == nil {
		c.verdicts = map[result.Verdict]int{}
	}
	c.verdicts[s.Verdict]++
	c.runs++
	c.length += time.Duration(s.Duration)
}

func (c *tally) String() string {
	return fmt.Sprintf("%d pass, %d fail, %d inconclusive, in %v on average", c.verdicts[result.Pass],
		c.verdicts[result.Fail], c.verdicts[result.Inconclusive], (c.length / time.Duration(max(c.runs, 1))).Round(time.Second))
}

// atMost fails the test if more than a share of the runs had a verdict. One more is allowed in a small sample.
func (c *tally) atMost(t *testing.T, share float64, verdicts ...result.Verdict) {
	t.Helper()
	n := 0
	for _, verdict := range verdicts {
		n += c.verdicts[verdict]
	}
	if share > 0 && c.runs < 1000 {
		n--
	}
	if float64(n) > share*float64(c.runs) {
		t.Errorf("over %v%% were %v: %v", 100*share, verdicts, c)
	}
}

// eachImperfect simulates a share of --deploys, and logs those whose verdict is not the wanted one.
func eachImperfect(t *testing.T, newRun func(seed uint64) *fleet.Run, want result.Verdict,
	check func(*fleet.Run, *result.Summary),
) {
	count := *deploys
	if count <= quickDeploys {
		count /= 10
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		run := newRun(seed)
		s := simulate(t, run)
		if service := run.Service; s.Verdict != want && (service.ShowedItsErrors() || service.ErrorRate == 0) {
			t.Logf("seed %d (%s, %.2f%% errors, clumped %v, warm-up %v): %s: %q", seed, service.Shape,
				100*service.ErrorRate, service.Clumped, service.WarmUp, s.Verdict, s.Why)
		}
		check(run, s)
	}
}

func TestHarmlessDeploysOfImperfectServicesPass(t *testing.T) {
	t.Parallel()
	t.Run("clean", func(t *testing.T) {
		t.Parallel()
		var all tally
		eachImperfect(t, func(seed uint64) *fleet.Run { return fleet.NewImperfect(seed, fleet.None, false) }, result.Pass,
			func(_ *fleet.Run, s *result.Summary) { all.add(s) })
		t.Log(&all)
		all.atMost(t, 0, result.Fail)
		all.atMost(t, 0.05, result.Inconclusive)
	})
	t.Run("noisy", func(t *testing.T) {
		t.Parallel()
		var seen, unseen tally
		eachImperfect(t, func(seed uint64) *fleet.Run { return fleet.NewImperfect(seed, fleet.None, true) }, result.Pass,
			func(run *fleet.Run, s *result.Summary) {
				if run.Service.ShowedItsErrors() {
					seen.add(s)
					return
				}
				unseen.add(s)
				// Two clumps may meet, and are then an outage like any other.
				hadOutage := slices.ContainsFunc(s.Outages, func(o result.Outage) bool {
					return o.Failed >= 8 && 4*o.Succeeded <= o.Failed
				})
				if s.Verdict == result.Fail && s.Find(result.KindBaselineTooShort) == nil && !hadOutage {
					t.Errorf("seed %s failed, and does not say that its baseline was short: %q", s.Start.RunID, s.Why)
				}
			})
		t.Log("the baseline showed the errors:", &seen)
		t.Log("it showed none, or missed a kind:", &unseen)
		seen.atMost(t, 0.01, result.Fail)
		seen.atMost(t, 0.05, result.Inconclusive)
	})
	t.Run("tolerated", func(t *testing.T) {
		t.Parallel()
		var all tally
		eachImperfect(t, func(seed uint64) *fleet.Run {
			run := fleet.NewImperfect(seed, fleet.None, true)
			run.Start.Criteria.Asserts = []string{"errors<10%"}
			return run
		}, result.Pass, func(_ *fleet.Run, s *result.Summary) { all.add(s) })
		t.Log(&all)
		all.atMost(t, 0, result.Fail)
		all.atMost(t, 0.05, result.Inconclusive)
	})
}

func TestRegressionsOfImperfectServicesAreCaught(t *testing.T) {
	t.Parallel()
	// A new tail can hide in one that was there before.
	mayMiss := map[fleet.Fault]float64{
		fleet.Slower: 0.01, fleet.BriefOutage: 0.01, fleet.MoreErrors: 0.01, fleet.SlowerTail: 0.15,
	}
	for _, fault := range slices.Sorted(maps.Keys(mayMiss)) {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			kind := result.RegressedErrors
			if fault == fleet.Slower || fault == fleet.SlowerTail {
				kind = result.RegressedLatency
			}
			var all tally
			eachImperfect(t, func(seed uint64) *fleet.Run { return fleet.NewImperfect(seed, fault, seed%4 > 0) }, result.Fail,
				func(_ *fleet.Run, s *result.Summary) {
					// A failure for another reason catches nothing.
					isNamed := slices.ContainsFunc(s.Regressions, func(r result.Regression) bool { return r.Kind == kind })
					if s.Verdict == result.Fail && !isNamed && s.Find("still_failing") == nil {
						s.Verdict = result.Pass
					}
					all.add(s)
				})
			t.Log(&all)
			all.atMost(t, mayMiss[fault], result.Pass, result.Inconclusive)
		})
	}
}
