package verdict_test

import (
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestOnlyTheAppsOwnAnswersShowThatADeployWorked(t *testing.T) {
	t.Parallel()
	const end = 30 * time.Second
	hit := func(r *history.Record) { r.Cache = "X-Cache: HIT" }
	stale := func(r *history.Record) { r.Cache, r.Stale = "X-Cache: STALE", true }
	for name, c := range map[string]struct {
		command  bool
		from, to time.Duration
		change   func(*history.Record)
		want     result.Verdict
	}{
		"cached after the deploy":      {true, 5 * time.Second, end, hit, result.Inconclusive},
		"cached before it":             {true, 0, 10 * time.Second, hit, result.Pass},
		"purged by it and filled anew": {true, 12 * time.Second, end, hit, result.Pass},
		"stale to the end":             {true, 20 * time.Second, end, stale, result.Inconclusive},
		"stale for a while":            {true, 20 * time.Second, 22 * time.Second, stale, result.Pass},
		"no command, filled at first":  {false, time.Second, end, hit, result.Inconclusive},
		"no command, asked again":      {false, time.Second, 28 * time.Second, hit, result.Pass},
	} {
		run := historytest.Steady(20, end).Change(c.from, c.to, c.change)
		run.Start.Criteria.StableFor = 5 * time.Second
		if c.command {
			run.Start.Criteria.Deploy = true
			run.Marks = append(run.Marks, history.Mark{At: 10 * time.Second, Kind: history.DeployStart},
				history.Mark{At: 11 * time.Second, Kind: history.DeployEnd})
		}
		a := verdict.New(verdict.Options{})
		if err := run.Play(a); err != nil {
			t.Fatal(err)
		}
		if s, err := a.Summary(); err != nil || s.Verdict != c.want {
			t.Errorf("%s: got %s, %q, %v", name, s.Verdict, s.Why, err)
		}
		_ = a.Close()
	}
}
