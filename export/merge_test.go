package export_test

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func shardLogs(t *testing.T, run *historytest.Run, count int) (logs []string) {
	for index := range count {
		logs = append(logs, saved(t, export.NewLog, run.Shard(index, count).Play))
	}
	return logs
}

func TestMergedShardsAreJudgedAsOneRun(t *testing.T) {
	t.Parallel()
	for seed := range uint64(15) {
		run, count := historytest.Eventful(seed), 2+int(seed)
		logs := shardLogs(t, run, count)
		logs[1] = gzipped(logs[1])
		slices.Reverse(logs)
		merged := analysisOf(t, reading(logs...))
		if jsonOf(t, analysisOf(t, reading(saved(t, export.NewLog, reading(logs...))))) != jsonOf(t, merged) {
			t.Errorf("seed %d: the merged log is judged otherwise than its shards", seed)
		}
		if len(merged.Shards) != count {
			t.Fatalf("seed %d: %d rows for %d shards", seed, len(merged.Shards), count)
		}
		for index, row := range merged.Shards {
			if want := analysisOf(t, run.Shard(index, count).Play); row.Index != index || row.Counts != want.Counts ||
				row.Problem != "" {
				t.Errorf("seed %d: shard %d is %+v", seed, index, row)
			}
		}
		merged.Shards, merged.Start.Merged = nil, 0
		if got, want := jsonOf(t, merged), jsonOf(t, analysisOf(t, run.Play)); got != want {
			t.Fatalf("seed %d: got %s\nwant %s", seed, got, want)
		}
	}
}

func TestAFaultyShardIsNamedAndCannotPass(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(40, time.Second)
	logs := shardLogs(t, run, 4)
	last := func(change func(*historytest.Run)) []string {
		shard := run.Shard(3, 4)
		change(shard)
		return []string{saved(t, export.NewLog, shard.Play), logs[0], logs[1], logs[2]}
	}
	whole := saved(t, export.NewLog, run.Play)
	for _, c := range []struct {
		why      string
		requests int64
		files    []string
	}{
		{"shard 3 of 4 is missing", 30, logs[:3]},
		{"shards 0, 2 and 3 of 4 are missing", 10, logs[1:2]},
		{"shard 1 of 4 is given twice (file4 was left out)", 40, append(slices.Clone(logs), logs[1])},
		{"shard 3 of 4 is cut short", 35, last(func(r *historytest.Run) { r.End, r.Records = nil, r.Records[:5] })},
		{"shard 3 of 4 is interrupted", 40, last(func(r *historytest.Run) { r.End.Interrupted = true })},
		{"shard 3 of 4 is damaged (it holds 9 of 10 requests)", 39,
			last(func(r *historytest.Run) { r.Records = r.Records[1:] })},
		{`file0 is from another run than file1, and was left out: its run id is "old"`, 30,
			last(func(r *historytest.Run) { r.Start.RunID = "old" })},
		{"requests or checks differ", 30, last(func(r *historytest.Run) { r.Start.Load.Digest = "other" })},
		{"or duration differs", 30, last(func(r *historytest.Run) { r.Start.Load.RPS = 1 })},
		{"mix or seed differs", 30, last(func(r *historytest.Run) { r.Start.Load.Seed = 2 })},
		{"other settings differ", 30, last(func(r *historytest.Run) {
			r.Start.Load.Users = &history.UserLoad{Users: 2}
		})},
		{"target differs", 30, last(func(r *historytest.Run) { r.Start.Load.Target = "http://127.0.0.1:1/" })},
		{"it is one of 2 shards, not of 4", 40, append(shardLogs(t, run, 2)[:1], logs...)},
		{"file3 is cut short before its first line ends", 30, append(slices.Clone(logs[:3]), "")},
		{"the run is given twice", 40, []string{whole, whole}},
	} {
		s := analysisOf(t, reading(c.files...))
		if s.Verdict != result.Inconclusive || s.Complete || s.Counts.Scheduled != c.requests ||
			!strings.Contains(strings.Join(s.Why, "\n"), c.why) {
			t.Errorf("want %q and %d requests; got %s, %d, %q", c.why, c.requests, s.Verdict, s.Counts.Scheduled, s.Why)
		}
	}
	failing := last(func(r *historytest.Run) {
		r.Change(0, time.Second,
			historytest.Fail(history.HTTP, history.Status, 502))
	})
	if s := analysisOf(t, reading(failing[:2]...)); s.Verdict != result.Fail || s.Shards[1].Problem != "missing" {
		t.Errorf("errors and a missing shard: %s, %+v", s.Verdict, s.Shards)
	}
	late := analysisOf(t, reading(last(func(r *historytest.Run) { r.Start.Time = r.Start.Time.Add(2 * time.Second) })...))
	if late.Verdict != result.Pass || len(late.Warnings) != 1 || !strings.Contains(late.Warnings[0], "2 s apart") {
		t.Errorf("a late start: %s, %q", late.Verdict, late.Warnings)
	}
}

