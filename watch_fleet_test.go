package loadcheck

import (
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
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const quickInARow = 12

var (
	services     = flag.Uint64("services", 4, "how many simulated services to watch")
	inARow       = flag.Uint64("in-a-row", quickInARow, "how many deploys each has")
	watchRPS     = flag.Float64("watch-rps", 5, "the rate at which they are watched")
	unnoticedFor = flag.Duration("unnoticed-for", 200*time.Second, "how long a deploy that shows no sign is left in place")
)

// outcome is how a watch's verdict compares with that of --deploy.
type outcome string

const (
	same      outcome = "the same"
	invisible outcome = "invisible"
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

// simulatedWatcher has the default flags, and a clock that never jumps.
func simulatedWatcher(t *testing.T) (*watcher, *notebook) {
	testkit.LongAndSerial(t)
	plan, n := NewPlan("http://fleet.test/"), &notebook{}
	plan.WaitDeploy, plan.Deploy.Timeout = time.Hour, time.Hour
	w := newWatcher(plan.WithImplied(), n)
	w.clock = func() (time.Time, time.Duration) { return time.Time{}, 0 }
	return w, n
}

// series gives a watch one run after another. As in life, its load goes on from each into the next until a verdict.
type series struct {
	*watcher
	*notebook
	round  *round
	origin history.Horizon // of the run, in the round
	// isAiling says that the last deploy failed requests, and that its version never answered.
	isAiling bool
}

func (s *series) Start(start history.Start) error {
	if s.round != nil {
		return nil
	}
	s.round, s.origin = s.newRound(), history.Horizon{}
	return s.round.Start(start)
}

func (s *series) Records(records []history.Record) error {
	for i := range records {
		records[i].Seq += s.origin.Seq
		records[i].Due += s.origin.At
	}
	return s.round.Records(records)
}

func (s *series) Mark(m history.Mark) error {
	if poll, ok := m.Event.(*history.VersionPoll); ok {
		poll.Due += history.Micros(s.origin.At)
	}
	m.At += s.origin.At
	return s.round.Mark(m)
}

func (s *series) End(end history.End) error {
	s.origin = history.Horizon{Seq: s.origin.Seq + end.Scheduled, At: s.origin.At + end.At}
	if !s.round.over {
		return nil
	}
	defer func() { s.round = nil }()
	return s.round.End(history.End{At: s.origin.At, Scheduled: s.origin.Seq})
}

// play returns the verdicts that came of a run.
func (s *series) play(t *testing.T, run *fleet.Run) []judged {
	run.Start.Criteria, s.verdicts = s.plan.Load.Criteria, nil
	never := func(time.Duration) bool { return false }
	done := func(now time.Duration) bool {
		return s.round.look(s.origin.At+now, func(history.Horizon) {}) || now == *unnoticedFor && s.round.deploy == nil
	}
	if err := run.Play(s, never, done); err != nil {
		t.Fatal(err)
	}
	return s.verdicts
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

// compareWithCommand watches the deploy that follows a run, and holds what came of it against the verdict of a --deploy
// at default flags, which is given the same requests and the same answers.
func (s *series) compareWithCommand(t *testing.T, last *fleet.Run, seed uint64) (*fleet.Run, outcome) {
	run, twin := last.Next(seed), last.Next(seed)
	twin.Start.Criteria = s.plan.Load.Criteria
	twin.Start.Criteria.Awaited = false
	got, want := s.play(t, run), simulateWith(t, twin, 0)
	wasAiling := s.isAiling
	s.isAiling = len(got) == 0 && run.Signs == 0 && run.Harmed > 0
	differs := "missed"
	switch {
	case len(got) == 0 && run.Signs == 0:
		return run, invisible
	case len(got) > 1 || len(got) == 1 && run.Fault == fleet.NoChange:
		differs = "a verdict too many"
	case len(got) == 1 && got[0].Verdict == want.Verdict:
		return run, same
	case len(got) == 1:
		differs = fmt.Sprint(got[0].Verdict, " for ", want.Verdict)
	}
	t.Logf("service %d, deploy %d (%s after %s): with a command, from %v: %s: %s",
		seed>>32, uint32(seed), run.Fault, last.Fault, want.Deploy.Start, want.Verdict, want.Headline)
	for _, v := range got {
		t.Logf("  watched, from %v: %s: %s", v.Began.Sub(run.Start.Time), v.Verdict, v.Headline)
	}
	switch {
	case wasAiling:
		return run, outcome("after an invisible deploy's outage: " + differs)
	case run.Service != nil && run.Service.ErrorRate > 0:
		return run, outcome("with errors of its own: " + differs)
	default:
		return run, outcome("otherwise: " + differs)
	}
}

// No deploy that showed itself is left out. Some must differ: an outage that a new version ends may be an earlier
// deploy's or its own slow boot, and a service's own error may fall between a command's start and its first sign.
func TestEachOfManyDeploysInARowGetsTheVerdictOfItsCommand(t *testing.T) {
	t.Parallel()
	const mayDiffer = 0.02
	counts := map[outcome]int{}
	for service := *firstSeed; service < *firstSeed+*services; service++ {
		s, run := &series{}, watchable(service)
		s.watcher, s.notebook = simulatedWatcher(t)
		if *inARow <= quickInARow {
			s.plan.Deploy.Timeout = time.Minute // each rollout that never ends costs an hour otherwise
		}
		for i := range *inARow {
			var got outcome
			run, got = s.compareWithCommand(t, run, service<<32+i)
			counts[got]++
		}
	}
	for _, got := range slices.Sorted(maps.Keys(counts)) {
		t.Log(got, counts[got])
	}
	visible := int(*services**inARow) - counts[invisible]
	t.Logf("%d of %d visible deploys got the same verdict", counts[same], visible)
	allowed := mayDiffer * float64(visible)
	if float64(visible-counts[same]) > allowed+2*math.Sqrt(allowed) {
		t.Errorf("over %v%% differ, by more than chance explains", 100*mayDiffer)
	}
}
