package commandlog

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// bench is a Recorder on a clock that the test moves, and the session that keeps its lines.
type bench struct {
	recorder *Recorder
	clock    atomic.Int64
	texts    []string
	events   []*history.OutputLine
}

func newBench(t *testing.T) *bench {
	b := &bench{}
	b.recorder = New(loadgen.DefaultConfig(), "")
	b.recorder.begin(t.Context(), b)
	return b
}

func (b *bench) Now() time.Duration        { return time.Duration(b.clock.Load()) }
func (b *bench) Redact(text string) string { return strings.ReplaceAll(text, "hunter2hunter2", "***") }

func (b *bench) Mark(m history.Mark) {
	b.texts = append(b.texts, m.Text)
	b.events = append(b.events, m.Event.(*history.OutputLine))
}

func (b *bench) end() {
	b.clock.Add(int64(time.Second))
	b.recorder.end(context.Background())
}

// accounted returns the lines that were kept, and those said to be dropped, together.
func (b *bench) accounted() int64 {
	total := int64(len(b.events))
	for _, event := range b.events {
		total += event.Dropped
	}
	return total
}

func TestLinesAreCleanedAndDatedByTheirFirstByte(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	lines := b.recorder.newSplitter(1)
	long := strings.Repeat("x", maxLine-5)
	for second, text := range []string{
		"one\r\n\n\x1b[1;32mtwo\x1b[0m\nmigrating...", " done\n10%\r100%\r\nhunter2", "hunter2\n\xff\n",
		long + "hunter2hunter2" + strings.Repeat("y", 100_000), "more\nlast",
	} {
		lines.write([]byte(text), time.Duration(second)*time.Second)
	}
	lines.flush()
	b.end()
	var got []string
	for i, text := range b.texts {
		got = append(got, fmt.Sprint(time.Duration(b.events[i].Printed), " ", strings.Replace(text, long, "LONG", 1)))
	}
	want := []string{
		"0s one", "0s two", "0s migrating... done", "1s 100%", "1s ***", "2s \uFFFD", "3s LONG***yy…", "4s last",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAFloodKeepsWhatMatters(t *testing.T) {
	t.Parallel()
	const perMilli, millis = 50, 6000
	b := newBench(t)
	lines := b.recorder.newSplitter(1)
	refused, timedOut, stalled, restarted := historytest.Record(200, 100), historytest.Record(300, 100),
		historytest.Record(400, 100), historytest.Record(500, 100)
	historytest.Fail(history.HTTP, history.Status, 502)(&refused)
	historytest.Fail(history.Transport, history.Timeout, 0)(&timedOut)
	refused.Latency = 0
	timedOut.Latency, stalled.Latency = 2500*time.Millisecond, 600*time.Millisecond
	restarted.Instance = "b"
	arriving := map[int]history.Record{
		100: historytest.Record(0, 100), 2100: refused, 5600: timedOut, 4700: stalled, 5100: restarted,
	}
	special := map[int]string{
		1999: "before the outage", 2500: "late id=req-" + refused.ID, 3100: "began " + timedOut.ID + " at once",
		3200: "fine " + stalled.ID, 4000: "before the stall", 5000: "before the restart", millis - 1: "the end",
	}
	for milli := range millis {
		b.clock.Store(int64(milli) * 1e6)
		text := strings.Repeat("2026-01-02 GET /a-b 200 and some more noise\n", perMilli-1)
		if line := special[milli]; line != "" {
			text += line + "\n"
		} else {
			text += "noise\n"
		}
		if milli != 2000 { // so that the outage comes right after its line
			lines.write([]byte(text), b.Now())
		}
		if record, ok := arriving[milli]; ok {
			_ = b.recorder.Source().Watch.Records([]history.Record{record})
		}
		if held := b.recorder.filters[0].heldSize; held > maxHeld {
			t.Fatalf("%d bytes are held", held)
		}
	}
	b.end()
	for _, line := range special {
		if kept := slices.Contains(b.texts, line); kept == strings.HasPrefix(line, "fine") {
			t.Errorf("%q: kept is %v", line, kept)
		}
	}
	if len(b.texts) > burstLines+500 || b.accounted() != perMilli*(millis-1) {
		t.Errorf("%d lines were kept, and %d accounted for", len(b.texts), b.accounted())
	}
	if !slices.IsSortedFunc(b.events, func(x, y *history.OutputLine) int { return int(x.Printed - y.Printed) }) {
		t.Error("the lines are out of order")
	}
}

func TestASpoolThatFloodsCountsItsLinesAndKeepsItsEnd(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	const count = 1 << 20
	tail, err := b.recorder.Capture(func(output *os.File) {
		fmt.Fprint(output, "first\n", strings.Repeat("a line of forty bytes, with its newline\n", count))
		fmt.Fprint(output, "last")
	})
	if err != nil {
		t.Fatal(err)
	}
	b.end()
	if !strings.HasSuffix(tail, "newline\nlast") || b.texts[0] != "first" || b.texts[len(b.texts)-1] != "last" {
		t.Errorf("the lines run from %q to %q", b.texts[0], b.texts[len(b.texts)-1])
	}
	if got := b.accounted(); got < count-count/100 || got > count+count/100 {
		t.Errorf("%d lines of %d are accounted for", got, count)
	}
}
