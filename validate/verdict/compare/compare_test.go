package compare_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/histogram"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// simulatedSystem has lognormal latency around 100 ms.
type simulatedSystem struct {
	classes, requests int
	slower            float64 // a factor on every latency, less one
	tail              float64 // the share of requests that take ten times as long
	errors            float64
	drift             float64 // how much latency and the error rate vary between runs
}

func (s simulatedSystem) side(random *rand.Rand, name string, runs int) compare.Side {
	side := compare.Side{Name: name}
	for i := range runs {
		summary := &result.Summary{Complete: true, Classes: map[string]*result.Class{}}
		for class := range s.classes {
			usual := 100e6 * (1 + s.slower) * math.Exp(s.drift*random.NormFloat64())
			errorRate := s.errors * math.Exp(5*s.drift*random.NormFloat64())
			g := result.Group{Latency: result.Percentiles{Histogram: &histogram.Histogram{}}}
			for range s.requests {
				latency, outcome := usual*math.Exp(0.3*random.NormFloat64()), history.OK
				if random.Float64() < s.tail {
					latency *= 10
				}
				if random.Float64() < errorRate {
					outcome = history.HTTP
				}
				g.Counts.Add(outcome)
				g.Latency.Histogram.Record(time.Duration(latency))
			}
			summary.Classes[fmt.Sprint("c", class)] = &result.Class{Group: g}
		}
		side.Runs = append(side.Runs, compare.Run{Name: fmt.Sprint(name, i), Summary: summary})
	}
	return side
}

func calledDifferent(c *compare.Comparison) bool {
	return slices.ContainsFunc(c.Classes, func(class compare.ClassComparison) bool {
		return slices.ContainsFunc(class.Changes, func(change compare.Change) bool {
			return change.Finding != compare.NoClearDifference && change.Finding != compare.TooFewSamples
		})
	})
}

func TestCompareRarelyTellsEqualSystemsApart(t *testing.T) {
	const trials = 400
	for name, c := range map[string]struct {
		system     simulatedSystem
		olds, news int
	}{
		"single runs":               {simulatedSystem{classes: 1, requests: 1200, errors: 0.02}, 1, 1},
		"single runs, five classes": {simulatedSystem{classes: 5, requests: 120, errors: 0.1}, 1, 1},
		"p99 between two modes":     {simulatedSystem{classes: 1, requests: 1200, tail: 0.01}, 1, 1},
		"3 and 3 that drift":        {simulatedSystem{classes: 1, requests: 300, errors: 0.05, drift: 0.15}, 3, 3},
		"5 and 2 that drift":        {simulatedSystem{classes: 2, requests: 100, errors: 0.05, drift: 0.15}, 5, 2},
		"1 and 4 that drift":        {simulatedSystem{classes: 1, requests: 300, errors: 0.05, drift: 0.15}, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, different := rand.New(rand.NewPCG(1, 2)), 0
			for range trials {
				if calledDifferent(compare.Runs(c.system.side(random, "old", c.olds),
					c.system.side(random, "new", c.news), compare.Margin{})) {
					different++
				}
			}
			t.Logf("called different in %d of %d trials", different, trials)
			if different > trials/20 {
				t.Error("want at most 5%")
			}
		})
	}
}

