package terminal

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/history"
)

// watch plays a run at its own pace, on a test's clock.
func watch(t *testing.T, run *reporttest.Run) string {
	t.Helper()
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		p := NewProgress(&out)
		defer p.Close()
		run.Start.Time = time.Now()
		_ = p.Start(run.Start)
		marks := run.Marks
		for i, r := range run.Records {
			time.Sleep(time.Until(run.Start.Time.Add(r.Due + time.Millisecond)))
			for ; len(marks) > 0 && marks[0].At <= r.Due; marks = marks[1:] {
				_ = p.Mark(marks[0])
			}
			_ = p.Records(run.Records[i : i+1])
		}
	})
	return out.String()
}

func TestProgressTellsEventsAsTheyHappen(t *testing.T) {
	t.Parallel()
	text := watch(t, reporttest.Recreate())
	wantInOrder(t, text, "http://shop.test/ at 20 rps for 60 s",
		"5/60 s 0 errors · 20 rps · 0 in flight · p99 3 s · 100 sent",
		"00:00:20.000Z the deploy began", "00:00:20.001Z http 502", "00:00:21.001Z http 503",
		"00:00:22.000Z the deploy command succeeded after 2 s", `00:00:24.00\dZ new version v2`,
		"ok again .* after 80 requests", "30/60 s 80 errors")
	if lines := strings.Count(text, "\n"); lines > 20 {
		t.Errorf("%d lines:\n%s", lines, text)
	}
	wantInert(t, text+watch(t, reporttest.Tainted()))
}

func TestProgressShowsStreamsAndReadBacks(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Start.Load.Streams = []history.StreamTarget{{URL: "ws://shop.test/ws", Count: 3}}
	cut := &history.StreamEnded{How: history.StreamCut, Detail: "no close frame"}
	run.Add(0, &history.StreamOpened{}, &history.StreamOpened{}, &history.StreamOpened{})
	run.Add(7*time.Second, cut, cut)
	run.Add(52*time.Second, &history.ReadBacks{Done: 1200, Total: 5000})
	text := watch(t, run)
	wantInOrder(t, text, "3 streams open", "a stream was cut: no close frame", "1 stream open · 2 cut",
		"read back 1,200 of 5,000 writes")
	if strings.Count(text, "was cut") != 1 {
		t.Errorf("one cause was told twice:\n%s", text)
	}
}

func TestProgressCountsTheLastFetchesOfAssets(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Add(7*time.Second, &history.LastFetches{Begun: 119, Total: 300})
	wantInOrder(t, watch(t, run), "fetching 120 of 300 assets once more")
}

func TestProgressShowsAnyEventThatDescribesItself(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Add(7*time.Second, &reporttest.Eviction{Pod: "web-1"}, &reporttest.Eviction{Pod: "web-2"})
	wantInOrder(t, watch(t, run), "00:00:07.000Z web-1 was evicted", "web-2 was evicted")
}

func TestProgressLimitsAFloodOfEvents(t *testing.T) {
	t.Parallel()
	run := reporttest.Recreate()
	for i := range run.Records {
		r := &run.Records[i]
		reporttest.Refuse(r, 400+i%200)
		r.Version = fmt.Sprint(i)
	}
	text := watch(t, run)
	wantInOrder(t, text, "more events not shown", "the deploy began")
	if lines := strings.Count(text, "\n"); lines > 40 {
		t.Errorf("%d lines:\n%s", lines, text)
	}
}

func TestBlockedTerminalDoesNotBlockTheRun(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		reader, blocked := io.Pipe()
		p := NewProgress(blocked)
		reporttest.Recreate().Play(t, p) // the bubble fails the test on a deadlock
		reader.Close()
		p.Close()
	})
}

func TestCloseWithoutStartWritesNothing(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	NewProgress(&out).Close()
	if out.Len() > 0 {
		t.Errorf("wrote %q", &out)
	}
}

func TestStatusLineNeverWraps(t *testing.T) {
	t.Parallel()
	for width := minWidth; width < maxWidth; width++ {
		now := status{at: time.Hour, sent: 1e9, errors: 1e6, unsent: 5, inFlight: 1024, p99: time.Second}
		line := new(screen).paint(now.line(history.Load{}, status{}, width)...)
		if widthOf(line) > width || !strings.Contains(line, "errors") {
			t.Errorf("at width %d: %q", width, line)
		}
	}
}

func warmProgress() (*Progress, []history.Record) {
	p, records := NewProgress(io.Discard), reporttest.Recreate().Records
	for range 100 {
		_ = p.Records(records)
	}
	return p, records
}

func TestRecordsDoNotAllocate(t *testing.T) {
	p, records := warmProgress()
	if n := testing.AllocsPerRun(100, func() { _ = p.Records(records) }); n > 0 {
		t.Errorf("%v allocations a batch", n)
	}
}

func BenchmarkProgress(b *testing.B) {
	p, records := warmProgress()
	for b.Loop() {
		_ = p.Records(records)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
}
