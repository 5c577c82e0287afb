// Package reporttest makes analyzed runs, and opens pages in a browser, for
// the tests of what shows them.
package reporttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Hostile tries to be markup, a link, a mention, a terminal's command and a CI
// runner's. It is not valid UTF-8.
const Hostile = "::error::x</script><img src=x onerror=alert(1)> ##[error] \x1b[2J\n::warning::y \u202e @octocat #1 " +
	"[a](http://x.test) www.x.test a\\|b `c` **d** ]]>&amp; [[ATTACHMENT|/x]] \x00\xff"

// Run is a history.
type Run struct {
	Start   history.Start
	Marks   []history.Mark
	Records []history.Record
}

// Refuse makes a request fail with a status.
func Refuse(r *history.Record, status int) {
	r.Outcome, r.Reason = history.HTTP, history.Status
	r.Status = status
}

// Drop makes a request fail because its connection ended.
func Drop(r *history.Record, reason history.Reason, cause history.Cause) {
	r.Outcome, r.Reason = history.Transport, reason
	r.Status, r.Cause = 0, cause
}

// Clean returns a minute at 20 requests a second, every tenth of them slow.
func Clean() *Run {
	run := &Run{Start: history.Start{
		RunID: "run-1", Time: time.Date(2026, 3, 1, 12, 0, 0, 250e6, time.UTC), Tool: "test",
		Load: history.Load{
			Target: "http://shop.test/", RPS: 20, Duration: time.Minute, Concurrency: 1024,
			Conn: history.Reuse, Stale: history.StaleFail,
			Classes: []history.Class{{Name: "fast", Weight: 90}, {Name: "slow", Weight: 10}},
		},
	}}
	random := rand.New(rand.NewPCG(1, 1))
	for seq := range int64(1200) {
		r := history.Record{
			Seq: seq, ID: fmt.Sprintf("00000000-0000-4000-8000-%012d", seq), Class: "fast",
			Due: time.Duration(seq) * 50 * time.Millisecond, Lag: 90 * time.Microsecond,
			Latency: time.Duration(800+300*random.ExpFloat64()) * time.Microsecond,
			Outcome: history.OK, Status: 200, Mode: history.Reuse, Conn: history.ReusedConn,
			Version: "v1", Instance: "a", Retries: history.Unknown,
			Checked: history.CheckLength | history.CheckID | history.CheckVersion | history.CheckJSON,
		}
		if seq%10 == 9 {
			r.Class, r.Latency = "slow", r.Latency+3*time.Second
		}
		if seq%150 == 0 {
			r.Conn = history.NewConn
		}
		run.Records = append(run.Records, r)
	}
	return run
}

// Recreate returns a run whose deploy at 20 s gives a second of 502 and three
// of 503.
func Recreate() *Run {
	run := Clean()
	run.Start.Criteria.Deploy = true
	run.Marks = []history.Mark{
		{At: 20 * time.Second, Kind: history.DeployStart},
		{At: 22 * time.Second, Kind: history.DeployEnd, Text: "started\n"},
	}
	for i := 400; i < len(run.Records); i++ {
		r := &run.Records[i]
		r.Version, r.Instance = "v2", "b"
		if i < 480 {
			Refuse(r, 503)
			r.Version, r.Instance = "", ""
			r.Latency = time.Millisecond
			if i < 420 {
				r.Status = 502
			}
			r.Detail = fmt.Sprint("expected 2xx, got ", r.Status)
		}
	}
	return run
}

// EightOutages returns a deploy at 20 s that prints a step every 2 s. After each,
// four of five requests get 502.
func EightOutages() *Run {
	run := Clean()
	run.Start.Criteria.Deploy = true
	run.Marks = []history.Mark{{At: 20 * time.Second, Kind: history.DeployStart}}
	for step := range 8 {
		first := 400 + 40*step
		run.Print(run.Records[first].Due, 0, fmt.Sprint("step ", step))
		for _, i := range []int{first, first + 1, first + 3, first + 4} {
			r := &run.Records[i]
			Refuse(r, 502)
		}
	}
	run.Marks = append(run.Marks, history.Mark{At: 36 * time.Second, Kind: history.DeployEnd})
	return run
}

