package loadcheck

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/fleet"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const quickDeploys = 300

var (
	deploys   = flag.Uint64("deploys", quickDeploys, "how many deploys to simulate")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first simulated deploy")
)

// simulate feeds a run to the real checkers, and ends it by the real settling.
func simulate(t *testing.T, run *fleet.Run) *result.Summary {
	return simulateWith(t, run, NewPlan().Deploy.MaxBaseline)
}

func simulateWith(t *testing.T, run *fleet.Run, maxBaseline time.Duration) *result.Summary {
	testkit.LongAndSerial(t)
	deploy := NewPlan().Deploy
	deploy.SettleTimeout = 3 * run.Start.Criteria.StableFor
	analyzer := verdict.New(verdict.Options{})
	wait := func(now time.Duration) bool { return shouldWait(analyzer, now, maxBaseline) }
	err := run.Play(analyzer, wait, func(now time.Duration) bool {
		return shouldStop(analyzer, deploy, run.CommandEnd, now, func(m history.Mark) { _ = analyzer.Mark(m) })
	})
	summary, summaryErr := analyzer.Summary()
	if err := errors.Join(err, summaryErr, analyzer.Close()); err != nil {
		t.Fatal(err)
	}
	return summary
}

// unearned says why a run must not pass, if users were harmed beyond the limits
// that its verdict states.
func unearned(run *fleet.Run) string {
	// A harm that so many of our requests were bound to meet is missed by chance
	// once in 20,000 runs.
	const sureToMeet = 10
	load, criteria := run.Start.Load, run.Start.Criteria
	if run.Harmed > 0 {
		return "our own requests were harmed"
	}
	isLeftOld := run.Fault == fleet.Rollback || run.Fault == fleet.Leftover
	if isLeftOld && run.SawNew && run.LastOld > max(run.RolledOut, run.End-time.Second) && run.OldShare(run.End) > 0.2 {
		return "the run saw the new version, and ended with the old one answering"
	}
	if load.Conn == history.Reuse && run.Pins {
		return "" // the verdict says that new connections were not checked
	}
	asksVersion := criteria.ExpectVersion != "" || criteria.ExpectChange
	window := max(criteria.StableFor, time.Second)
	oldShare := min(run.OldShare(run.End-window), run.OldShare(run.End))
	missable := 1 - math.Pow(0.001, 1/float64(run.CleanOnNewConns))
	picksInWindow := load.RPS / 2 * (window - run.Life).Seconds()
	switch {
	case run.Exposure > sureToMeet && !run.Alone:
		return fmt.Sprintf("%.0f of our requests should have met the harm", run.Exposure)
	case run.Fault == fleet.BrokenClass && run.CommandEnd > run.RolledOut:
		return "the new version fails a whole class"
	case asksVersion && oldShare > missable:
		return fmt.Sprintf("%.0f%% of users get the old version", 100*oldShare)
	case run.Fault == fleet.CrashLoop && run.Instances && criteria.StableFor > 0 && picksInWindow > sureToMeet &&
		run.RolledOut < run.End-window:
		return "the new version is in a crash loop"
	}
	return ""
}

// healthy reports whether nobody was harmed, and the rollout was over in time for
// the quiet that the run demands.
func healthy(run *fleet.Run) bool {
	window := max(run.Start.Criteria.StableFor, time.Second)
	inTime := run.Start.Load.Duration == 0 || run.RolledOut+window < run.Start.Load.Duration
	return inTime && (run.Fault == fleet.None || run.Fault == fleet.ShortStall && !holdsTooLong(run))
}

// holdsTooLong allows for a slow request that a short stall takes past the limit.
func holdsTooLong(run *fleet.Run) bool { return run.LongestExcess > 5*time.Second }

func TestVerdictsOnSimulatedDeploysAreTrue(t *testing.T) {
	t.Parallel()
	verdicts := map[string]int{}
	var healthyAtDefaults, inconclusiveAtDefaults int
	for seed := *firstSeed; seed < *firstSeed+*deploys; seed++ {
		run := fleet.New(seed)
		s := simulate(t, run)
		verdicts[fmt.Sprintf("%-12s %s", run.Fault, s.Verdict)]++
		criteria := run.Start.Criteria
		asksVersion := criteria.ExpectVersion != "" || criteria.ExpectChange
		if run.ShowsVersion && !asksVersion && run.Defaults {
			verdicts[fmt.Sprintf("%-12s %s, at defaults with no version expected", run.Fault, s.Verdict)]++
		}
		about := fmt.Sprintf("seed %d (%s, %v rps, %s, to %v)", seed, run.Fault, run.Start.Load.RPS, run.Start.Load.Conn, run.End)
		if why := unearned(run); why != "" && s.Verdict == result.Pass {
			t.Errorf("%s passed, but %s: %q", about, why, s.Proved)
		}
		isReload := run.Fault == fleet.NoChange && !asksVersion
		if !healthy(run) && !isReload {
			continue
		}
		if s.Verdict == result.Fail {
			t.Errorf("%s was healthy, but failed: %q", about, s.Why)
		}
		if run.Defaults {
			healthyAtDefaults++
		}
		if run.Defaults && s.Verdict == result.Inconclusive {
			inconclusiveAtDefaults++
			t.Logf("%s was healthy, but inconclusive: %q", about, s.Why)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(verdicts)) {
		t.Log(kind, verdicts[kind])
	}
	t.Logf("at default settings, %d of %d healthy deploys were inconclusive", inconclusiveAtDefaults, healthyAtDefaults)
	if 50*inconclusiveAtDefaults > healthyAtDefaults {
		t.Error("that is more than 2%")
	}
}
