//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/demo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
)

// The sections in this file measure loadcheck with no other tool beside it.

// latency shows how much of the reported latency is loadcheck's own. nginx takes
// about the same time at each rate, so any rise is the generator's.
func (b *bench) latency() error {
	var tools []tool
	for _, rps := range []int{1000, 2500, 5000, 10_000, 20_000} {
		tools = append(tools, b.ours(human.Count(rps), rps, b.url("/"), "--concurrency", defaultConcurrency))
	}
	tools = append(tools, b.ours("5,000 over TLS", 5000, "https://"+b.nginx.HTTPS, "--concurrency", defaultConcurrency))
	results, err := b.interleave(tools...)
	if err != nil {
		return err
	}
	table("Reported latency and the generator's own lag, in µs",
		"requests a second", "latency p50", "lag p50", "lag p99", "connections", "share of a core")
	for i, own := range results {
		row(tools[i].name,
			own.cell(func(s sample) float64 { return 1000 * s.summary.Latency.P50 }),
			own.cell(func(s sample) float64 { return 1000 * s.summary.Lag.P50 }),
			own.cell(func(s sample) float64 { return 1000 * s.summary.Lag.P99 }),
			own.cell(func(s sample) float64 { return s.summary.Connections.Opened }),
			human.Percent(own.median(sample.coreShare)))
	}
	return nil
}

func (b *bench) memory() error {
	slow, stop, err := demo.Demo()
	if err != nil {
		return err
	}
	defer stop()
	table("Memory, one run each", "", "ok", "peak MiB")
	for _, t := range []tool{
		b.ours("200,000 requests", 80_000, b.url("/"), "--dur", "2.5s", "--max-lag", "5m"),
		b.ours("Two million requests", 80_000, b.url("/"), "--dur", "25s", "--max-lag", "5m"),
		b.ours("10,000 in flight", 3400, slow, "--mix", "slow:1", "--dur", "10s", "--concurrency", "12000"),
	} {
		s, err := b.measure(t)
		if err != nil {
			return err
		}
		row(t.name, human.Number(s.summary.Counts.OK), human.Number(s.peakMiB()))
	}
	return nil
}

func (b *bench) report() error {
	csv, log, flags := b.fileFlags()
	flags = append(flags, "--dur", "12.5s", "--max-lag", "5m")
	if _, err := b.measure(b.ours("loadcheck", 80_000, b.url("/"), flags...)); err != nil {
		return err
	}
	read := func(name, file string) tool {
		command := []string{b.loadcheck, "report", file, "--json", "-"}
		return tool{name: name, command: command, ours: true, bothCores: true}
	}
	tools := []tool{read("A log", log), read("A CSV", csv)}
	results, err := b.interleave(tools...)
	if err != nil {
		return err
	}
	table("`loadcheck report` on one million records, with both cores", "from", "records a second", "peak MiB")
	for i, own := range results {
		speed := own.cell(func(s sample) float64 { return s.summary.Counts.Scheduled / s.wall.Seconds() })
		row(tools[i].name, speed, own.cell(sample.peakMiB))
	}
	return nil
}

// contention profiles a run in this process, at a rate that takes two lanes.
func (b *bench) contention() error {
	plan := loadcheck.Plan{Load: loadgen.DefaultConfig()}
	plan.Load.Requests = []loadgen.Request{{URL: b.url("/")}}
	plan.Load.RPS = 55_000
	plan.Load.Duration = b.dur
	plan.Load.Concurrency = 2 * connections
	plan.Load.MaxLag = time.Minute
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	summary, err := loadcheck.Run(b.ctx, plan)
	runtime.SetMutexProfileFraction(0)
	runtime.SetBlockProfileRate(0)
	if err != nil {
		return err
	}
	for _, name := range []string{"mutex", "block"} {
		file, err := os.Create(filepath.Join(b.dir, name+".prof"))
		if err != nil {
			return err
		}
		if err := errors.Join(pprof.Lookup(name).WriteTo(file, 0), file.Close()); err != nil {
			return err
		}
		fmt.Printf("\nThe %s profile of %s on two lanes, in waits\n\n",
			name, human.Plural(summary.Counts.OK, "request"))
		top := exec.CommandContext(b.ctx, "go", "tool", "pprof",
			"-top", "-nodecount=8", "-sample_index=contentions", "-show=loadcheck", file.Name())
		top.Stdout, top.Stderr = os.Stdout, os.Stderr
		if err := top.Run(); err != nil {
			return err
		}
	}
	return nil
}
