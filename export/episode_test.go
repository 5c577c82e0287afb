package export_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	baseline = 5 * time.Second
	// An episode closes this long after its deploy has ended.
	afterDeploy = 4 * time.Second
)

var deployCriteria = history.Criteria{Deploy: true, StableFor: 2 * time.Second}

// deployCutter makes an episode of each deploy, and logs it.
type deployCutter struct {
	history.Episodes
	episode *history.Episode
	logs    []*strings.Builder
}

func (c *deployCutter) Mark(m history.Mark) (err error) {
	switch m.Kind {
	case history.DeployStart:
		log := &strings.Builder{}
		c.logs = append(c.logs, log)
		if c.episode, err = c.Open(export.NewLog(log), deployCriteria); err != nil {
			return err
		}
	case history.DeployEnd:
		c.episode.Close(m.At + afterDeploy)
	}
	return c.Episodes.Mark(m)
}

func episodeLogs(t *testing.T, run *historytest.Run) (logs []string) {
	t.Helper()
	c := &deployCutter{Episodes: history.Episodes{Baseline: baseline}}
	if err := run.Play(c); err != nil {
		t.Fatal(err)
	}
	for _, log := range c.logs {
		logs = append(logs, log.String())
	}
	return logs
}

// withDeploy adds a deploy of two seconds, which prints a line.
func withDeploy(run *historytest.Run, at time.Duration) *historytest.Run {
	run.Deploy(at, at+2*time.Second, 0)
	line := &history.OutputLine{Printed: history.Micros(at + time.Second)}
	mark := history.Mark{At: at + time.Second, Kind: line.Kind(), Text: "stopping", Event: line, Ignorable: true}
	run.Marks = slices.Insert(run.Marks, len(run.Marks)-1, mark)
	return run
}

// alone returns what a run would have been had it lasted only from origin to end.
func alone(long *historytest.Run, origin, end time.Duration) *historytest.Run {
	run := &historytest.Run{Start: historytest.Start(long.Start.Load.RPS, 0)}
	run.Start.Time = run.Start.Time.Add(origin)
	run.Start.Criteria = deployCriteria
	for _, r := range long.Records {
		if origin <= r.Due && r.Due < end {
			r.Seq, r.Due = int64(len(run.Records)), r.Due-origin
			run.Records = append(run.Records, r)
		}
	}
	run.End = &history.End{At: end - origin, Scheduled: int64(len(run.Records))}
	return run
}

func TestAnEpisodeIsJudgedAsTheSameRunAlone(t *testing.T) {
	t.Parallel()
	const second = time.Second
	long := historytest.Steady(20, 100*second)
	long.Change(20*second, 21*second, historytest.Fail(history.HTTP, history.Status, 502))
	long.Change(22*second, time.Hour, func(r *history.Record) { r.Version, r.Instance = "v2", "b" })
	long.Change(52*second, time.Hour, func(r *history.Record) { r.Version, r.Instance = "v3", "c" })
	// This one times out long after its episode has closed.
	long.Change(85*second, 85*second+1, func(r *history.Record) {
		historytest.Fail(history.Transport, history.Timeout, 0)(r)
		r.Latency = 10 * second
	})
	deploys := []time.Duration{20 * second, 50 * second, 80 * second}
	for _, at := range deploys {
		withDeploy(long, at)
	}
	logs := episodeLogs(t, long)
	for i, wantErrors := range []int64{20, 0, 1} {
		got := analysisOf(t, reading(logs[i]))
		origin := got.Start.Time.Sub(long.Start.Time)
		if kept := deploys[i] - origin; kept < baseline-second/2 || kept > baseline+second/2 {
			t.Errorf("episode %d has a baseline of %s", i, kept)
		}
		if got.Counts.Errors() != wantErrors || (got.Verdict == result.Pass) != (wantErrors == 0) {
			t.Errorf("episode %d: %s with %+v: %q", i, got.Verdict, got.Counts, got.Why)
		}
		want := withDeploy(alone(long, origin, deploys[i]+2*second+afterDeploy), deploys[i]-origin)
		want.Start.RunID = got.Start.RunID
		if got, want := jsonOf(t, got), jsonOf(t, analysisOf(t, want.Play)); got != want {
			t.Errorf("episode %d is\n%s\nbut alone it is\n%s", i, got, want)
		}
	}
}

func TestAnEpisodeEndsWithoutWaitingForTheHistory(t *testing.T) {
	t.Parallel()
	long := withDeploy(historytest.Steady(20, 40*time.Second), 10*time.Second)
	long.End = nil
	if s := analysisOf(t, reading(episodeLogs(t, long)...)); !s.Complete {
		t.Errorf("%s: %q", s.Verdict, s.Why)
	}
}

func TestAnEpisodeHoldsNothingOfTheOneBefore(t *testing.T) {
	t.Parallel()
	long := withDeploy(withDeploy(historytest.Steady(20, 40*time.Second), 10*time.Second), 17*time.Second)
	long.Change(15*time.Second, 16*time.Second, historytest.Fail(history.HTTP, history.Status, 502))
	if s := analysisOf(t, reading(episodeLogs(t, long)[1])); s.Counts.Errors() > 0 || !s.Complete {
		t.Errorf("%+v: %q", s.Counts, s.Why)
	}
}

func TestAnEpisodeWaitsForTheLastStepOfAJourney(t *testing.T) {
	t.Parallel()
	long := withDeploy(historytest.Steady(20, 40*time.Second), 10*time.Second)
	first := &long.Records[15*20]
	last := *first
	first.Continues, last.Step, last.Due = true, 1, 20*time.Second
	long.Records = append(long.Records, last)
	episode := kept(t, reading(episodeLogs(t, long)...))
	if got := episode.Records[len(episode.Records)-1]; got.Step != 1 || episode.End == nil {
		t.Errorf("the last record is %+v, and the end %+v", got, episode.End)
	}
}

func TestAnEpisodeOfAFaultyHistoryCannotPass(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*historytest.Run){
		"incomplete long before": func(run *historytest.Run) {
			run.Marks = slices.Insert(run.Marks, 0, history.Mark{Kind: history.Incomplete, Text: "--follow failed"})
		},
		"interrupted": func(run *historytest.Run) {
			run.Records, run.End = run.Records[:25*20], &history.End{At: 25 * time.Second, Interrupted: true}
		},
	} {
		long := withDeploy(historytest.Steady(20, 40*time.Second), 20*time.Second)
		spoil(long)
		if s := analysisOf(t, reading(episodeLogs(t, long)...)); s.Complete || s.Verdict == result.Pass {
			t.Errorf("%s: %s", name, s.Verdict)
		}
	}
}

func TestARunWithStreamsIsNotCut(t *testing.T) {
	t.Parallel()
	start := history.Start{Load: history.Load{Streams: []history.StreamTarget{{Count: 1}}}}
	if err := new(history.Episodes).Start(start); err == nil {
		t.Error("it was accepted")
	}
}