// Eviction is a kind of event that no renderer knows.
type Eviction struct{ Pod string }

var evictions = &history.Metric{Name: "evictions_total", Help: "Evicted pods.", Label: "pod"}

// Kind implements history.Event.
func (*Eviction) Kind() history.MarkKind { return "eviction" }

// Describe serves history.Mark.Describe.
func (e *Eviction) Describe() history.Description {
	return history.Description{
		Severity: history.Harmful,
		Text:     e.Pod + " was evicted",
		InStory:  true,
		Counts:   []history.Count{{Metric: evictions, Label: e.Pod, Delta: 1}},
	}
}

// Add adds marks that carry events.
func (r *Run) Add(at time.Duration, events ...history.Event) {
	for _, event := range events {
		r.Marks = append(r.Marks, history.Mark{At: at, Kind: event.Kind(), Event: event})
	}
}

// HiddenRetry returns a run of slow requests in which one of two replicas dies
// at 30 s, and its 30 requests are rerun on the other.
func HiddenRetry() *Run {
	run := Clean()
	run.Start.Load.Classes = run.Start.Load.Classes[1:]
	for i := range run.Records {
		r := &run.Records[i]
		r.Class, r.Latency = "slow", 3*time.Second+r.Latency%time.Second
		if i >= 540 && i < 600 && i%2 == 0 {
			r.Latency += 30*time.Second - r.Due
		}
	}
	return run
}

// Tainted returns a failed deploy with Hostile wherever others supply text.
func Tainted() *Run {
	run := Recreate()
	run.Start.Load.Target, run.Start.RunID = Hostile, Hostile
	run.Start.Warnings = []string{Hostile}
	run.Start.Load.Classes = []history.Class{{Name: Hostile, Weight: 1}}
	run.Start.Criteria.ExpectVersion, run.Start.Criteria.Follows = Hostile+"3", []string{Hostile}
	run.Print(20*time.Second, 0, Hostile)
	run.Print(20*time.Second, 1, Hostile+run.Records[400].ID)
	run.Marks[1].Text, run.Marks[1].ExitCode = Hostile, 1
	run.Marks = append(run.Marks, history.Mark{At: 23 * time.Second, Kind: history.Note, Text: Hostile})
	for i := range run.Records {
		r := &run.Records[i]
		r.ID, r.Class = Hostile+r.ID, Hostile
		r.Version = Hostile + r.Version
		if r.Outcome != history.OK {
			r.Detail = Hostile
		}
	}
	return run
}

// Print adds a line of output: of the deploy command, or of the nth followed one.
func (r *Run) Print(at time.Duration, follow int, text string) {
	line := &history.OutputLine{Follow: follow, Printed: history.Micros(at)}
	r.Marks = append(r.Marks, history.Mark{At: at, Kind: line.Kind(), Text: text, Event: line})
}

// Play gives the history to a sink.
func (r *Run) Play(t testing.TB, sink history.Sink) {
	t.Helper()
	err := sink.Start(r.Start)
	for _, mark := range r.Marks {
		err = errors.Join(err, sink.Mark(mark))
	}
	end := history.End{At: r.Start.Load.Duration, Scheduled: int64(len(r.Records))}
	if err := errors.Join(err, sink.Records(r.Records), sink.End(end)); err != nil {
		t.Fatal(err)
	}
}

// Analyze judges the run.
func (r *Run) Analyze(t testing.TB) (*result.Summary, *report.Plot) {
	t.Helper()
	analyzer, plot := verdict.New(verdict.Options{}), &report.Plot{}
	defer analyzer.Close()
	r.Play(t, history.Tee{analyzer, plot})
	summary, err := analyzer.Summary()
	if err != nil {
		t.Fatal(err)
	}
	return summary, plot
}

// Compare compares two runs.
func Compare(t testing.TB, before, after *Run) *compare.Comparison {
	t.Helper()
	side := func(run *Run) compare.Side {
		summary, _ := run.Analyze(t)
		return compare.Side{Name: run.Start.RunID, Runs: []compare.Run{{Name: run.Start.RunID, Summary: summary}}}
	}
	return compare.Runs(side(before), side(after), compare.Margin{LatencyPercent: 10, ErrorPoints: 0.1})
}
