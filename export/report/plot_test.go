package report_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/validate/history"
)

func TestPlotKeepsAShortRunWhole(t *testing.T) {
	t.Parallel()
	var plot report.Plot
	for range 1200 {
		_ = plot.Records([]history.Record{{Due: time.Second, Latency: time.Millisecond, Outcome: history.OK}})
	}
	if got := len(plot.Dots()); got != 1200 {
		t.Errorf("kept %d of 1,200 requests", got)
	}
}

func TestThinningHidesNothingThatStandsOut(t *testing.T) {
	t.Parallel()
	const requests = 100_000
	for seed, origin := range []time.Duration{0, -time.Hour, 50 * 365 * 24 * time.Hour} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		gap := time.Duration(1+random.IntN(50_000)) * time.Microsecond
		lone := map[int]history.Record{
			random.IntN(30_000):          {Outcome: history.Transport, Latency: time.Millisecond},
			30_000 + random.IntN(10_000): {Outcome: history.Unsent},
			40_000 + random.IntN(10_000): {Outcome: history.OK, Latency: 9 * time.Second},
			50_000 + random.IntN(10_000): {Outcome: history.OK, Latency: 3 * time.Hour},
			60_000 + random.IntN(10_000): {Outcome: history.OK, Latency: time.Millisecond, Retries: 1},
		}
		var plot report.Plot
		for _, i := range random.Perm(requests) {
			r, ok := lone[i]
			if !ok {
				r.Outcome = history.OK
				r.Latency = time.Duration(50<<random.IntN(14)) * time.Duration(1000+random.IntN(1000))
			}
			if i >= 80_000 && i < 80_100 {
				r.Outcome = history.HTTP
			}
			r.Due = origin + time.Duration(i)*gap
			_ = plot.Records([]history.Record{r})
		}

		counts := map[history.Outcome]int64{}
		for _, dot := range plot.Dots() {
			counts[dot.Outcome] += dot.Count
		}
		if len(plot.Dots()) > 16_000 || counts[history.HTTP] != 100 || counts[history.OK] != requests-102 {
			t.Errorf("seed %d: %d dots stand for %v", seed, len(plot.Dots()), counts)
		}
		for i, r := range lone {
			want := report.Dot{
				Due: origin + time.Duration(i)*gap, Latency: r.Latency,
				Count: 1, Outcome: r.Outcome, Retried: r.Retries > 0,
			}
			if !slices.Contains(plot.Dots(), want) {
				t.Errorf("seed %d: lost %+v", seed, want)
			}
		}
	}
}

func BenchmarkPlot(b *testing.B) {
	random, batch := rand.New(rand.NewPCG(1, 1)), make([]history.Record, 1000)
	for i := range batch {
		latency := time.Duration(2e5 + 1e6*random.ExpFloat64())
		batch[i] = history.Record{Class: "fast", Outcome: history.OK, Latency: latency}
	}
	var plot report.Plot
	var due time.Duration
	b.ReportAllocs()
	for b.Loop() {
		for i := range batch {
			due += 12 * time.Microsecond
			batch[i].Due = due
		}
		_ = plot.Records(batch)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(batch)), "ns/record")
}
