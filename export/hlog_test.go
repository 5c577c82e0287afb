package export_test

import (
	"bytes"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

func TestHLogIsReadBackByTheLibrary(t *testing.T) {
	t.Parallel()
	run := reporttest.Clean()
	run.Records[9].Latency = 2 * time.Hour
	var longest [60]time.Duration
	for i := range run.Records {
		r := &run.Records[i]
		r.Class = map[string]string{"fast": "default", "slow": "GET /a,b\n"}[r.Class]
		if r.Class != "default" {
			longest[r.Due/time.Second] = max(longest[r.Due/time.Second], r.Latency)
		}
	}
	var out bytes.Buffer
	log := export.NewHLog(&out)
	if err := log.Start(run.Start); err != nil {
		t.Fatal(err)
	}
	analyzer := verdict.New(verdict.Options{OnSecond: log.Second})
	defer analyzer.Close()
	run.Play(t, analyzer)
	if _, err := analyzer.Summary(); err != nil {
		t.Fatal(err)
	}

	counts := map[string]int64{}
	for reader := hdr.NewHistogramLogReader(&out); ; {
		interval, err := reader.NextIntervalHistogram()
		if err != nil {
			t.Fatal(err)
		} else if interval == nil {
			break
		}
		counts[interval.Tag()] += interval.TotalCount()
		offset := interval.StartTimeMs() - run.Start.Time.UnixMilli()
		if offset%1000 != 0 || interval.EndTimeMs()-interval.StartTimeMs() != 1000 {
			t.Fatalf("an interval runs from %d to %d", interval.StartTimeMs(), interval.EndTimeMs())
		}
		if want := longest[offset/1000]; strings.HasPrefix(interval.Tag(), "GET") &&
			math.Abs(float64(interval.Max())/float64(want)-1) > 0.001 {
			t.Errorf("at %d ms the longest is %d ns, want %v", offset, interval.Max(), want)
		}
	}
	if want := map[string]int64{"": 1200, "default": 1080, "GET%20%2Fa%2Cb%0A": 120}; !maps.Equal(counts, want) {
		t.Errorf("read %v, want %v", counts, want)
	}
}
