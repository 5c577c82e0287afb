// Package historytest makes up histories, for tests and benchmarks of the code
// that judges and saves them.
package historytest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// Run is a whole history in memory.
type Run struct {
	Start   history.Start
	Marks   []history.Mark
	Records []history.Record
	End     *history.End // nil if it is cut short
}

// Start returns the start of a run of the classes fast and slow.
func Start(rps float64, duration time.Duration) history.Start {
	return history.Start{
		RunID: "run-1", Time: time.Date(2026, 1, 2, 3, 4, 5, 678, time.UTC), Tool: "test",
		Load: history.Load{
			Target: "http://127.0.0.1:8080/", RPS: rps, Duration: duration, Seed: 1<<63 + 1,
			Classes:     []history.Class{{Name: "fast", Weight: 9}, {Name: "slow", Weight: 1}},
			Concurrency: 1024, MaxLag: time.Second, Timeout: 30 * time.Second, IdleTimeout: 1500 * time.Millisecond,
			Conn: history.Reuse, Stale: history.StaleFail,
		},
	}
}

// Record returns an OK request of a steady run. Every tenth is of the class slow.
func Record(seq int64, rps float64) history.Record {
	r := history.Record{
		Seq: seq, ID: fmt.Sprintf("00000000-0000-4000-8000-%012x", seq), Class: "fast",
		Due: time.Duration(float64(seq)*1e6/rps) * time.Microsecond, Lag: 80 * time.Microsecond,
		Latency: time.Duration(900+seq*7919%500) * time.Microsecond, Outcome: history.OK, Status: 200,
		Mode: history.Reuse, Conn: history.ReusedConn, Idle: 1234 * time.Microsecond, FirstByte: 700 * time.Microsecond,
		Declared: 100, Read: 100, Version: "v1", Instance: "a", Retries: history.Unknown,
		Checked: history.CheckLength | history.CheckID | history.CheckVersion | history.CheckJSON,
	}
	if seq%10 == 9 {
		r.Class, r.Latency = "slow", r.Latency+300*time.Millisecond
	}
	return r
}

// Steady returns a run in which nothing goes wrong.
func Steady(rps float64, duration time.Duration) *Run {
	run := &Run{Start: Start(rps, duration)}
	for r := Record(0, rps); r.Due < duration; r = Record(r.Seq+1, rps) {
		run.Records = append(run.Records, r)
	}
	run.End = &history.End{At: duration, Scheduled: int64(len(run.Records))}
	return run
}

// Change applies change to the requests due from one time up to another.
func (run *Run) Change(from, to time.Duration, change func(*history.Record)) *Run {
	for i := range run.Records {
		if r := &run.Records[i]; from <= r.Due && r.Due < to {
			change(r)
		}
	}
	return run
}

// Deploy adds a deploy command that exits with a status.
func (run *Run) Deploy(from, to time.Duration, status int) *Run {
	run.Start.Criteria.Deploy = true
	run.Marks = append(run.Marks, history.Mark{At: from, Kind: history.DeployStart},
		history.Mark{At: to, Kind: history.DeployEnd, ExitCode: status, Text: "done\n"})
	return run
}

// Fail returns a change that gives a request an outcome other than OK.
func Fail(outcome history.Outcome, reason history.Reason, status int) func(*history.Record) {
	return func(r *history.Record) {
		r.Outcome, r.Reason = outcome, reason
		r.Status = status
		r.Detail = fmt.Sprintf("request %d: want \"this\", got that", r.Seq)
		r.Version, r.Instance = "", ""
		r.Checked = 0
		r.Declared, r.Read = history.Unknown, history.Unknown
		r.Latency %= 100 * time.Millisecond // even a slow class fails at once
		if outcome == history.Unsent {
			r.Lag, r.Latency = history.Unknown, 0
			r.Conn = history.NoConn
		}
	}
}

// Eventful returns a run in which anything may go wrong.
func Eventful(seed uint64) *Run {
	random := rand.New(rand.NewPCG(seed, 0))
	duration := time.Duration(5+random.IntN(25)) * time.Second
	run := Steady([]float64{1, 7, 20, 90}[random.IntN(4)], duration)
	at := func() time.Duration { return time.Duration(random.Int64N(duration.Milliseconds())) * time.Millisecond }
	run.Start.Load.Warmup = at() / 8
	run.Change(0, duration, func(r *history.Record) {
		r.Warmup = r.Due < run.Start.Load.Warmup
		r.Retries, r.IdleCloses = random.IntN(40)/39, random.IntN(20)/19
		if random.IntN(2) == 0 {
			r.Mode, r.Conn = history.Fresh, history.NewConn
			r.DNS, r.Connect = time.Microsecond, time.Millisecond
			r.TLS = 10 * time.Microsecond
		}
	})
	for i := range random.IntN(3) {
		run.Change(at(), duration, func(r *history.Record) {
			r.Version, r.Instance = fmt.Sprint("v", i+2), fmt.Sprint("b", i)
		})
	}
	faults := []func(*history.Record){
		Fail(history.HTTP, history.Status, 502), Fail(history.HTTP, history.Status, 503),
		Fail(history.Transport, history.StaleConn, 0), Fail(history.Invalid, history.BadJSON, 200),
		Fail(history.Unsent, history.Saturated, 0), func(r *history.Record) { r.Latency += 2 * time.Second },
	}
	for range random.IntN(8) {
		from, fault := at(), faults[random.IntN(len(faults))]
		odds := 1 + random.IntN(4)
		run.Change(from, from+at()/6, func(r *history.Record) {
			if r.Outcome == history.OK && random.IntN(odds) == 0 {
				fault(r)
			}
		})
	}
	return run
}

// Shard returns one shard's part of the run.
func (run *Run) Shard(index, count int) *Run {
	part := &Run{Start: run.Start}
	if part.Start.Shard = (history.Shard{Index: index, Count: count}); index == 0 {
		part.Marks = run.Marks
	}
	for _, r := range run.Records {
		if int(r.Seq)%count == index {
			part.Records = append(part.Records, r)
		}
	}
	part.End = &history.End{At: run.End.At, Scheduled: int64(len(part.Records))}
	return part
}

// Play delivers the history as a live run does, in order of completion.
func (run *Run) Play(sink history.Sink) error {
	return run.PlayIn(slices.SortedStableFunc(slices.Values(run.Records), func(a, b history.Record) int {
		return cmp.Compare(a.Due+a.Latency, b.Due+b.Latency)
	}), sink)
}

// PlayIn delivers the history with its records in the order given, and each
// mark just before the first record that ended after it.
func (run *Run) PlayIn(records []history.Record, sink history.Sink) error {
	err := sink.Start(run.Start)
	for _, mark := range run.Marks {
		before := slices.IndexFunc(records, func(r history.Record) bool { return r.Due+r.Latency > mark.At })
		if before < 0 {
			before = len(records)
		}
		err = cmp.Or(err, sink.Records(records[:before]), sink.Mark(mark))
		records = records[before:]
	}
	if err = cmp.Or(err, sink.Records(records)); err != nil || run.End == nil {
		return err
	}
	return sink.End(*run.End)
}
