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
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
)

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