func TestEveryShardsGatesHoldOrNoPass(t *testing.T) {
	t.Parallel()
	type criteria = history.Criteria
	const notPass result.Verdict = "fail or inconclusive"
	gates := func(asserts ...string) criteria { return criteria{Asserts: asserts} }
	for name, c := range map[string]struct {
		shards [2]criteria
		errors bool // in shard 0
		want   result.Verdict
	}{
		"a version that fails":      {[2]criteria{{}, {ExpectVersion: "v2"}}, false, result.Fail},
		"a version that holds":      {[2]criteria{{}, {ExpectVersion: "v1"}}, false, result.Pass},
		"two versions":              {[2]criteria{{ExpectVersion: "v1"}, {ExpectVersion: "v2"}}, false, notPass},
		"a deploy that never began": {[2]criteria{{}, {Deploy: true}}, false, result.Inconclusive},
		"a longer stable time": {[2]criteria{{StableFor: time.Second}, {StableFor: time.Hour}}, false,
			result.Inconclusive},
		"a gate that fails":         {[2]criteria{{}, gates("max<1us")}, false, result.Fail},
		"a gate that hides another": {[2]criteria{{}, gates("errors<90%")}, true, result.Inconclusive},
		"gates in another order": {[2]criteria{gates("errors<90%", "max<9s"), gates("max<9s", "errors<90%")}, true,
			result.Pass},
	} {
		for first := range 2 {
			var logs []string
			for i, criteria := range c.shards {
				shard := historytest.Steady(40, 3*time.Second).Shard((first+i)%2, 2)
				shard.Start.Criteria = criteria
				if c.errors && i == 0 {
					shard.Change(0, time.Second/2, historytest.Fail(history.HTTP, history.Status, 502))
				}
				logs = append(logs, saved(t, export.NewLog, shard.Play))
			}
			if s := analysisOf(t, reading(logs...)); s.Verdict != c.want &&
				(c.want != notPass || s.Verdict == result.Pass) {
				t.Errorf("%s, from shard %d: %s, %q", name, first, s.Verdict, s.Why)
			}
		}
	}
}

func TestShardsMayFollowDifferentCommands(t *testing.T) {
	t.Parallel()
	var logs []string
	for i, follows := range [][]string{{"a", "b"}, {"c", "a"}} {
		shard := historytest.Steady(4, time.Second).Shard(i, 2)
		shard.Start.Criteria.Follows = follows
		shard.Start.Load.Conn = []history.ConnMode{history.Reuse, history.Auto}[i]
		for n, command := range follows {
			shard.Marks = append(shard.Marks, history.Mark{Text: command, Event: &history.OutputLine{Follow: n + 1}})
		}
		logs = append(logs, saved(t, export.NewLog, shard.Play))
	}
	merged := kept(t, reading(logs...))
	if len(merged.Marks) != 4 || merged.Start.Load.Conn != history.Auto {
		t.Fatalf("got %+v", merged)
	}
	for _, mark := range merged.Marks {
		if got := merged.Start.Criteria.Follows[mark.Event.(*history.OutputLine).Follow-1]; got != mark.Text {
			t.Errorf("a line of %s is put down to %s", mark.Text, got)
		}
	}
}

// BenchmarkManyShards gives the time for each shard, which should not grow with their number.
func BenchmarkManyShards(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var logs []string
			for index := range count {
				shard := &historytest.Run{Start: historytest.Start(float64(count), 5*time.Second)}
				shard.Start.Shard = history.Shard{Index: index, Count: count}
				shard.End = &history.End{At: 5 * time.Second, Scheduled: 5}
				for seq := index; seq < 5*count; seq += count {
					shard.Records = append(shard.Records, historytest.Record(int64(seq), float64(count)))
				}
				logs = append(logs, saved(b, export.NewLog, shard.Play))
			}
			for b.Loop() {
				analysisOf(b, reading(logs...))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/shard")
		})
	}
}

