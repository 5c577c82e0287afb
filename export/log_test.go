package export_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// keptRun is a Sink that keeps all it is given.
type keptRun struct{ run historytest.Run }

func (k *keptRun) Start(s history.Start) error { k.run.Start = s; return nil }
func (k *keptRun) Mark(m history.Mark) error   { k.run.Marks = append(k.run.Marks, m); return nil }
func (k *keptRun) End(e history.End) error     { k.run.End = &e; return nil }

func (k *keptRun) Records(records []history.Record) error {
	k.run.Records = append(k.run.Records, records...)
	return nil
}

// player delivers a history.
type player func(history.Sink) error

func reading(files ...string) player {
	return func(sink history.Sink) error {
		var sources []export.Source
		for i, file := range files {
			sources = append(sources, export.Source{Name: fmt.Sprint("file", i), Reader: strings.NewReader(file)})
		}
		return export.Read(context.Background(), sink, sources...)
	}
}

func saved(t testing.TB, format func(io.Writer) history.Sink, play player) string {
	t.Helper()
	var out strings.Builder
	if err := play(format(&out)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func kept(t testing.TB, play player) historytest.Run {
	t.Helper()
	var k keptRun
	if err := play(&k); err != nil {
		t.Fatal(err)
	}
	return k.run
}

func analysisOf(t testing.TB, play player) *result.Summary {
	t.Helper()
	a := verdict.New(verdict.Options{})
	err := play(a)
	s, summaryErr := a.Summary()
	if err := errors.Join(err, summaryErr, a.Close()); err != nil {
		t.Fatal(err)
	}
	return s
}

func jsonOf(t testing.TB, s *result.Summary) string {
	t.Helper()
	var out strings.Builder
	if err := export.WriteJSON(&out, s); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantReadError(t *testing.T, part string, files ...string) {
	t.Helper()
	if err := reading(files...)(&keptRun{}); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want %q", err, part)
	}
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func zstdCompressed(text string) string {
	var out strings.Builder
	w, _ := zstd.NewWriter(&out, zstd.WithWindowSize(1<<12), zstd.WithEncoderConcurrency(1))
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func asUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// sampleRun is what the sample of version 1 holds: every field of that version.
func sampleRun() *historytest.Run {
	run := historytest.Steady(4, time.Second).Deploy(100*time.Millisecond, 600*time.Millisecond, 3)
	run.Marks[1].TimedOut = true
	run.Marks = append(run.Marks, history.Mark{At: time.Second, Kind: history.ShardFault, Shard: 1, Text: "missing"})
	run.End.Interrupted = true
	s := &run.Start
	s.Merged, s.Warnings = 2, []string{"a <warning>"}
	s.Load.Demo, s.Load.HTTP2 = true, true
	s.Load.Shape = "Poisson"
	s.Load.Warmup = time.Millisecond
	s.Load.AttemptsHeader = "X-Retries"
	s.Load.Digest = "0a1b2c3d"
	s.Criteria = history.Criteria{
		Asserts: []string{"slow.p99<3.5s"}, ExpectVersion: "v2", StableFor: 15 * time.Second,
		StableImplied: true, Deploy: true,
		BackendLogs: []string{"a.log"}, BackendLogMatches: []string{"start"},
	}
	r := &run.Records[0]
	r.Seq, r.Due = 4, time.Microsecond
	r.Warmup = true
	r.Outcome, r.Reason = history.Invalid, history.BadJSON
	r.Detail = "want \"{\", got é\n"
	r.Mode, r.Conn, r.IdleCloses, r.Retries, r.TooLarge = history.Fresh, history.NewConn, 2, 1, history.CheckExpect
	r.DNS, r.Connect, r.TLS = 10*time.Microsecond, 2*time.Millisecond, 3450*time.Microsecond
	historytest.Fail(history.Unsent, history.Interrupted, 0)(&run.Records[3])
	return run
}

func sampleLog(t testing.TB) string { return fileText(t, "testdata/version1.jsonl") }

// The sample stands for the logs that people have kept: never write it anew.
func TestAVersion1LogOpensWhole(t *testing.T) {
	t.Parallel()
	if got := kept(t, reading(sampleLog(t))); !reflect.DeepEqual(&got, sampleRun()) {
		t.Errorf("got %+v", got)
	}
}

func TestALogIsJudgedAsItsRunWas(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		run := historytest.Eventful(seed).Deploy(time.Second, 3*time.Second, int(seed%2))
		run.Start.Criteria.ExpectVersion, run.Start.Criteria.StableFor = "v2", 2*time.Second
		if jsonOf(t, analysisOf(t, reading(saved(t, export.NewLog, run.Play)))) != jsonOf(t, analysisOf(t, run.Play)) {
			t.Errorf("seed %d: the summaries differ", seed)
		}
	}
}

func TestALogReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	log := sampleLog(t)
	rewritten := func(indent string) string {
		var out bytes.Buffer
		for line := range strings.Lines(log) {
			var fields map[string]json.RawMessage
			_ = json.Unmarshal([]byte(line), &fields)
			fields["added_later"] = json.RawMessage(`{"a":[1]}`)
			encoder := json.NewEncoder(&out)
			encoder.SetIndent("", indent)
			_ = encoder.Encode(fields)
		}
		return out.String()
	}
	for name, variant := range map[string]string{
		"sorted keys": rewritten(""), "indented": rewritten("  "), "spaces": strings.ReplaceAll(log, `,"`, `, "`),
		"CRLF": strings.ReplaceAll(log, "\n", "\r\n"), "blank lines": "\n" + strings.ReplaceAll(log, "\n", "\n \n"),
		"nulls": strings.ReplaceAll(log, `"record"`, `"record","lag_us":null,"retries":null,"reused":null`),
		"BOM":   "\ufeff" + log, "UTF-16": asUTF16(log), "no last newline": strings.TrimSpace(log),
		"gzip": gzipped(log), "zstd": zstdCompressed(log), "two gzip members": gzipped(log[:500]) + gzipped(log[500:]),
		"a long line": strings.Replace(log, `"due_us"`, strings.Repeat(" ", 100_000)+`"due_us"`, 1),
	} {
		var got keptRun
		if err := reading(variant)(&got); err != nil || !reflect.DeepEqual(&got.run, sampleRun()) {
			t.Errorf("%s: %v, %+v", name, err, got.run)
		}
	}
}

func TestAFileCutAnywhereCannotPass(t *testing.T) {
	t.Parallel()
	run := historytest.Steady(3, time.Second)
	run.Start.Load.Classes = run.Start.Load.Classes[:1]
	log, rows := saved(t, export.NewLog, run.Play), saved(t, newCSV, run.Play)
	long := saved(t, export.NewLog, historytest.Steady(100, time.Second).Play)
	for name, c := range map[string]struct {
		file           string
		from, to, step int
	}{
		"log": {log, 1, len(log) - 1, 1}, "csv": {rows, strings.Index(rows, "\n"), len(rows) - 1, 1},
		"gzip": {gzipped(long), 2, len(gzipped(long)) - 20, 17}, "zstd": {zstdCompressed(long), 4,
			len(zstdCompressed(long)) - 8, 17},
	} {
		if s := analysisOf(t, reading(c.file)); s.Verdict != result.Pass {
			t.Fatalf("%s, whole: %q", name, s.Why)
		}
		var count int64
		for size := c.from; size < c.to; size += c.step {
			s := analysisOf(t, reading(c.file[:size]))
			if s.Verdict != result.Inconclusive || s.Complete || s.Counts.Scheduled < count && name != "csv" {
				t.Fatalf("%s cut at %d: %s, %+v, %q", name, size, s.Verdict, s.Counts, s.Why)
			}
			count = s.Counts.Scheduled
		}
		if count == 0 {
			t.Errorf("%s: nothing was read before the cut", name)
		}
	}
}

func TestALogThatEndsInZerosIsCut(t *testing.T) {
	t.Parallel()
	log := saved(t, export.NewLog, historytest.Steady(3, time.Second).Play)
	for _, size := range []int{strings.LastIndex(log, "{"), len(log) - 10} {
		if s := analysisOf(t, reading(log[:size]+strings.Repeat("\x00", 50))); s.Complete || s.Counts.OK != 3 {
			t.Errorf("cut at %d: %+v, %q", size, s.Counts, s.Why)
		}
	}
}

func TestABadLogNamesItsFault(t *testing.T) {
	t.Parallel()
	log := saved(t, export.NewLog, historytest.Steady(4, time.Second).Play)
	lines := strings.SplitAfter(log, "\n")
	third := func(text string) string { return lines[0] + lines[1] + text + strings.Join(lines[3:], "") }
	edited := func(from, to string) string { return third(strings.Replace(lines[2], from, to, 1)) }
	corrupt := []byte(gzipped(log))
	corrupt[len(corrupt)-6]++
	for _, c := range [][2]string{
		{"file0 is empty", " \n"},
		{"version 3 log", strings.Replace(log, `"version":2`, `"version":3,"load":7`, 1)},
		{"not a loadcheck log", strings.Join(lines[1:], "")},
		{"not a loadcheck log", jsonOf(t, analysisOf(t, reading(log)))},
		{"neither a log nor a CSV", "hello\n"},
		{"line 1: there is no shard 2 of 2", strings.Replace(log, `"load"`, `"shard":{"index":2,"count":2},"load"`, 1)},
		{"line 3: request 1 does not belong to shard 0",
			strings.Replace(log, `"load"`, `"shard":{"index":0,"count":2},"load"`, 1)},
		{"line 3: it is not JSON", third("garbage\n")},
		{"line 3: it is not JSON", third(lines[2][:40] + "\n")},
		{"line 3: it is not JSON", third(lines[2][:25] + "\n")},
		{"line 3: it is not JSON", third(lines[2][:40])},
		{"line 3: it is longer than 4 MiB", third(strings.Repeat("x", 5<<20))},
		{`line 3: "result" is not a type`, edited("record", "result")},
		{`line 3: "fine" is not an outcome`, edited(`"ok"`, `"fine"`)},
		{`line 3: "luck" is not a cause`, edited(`"status"`, `"cause":"luck","status"`)},
		{"line 3: the record has no outcome", edited("outcome", "result")},
		{"line 3: the record's due_us", edited(`"due_us":`, `"due_us":999999999999`)},
		{"line 3: the record's latency_us", edited(`"latency_us":`, `"latency_us":-`)},
		{"line 3: status has a value of the wrong type (string)", edited(`:200`, `:"200"`)},
		{"line 5: it is not JSON", strings.Join(lines[:4], "") + `{"type":` + "\n" + lines[5]},
		{"line 3: it is not JSON", third("\x00\x00\n")},
		{"line 7: there is more after the run's end", log + `{"type"`},
		{"line 3: due_us has a value of the wrong type (number 250000.5)", edited(`,"lag_us"`, `.5,"lag_us"`)},
		{"line 4: status has a value of the wrong type", third("\n" + strings.Replace(lines[2], `:200`, ":\n[]", 1))},
		{"line 1: it is not JSON", strings.ReplaceAll(log, "\n", "\r")},
		{"line 3: another run starts", third(lines[0])},
		{"line 7: there is more after the run's end", log + log},
		{"checksum", string(corrupt)},
	} {
		wantReadError(t, c[0], c[1])
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestEveryFailedWriteIsAnError(t *testing.T) {
	t.Parallel()
	for _, format := range []func(io.Writer) history.Sink{export.NewLog, newCSV} {
		for room := len(saved(t, format, sampleRun().Play)) - 1; room >= 0; room -= 23 {
			if err := sampleRun().Play(format(&fullDisk{room})); !errors.Is(err, io.ErrShortWrite) {
				t.Fatalf("with room for %d bytes: %v", room, err)
			}
		}
	}
}

func TestReadStopsWhenCancelled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, file := range []string{sampleLog(t), saved(t, newCSV, sampleRun().Play)} {
		if err := export.Read(ctx, &keptRun{}, export.Source{Reader: strings.NewReader(file)}); !errors.Is(err,
			context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

// A space after a line's first brace leaves it to the JSON library, which the fast
// path must agree with.
func FuzzRecordLine(f *testing.F) {
	lines := strings.SplitAfter(sampleLog(f), "\n")
	for _, line := range lines[1:] {
		f.Add(strings.TrimSpace(line))
	}
	f.Add(strings.Split(fileText(f, "testdata/version2.jsonl"), "\n")[2])
	f.Fuzz(func(t *testing.T, line string) {
		var fast, slow keptRun
		spaced := strings.Replace(line, `{"type":"record"`, `{ "type":"record"`, 1)
		fastErr, slowErr := reading(lines[0]+line+"\n")(&fast), reading(lines[0]+spaced+"\n")(&slow)
		if (fastErr == nil) != (slowErr == nil) || !reflect.DeepEqual(fast, slow) {
			t.Errorf("fast: %v, %+v\nslow: %v, %+v", fastErr, fast, slowErr, slow)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(sampleLog(f))
	f.Add(saved(f, newCSV, sampleRun().Play))
	f.Add("id;class;due_ms;latency_ms;outcome\na;b;1.000,5;2e3;http\n")
	f.Fuzz(func(t *testing.T, file string) {
		a := verdict.New(verdict.Options{OnSecond: export.NewTimeline(io.Discard).Second})
		defer a.Close()
		if reading(file)(a) != nil {
			return
		}
		s, err := a.Summary()
		if err != nil || !json.Valid([]byte(jsonOf(t, s))) {
			t.Error(err)
		}
	})
}

func TestWritersDoNotAllocate(t *testing.T) {
	records := historytest.Steady(100, time.Second).Records
	for _, sink := range []history.Sink{export.NewLog(io.Discard), newCSV(io.Discard)} {
		if n := testing.AllocsPerRun(10, func() { _ = sink.Records(records) }); n > 0 {
			t.Errorf("%T: %v allocations", sink, n)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	records := historytest.Steady(80_000, 200*time.Millisecond).Records[8000:]
	for name, sink := range map[string]history.Sink{"log": export.NewLog(io.Discard),
		"csv": newCSV(io.Discard)} {
		b.Run(name, func(b *testing.B) {
			for done := 0; done < b.N; done += 100 {
				_ = sink.Records(records[done%len(records):][:100])
			}
		})
	}
}