func TestCompareFindsRegressions(t *testing.T) {
	const trials = 50
	for name, c := range map[string]struct {
		after  simulatedSystem
		runs   int
		metric string
	}{
		"20% slower":               {simulatedSystem{slower: 0.2}, 1, "p50"},
		"a slow tail":              {simulatedSystem{tail: 0.03}, 1, "p99"},
		"a slow tail, few samples": {simulatedSystem{tail: 0.15, requests: 120}, 1, "p99"},
		"2% errors":                {simulatedSystem{errors: 0.02}, 1, "errors"},
		"50% slower, with drift":   {simulatedSystem{slower: 0.5, drift: 0.05}, 3, "p50"},
		"2% errors, with drift":    {simulatedSystem{errors: 0.02, drift: 0.05}, 3, "errors"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			before := simulatedSystem{classes: 1, requests: cmp.Or(c.after.requests, 1200), drift: c.after.drift}
			c.after.classes, c.after.requests = before.classes, before.requests
			random, found := rand.New(rand.NewPCG(3, 4)), 0
			for range trials {
				got := compare.Runs(before.side(random, "old", c.runs), c.after.side(random, "new", c.runs),
					compare.Margin{LatencyPercent: 10})
				if got.Verdict == result.Fail &&
					strings.Contains(strings.Join(got.Why, "\n"), "c0: "+c.metric+" rose") {
					found++
				}
			}
			t.Logf("found in %d of %d trials", found, trials)
			if found < trials*9/10 {
				t.Error("want at least 90%")
			}
		})
	}
}

func TestCompareMargins(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	before := simulatedSystem{classes: 1, requests: 5000}.side(random, "old", 1)
	after := simulatedSystem{classes: 1, requests: 5000, slower: 0.3, errors: 0.02}.side(random, "new", 1)
	for margin, want := range map[compare.Margin][2]compare.Finding{
		{LatencyPercent: 10}:                 {compare.Regression, compare.Regression},
		{LatencyPercent: 50, ErrorPoints: 1}: {compare.Regression, compare.Worse},
		{LatencyPercent: 10, Latency: result.Millis(time.Second), ErrorPoints: 3}: {compare.Worse, compare.Worse},
	} {
		c := compare.Runs(before, after, margin)
		changes := c.Classes[0].Changes
		if got := [2]compare.Finding{changes[0].Finding, changes[1].Finding}; got != want ||
			(c.Verdict == result.Fail) != (want[0] == compare.Regression) {
			t.Errorf("%+v: got %s with %q, want %q", margin, c.Verdict, got, want)
		}
		if *changes[0].Low > 2 || *changes[0].High < 2 || *changes[1].Low > 30 || *changes[1].High < 30 {
			t.Errorf("the intervals miss 2 points or 30 ms: %+v", changes)
		}
	}
	if c := compare.Runs(after, before, compare.Margin{}); c.Verdict != result.Pass ||
		c.Classes[0].Changes[1].Finding != compare.Better {
		t.Errorf("the other way round: got %+v", c)
	}
}

func TestCompareCannotPassOnGaps(t *testing.T) {
	for want, spoil := range map[string]func(*result.Summary){
		"new0 is incomplete":                func(s *result.Summary) { s.Complete = false },
		"new0 left 3 requests unsent":       func(s *result.Summary) { s.Counts.Unsent = 3 },
		"class c1 was measured only in old": func(s *result.Summary) { s.Classes["c1"].Latency.Histogram.Reset() },
		"class c9 was measured only in new": func(s *result.Summary) { s.Classes["c9"] = s.Classes["c1"] },
		"no class has enough requests":      func(s *result.Summary) { clear(s.Classes) },
	} {
		side := func(name string) compare.Side {
			return simulatedSystem{classes: 2, requests: 50}.side(rand.New(rand.NewPCG(7, 8)), name, 1)
		}
		after := side("new")
		spoil(after.Runs[0].Summary)
		c := compare.Runs(side("old"), after, compare.Margin{})
		if c.Verdict != result.Inconclusive || !strings.Contains(strings.Join(c.Why, "\n"), want) {
			t.Errorf("got %s, %q; want inconclusive, %q", c.Verdict, c.Why, want)
		}
	}
}

