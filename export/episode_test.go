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

const baseline = 5 * time.Second

var deployCriteria = history.Criteria{Deploy: true, StableFor: 2 * time.Second}

// deployCutter makes an episode of a history's deploy, and logs it.
type deployCutter struct {
	history.Episodes
	log strings.Builder
}

func (c *deployCutter) Mark(m history.Mark) error {
	if m.Kind == history.DeployStart {
		c.Forget(m.At - baseline)
		if _, err := c.Open(export.NewLog(&c.log)); err != nil {
			return err
		}
	}
	return c.Episodes.Mark(m)
}

func episodeLog(t *testing.T, run *historytest.Run) string {
	t.Helper()
	c := &deployCutter{}
	run.Start.Criteria, run.Start.Load.Duration = deployCriteria, 0
	if err := run.Play(c); err != nil {
		t.Fatal(err)
	}
	return c.log.String()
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
	const second, deployAt = time.Second, 80 * time.Second
	long := historytest.Steady(20, 90*second)
	long.Change(20*second, 21*second, historytest.Fail(history.HTTP, history.Status, 502))
	long.Change(82*second, time.Hour, func(r *history.Record) { r.Version, r.Instance = "v2", "b" })
	// These time out long after they were due: one before the episode's start, and one before its end.
	for _, at := range []time.Duration{70 * second, 85 * second} {
		long.Change(at, at+1, func(r *history.Record) {
			historytest.Fail(history.Transport, history.Timeout, 0)(r)
			r.Latency = 12 * second
		})
	}
	got := analysisOf(t, reading(episodeLog(t, withDeploy(long, deployAt))))
	origin := got.Start.Time.Sub(long.Start.Time)
	if origin != deployAt-baseline || got.Counts.Errors() != 1 {
		t.Errorf("it begins at %s, and has %+v", origin, got.Counts)
	}
	want := withDeploy(alone(long, origin, 90*second), deployAt-origin)
	want.Start.RunID = got.Start.RunID
	if got, want := jsonOf(t, got), jsonOf(t, analysisOf(t, want.Play)); got != want {
		t.Errorf("the episode is\n%s\nbut alone it is\n%s", got, want)
	}
}

func TestAnEpisodeBeginsWithTheStreamsThatAreOpen(t *testing.T) {
	t.Parallel()
	mark := func(at time.Duration, event history.Event) history.Mark {
		return history.Mark{At: at * time.Second, Kind: event.Kind(), Event: event}
	}
	stays, goes := history.StreamID{Stream: 0}, history.StreamID{Stream: 1}
	long := historytest.Steady(20, 40*time.Second)
	long.Marks = []history.Mark{
		mark(1, &history.StreamOpened{StreamID: stays}), mark(1, &history.StreamOpened{StreamID: goes}),
		mark(2, &history.StreamEnded{StreamID: goes, How: history.StreamCut}),
	}
	marks := kept(t, reading(episodeLog(t, withDeploy(long, 30*time.Second)))).Marks
	opened, _ := marks[0].Event.(*history.StreamOpened)
	if opened == nil || opened.StreamID != stays || marks[0].At != 0 || marks[1].Kind != history.DeployStart {
		t.Errorf("it begins with %+v", marks)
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
		if s := analysisOf(t, reading(episodeLog(t, long))); s.Complete || s.Verdict == result.Pass {
			t.Errorf("%s: %s", name, s.Verdict)
		}
	}
}