var reportRecords = flag.Int64("records", 10_000_000, "how many records BenchmarkReport and BenchmarkMerge read")

// BenchmarkMerge reads and judges the 64 logs of a run of a million requests a
// second. It writes about 3 GB of temporary files.
func BenchmarkMerge(b *testing.B) {
	benchmarkReading(b, export.NewLog, 64, 1e6, func(*history.Record) {})
}

// BenchmarkReport reads and judges one file. In the hostile ones every request
// fails, and no two share a class, version, instance, reason or detail.
func BenchmarkReport(b *testing.B) {
	plain := func(*history.Record) {}
	hostile := func(r *history.Record) {
		historytest.Fail(history.Transport, history.Reason(r.ID), 0)(r)
		r.Class, r.Version, r.Instance = fmt.Sprint("c", r.Seq%200), r.ID, r.ID
		r.Seq, r.Due = history.Unknown, time.Duration(r.Seq*7_919_011%3_600_000_007)*time.Microsecond
	}
	b.Run("log", func(b *testing.B) { benchmarkReading(b, export.NewLog, 1, 80_000, plain) })
	b.Run("csv", func(b *testing.B) { benchmarkReading(b, newCSV, 1, 80_000, plain) })
	b.Run("hostile-log", func(b *testing.B) { benchmarkReading(b, export.NewLog, 1, 80_000, hostile) })
	b.Run("hostile-csv", func(b *testing.B) { benchmarkReading(b, newCSV, 1, 80_000, hostile) })
}

func writeShard(b *testing.B, format func(io.Writer) history.Sink, shard history.Shard, rps float64,
	change func(*history.Record)) *os.File {
	file, err := os.Create(filepath.Join(b.TempDir(), "run"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { file.Close() })
	out := bufio.NewWriterSize(file, 1<<20)
	sink, end := format(out), history.End{At: historytest.Record(*reportRecords, rps).Due}
	start := historytest.Start(rps, end.At)
	start.Shard = shard
	err = sink.Start(start)
	batch := make([]history.Record, 1)
	for seq := int64(shard.Index); seq < *reportRecords && err == nil; seq += int64(shard.Count) {
		batch[0] = historytest.Record(seq, rps)
		change(&batch[0])
		err, end.Scheduled = sink.Records(batch), end.Scheduled+1
	}
	if err := errors.Join(err, sink.End(end), out.Flush()); err != nil {
		b.Fatal(err)
	}
	return file
}

func benchmarkReading(b *testing.B, format func(io.Writer) history.Sink, shards int, rps float64,
	change func(*history.Record)) {
	var files []*os.File
	var size int64
	for index := range shards {
		files = append(files, writeShard(b, format, history.Shard{Index: index, Count: shards}, rps, change))
		written, _ := files[index].Seek(0, io.SeekCurrent)
		size += written
	}
	debug.FreeOSMemory()
	peak := watchMemory()
	for b.Loop() {
		var sources []export.Source
		for _, file := range files {
			sources = append(sources, export.Source{Name: file.Name(), Reader: io.NewSectionReader(file, 0, size)})
		}
		s := analysisOf(b, func(sink history.Sink) error { return export.Read(b.Context(), sink, sources...) })
		if !s.Complete || s.Counts.Scheduled != *reportRecords {
			b.Fatal(s.Counts, s.Why)
		}
	}
	b.ReportMetric(float64(peak())/(1<<20), "peak-MiB")
	b.ReportMetric(float64(*reportRecords)*float64(b.N)/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(float64(size)/float64(*reportRecords), "bytes/record")
}

// watchMemory samples what the Go runtime holds from the system, until the
// function that it returns is asked for the most.
func watchMemory() func() uint64 {
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"},
			{Name: "/memory/classes/heap/released:bytes"}}
		for peak, tick := uint64(0), time.Tick(10*time.Millisecond); ; {
			metrics.Read(samples)
			peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-tick:
			case <-stop:
				result <- peak
				return
			}
		}
	}()
	return func() uint64 { close(stop); return <-result }
}