func TestCompareSaysWhatItCannotKnow(t *testing.T) {
	random, system := rand.New(rand.NewPCG(9, 10)), simulatedSystem{classes: 1, requests: 120}
	before, after := system.side(random, "old", 1), system.side(random, "new", 1)
	before.Runs[0].Summary.Start.Load.RPS, after.Runs[0].Summary.Start.Load.RPS = 20, 50
	text, err := json.Marshal(compare.Runs(before, after, compare.Margin{}))
	for _, want := range []string{`"low":null,"high":null,"finding":"too few samples"`, "One run a side",
		"differ in rate (20 in old0, 50 in new0)"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is not in %s (%v)", want, text, err)
		}
	}
}

func TestCompareCannotPassRunsThatAreAllFarWorse(t *testing.T) {
	random, margin := rand.New(rand.NewPCG(5, 6)), compare.Margin{LatencyPercent: 10}
	usual := simulatedSystem{classes: 1, requests: 1200}
	for _, worse := range [][]simulatedSystem{{{slower: 1}, {slower: 4}, {slower: 9}},
		{{errors: 0.02}, {errors: 0.2}, {errors: 0.5}}} {
		var after compare.Side
		for _, system := range worse {
			system.classes, system.requests = usual.classes, usual.requests
			after.Runs = append(after.Runs, system.side(random, "new", 1).Runs...)
		}
		if got := compare.Runs(usual.side(random, "old", 3), after, margin); got.Verdict == result.Pass {
			t.Errorf("%+v passed", worse)
		}
	}
	const trials = 200
	drifting := simulatedSystem{classes: 1, requests: 300, errors: 0.05, drift: 0.15}
	for _, runs := range [][2]int{{3, 3}, {1, 4}} {
		held := 0
		for range trials {
			if compare.Runs(drifting.side(random, "old", runs[0]), drifting.side(random, "new", runs[1]),
				margin).Verdict != result.Pass {
				held++
			}
		}
		if t.Logf("%v equal runs: %d of %d did not pass", runs, held, trials); held > trials/20 {
			t.Error("want at most 5%")
		}
	}
}

func TestCompareCannotPassOneRunThatIsGrosslyWorse(t *testing.T) {
	margin := compare.Margin{LatencyPercent: 10, Latency: result.Millis(time.Millisecond)}
	type runs = []simulatedSystem
	for name, c := range map[string]struct {
		olds, news runs
		requests   int
		passes     bool
	}{
		"100%, 50% and no errors": {runs{{}, {}, {}}, runs{{errors: 1}, {errors: 0.5}, {}}, 1200, false},
		"the same in short runs":  {runs{{}, {}, {}}, runs{{errors: 1}, {errors: 0.5}, {}}, 20, false},
		"one outage in five":      {runs{{}, {}, {}}, runs{{}, {}, {errors: 0.05}, {}, {}}, 1200, false},
		"from many errors to most": {runs{{errors: 0.3}, {errors: 0.3}}, runs{{errors: 0.3}, {errors: 0.9}}, 1200,
			false},
		"one run five times as slow": {runs{{}, {}, {}}, runs{{}, {slower: 4}, {}}, 100, false},
		"one run with a long tail":   {runs{{}}, runs{{}, {tail: 0.2}, {}}, 1200, false},
		"an old run was as bad":      {runs{{}, {errors: 0.5}, {}}, runs{{errors: 0.5}, {}, {}}, 1200, true},
		"one run a little slower":    {runs{{}, {}, {}}, runs{{}, {slower: 0.4}, {}}, 1200, true},
		"small equal runs":           {runs{{}, {}, {}}, runs{{}, {}, {}}, 20, true},
	} {
		random := rand.New(rand.NewPCG(11, 12))
		side := func(systems runs) (side compare.Side) {
			for _, system := range systems {
				system.classes, system.requests = 1, c.requests
				side.Runs = append(side.Runs, system.side(random, "run", 1).Runs...)
			}
			return side
		}
		if got := compare.Runs(side(c.olds), side(c.news), margin); (got.Verdict == result.Pass) != c.passes {
			t.Errorf("%s: %s, %q", name, got.Verdict, got.Why)
		}
	}
}
