//go:build linux

package main

import (
	"fmt"
	"path/filepath"

	"github.com/loadcheck/loadcheck/internal/lab/backend"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

func (b *bench) lag() error {
	table("The generator's own lag", "requests a second", "p50 µs", "p99 µs", "share of a core")
	for _, rps := range []int{20, 1000, 10_000} {
		samples, err := b.interleave(b.ours("loadcheck", rps, b.url()))
		if err != nil {
			return err
		}
		of := func(figure func(sample) float64) float64 { return median(samples[0], figure) }
		row(human.Count(rps), human.Number(1000*of(func(s sample) float64 { return s.summary.Lag.P50 })),
			human.Number(1000*of(func(s sample) float64 { return s.summary.Lag.P99 })),
			human.Percent(of(func(s sample) float64 { return s.cpu.Seconds() / s.wall.Seconds() })))
	}
	return nil
}

func (b *bench) memory() error {
	slow, stop, err := backend.Demo()
	if err != nil {
		return err
	}
	defer stop()
	table("Memory, one run each", "", "ok", "peak MiB")
	for _, t := range []tool{
		b.ours("one million requests", 80_000, b.url(), "--dur", "12.5s", "--max-lag", "5m"),
		b.ours("ten million requests", 80_000, b.url(), "--dur", "125s", "--max-lag", "5m"),
		b.ours("10,000 in flight", 3400, slow, "--mix", "slow:1", "--dur", "10s", "--concurrency", "12000"),
	} {
		s, err := b.measure(t)
		if err != nil {
			return err
		}
		row(t.name, human.Number(s.summary.Counts.OK), fmt.Sprintf("%.0f", s.peakMiB))
	}
	return nil
}

func (b *bench) report() error {
	log, csv := filepath.Join(b.dir, "run.jsonl"), filepath.Join(b.dir, "run.csv")
	if _, err := b.measure(b.ours("loadcheck", 80_000, b.url(), "--dur", "25s", "--max-lag", "5m", "--log", log, "--csv", csv)); err != nil {
		return err
	}
	tools := []tool{
		{name: "log", command: []string{b.loadcheck, "report", log, "--json", "-"}, anyCore: true},
		{name: "CSV", command: []string{b.loadcheck, "report", csv, "--json", "-"}, anyCore: true},
	}
	samples, err := b.interleave(tools...)
	if err != nil {
		return err
	}
	table("`loadcheck report` on two million records, with both cores", "from", "records a second", "peak MiB")
	for i, own := range samples {
		row(tools[i].name, human.Number(median(own, func(s sample) float64 { return s.summary.Counts.Scheduled / s.wall.Seconds() })),
			fmt.Sprintf("%.0f", median(own, func(s sample) float64 { return s.peakMiB })))
	}
	return nil
}
