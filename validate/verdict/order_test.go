package verdict_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestTheStepsOfJourneysMayArriveInAnyOrder(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		run := historytest.Eventful(seed)
		for i := range run.Records {
			for last, steps := i, random.IntN(3); steps > 0; steps-- {
				run.Records[last].Continues = true
				step := run.Records[last]
				step.Step, step.Continues = step.Step+1, false
				step.Due += step.Latency + time.Duration(1+random.IntN(2000))*ms
				last = len(run.Records)
				run.Records = append(run.Records, step)
			}
		}
		run.End.Scheduled = int64(len(run.Records))
		want := everything(t, run, run.Records)
		shuffled := slices.Clone(run.Records)
		random.Shuffle(len(shuffled), reflect.Swapper(shuffled))
		if everything(t, run, shuffled) != want || !judged(t, run).Complete {
			t.Fatalf("seed %d: the order changed the result, or the history is not whole", seed)
		}
	}
}

func TestARunSettlesAfterARequestHeldBackTheWholeRing(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(8000, 14*sec).Deploy(sec, 2*sec, 0)
	run.Start.Load.Duration, run.Start.Criteria.StableFor = 0, 3*sec
	const held = 20_000 // it is due at 2.5 s
	a := verdict.New(verdict.Options{})
	defer a.Close()
	err := errors.Join(a.Start(run.Start), a.Mark(run.Marks[0]), a.Mark(run.Marks[1]),
		a.Records(run.Records[:held]), a.Records(run.Records[held+1:100_000]))
	if settled, _ := a.Settled(12500 * ms); settled || err != nil {
		t.Fatalf("it settled while a request was in flight, or %v", err)
	}
	err = errors.Join(a.Records(run.Records[held:held+1]), a.Records(run.Records[100_000:]))
	if settled, trouble := a.Settled(14 * sec); !settled || err != nil {
		t.Fatalf("it did not settle: %q, %v", trouble, err)
	}
	_ = a.End(*run.End)
	if s, err := a.Summary(); err != nil || s.Verdict != result.Pass || s.Counts.OK != 112_000 {
		t.Error(err, s.Why)
	}
}
