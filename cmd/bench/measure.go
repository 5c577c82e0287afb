//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// sample is what one run of a tool cost, for the whole process.
type sample struct {
	requests  float64 // by the server's count
	wall, cpu time.Duration
	peakKiB   float64
	summary   summary // loadcheck's own; zero for other tools
}

type summary struct {
	Counts struct{ Scheduled, OK, Unsent float64 }
	Lag    quantiles `json:"lag_ms"`
	// Latency is of all requests, and Classes has it for each class of a mix.
	Latency quantiles `json:"latency_ms"`
	Classes map[string]struct {
		Latency quantiles `json:"latency_ms"`
	}
	Connections struct{ Opened float64 }
	Checks      map[string]float64
	Unchecked   map[string]float64 `json:"checks_too_large"`
}

type quantiles struct{ P50, P99 float64 }

func (s sample) cpuEach() float64 { return float64(s.cpu.Microseconds()) / s.requests }

func (s sample) coreShare() float64 { return s.cpu.Seconds() / s.wall.Seconds() }

func (s sample) rate() float64 { return s.requests / s.wall.Seconds() }

func (s sample) unsent() float64 { return s.summary.Counts.Unsent }

func (s sample) peakMiB() float64 { return math.Round(s.peakKiB / 1024) }

// measure runs a tool once. It is an error if a loadcheck saw a failure.
func (b *bench) measure(t tool) (s sample, err error) {
	if t.inProcess != nil {
		return t.inProcess()
	}
	served := b.nginx.Requests
	if t.served != nil {
		served = t.served
	}
	before, err := served()
	if err != nil {
		return s, err
	}
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Minute)
	defer cancel()
	cores := generatorCore
	if t.bothCores {
		cores += "," + serverCore
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", cores}, t.command...)...)
	cmd.Stdin = strings.NewReader(t.stdin)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	s.peakKiB, err = waitWatchingMemory(cmd)
	s.wall = time.Since(start)
	s.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	const inconclusive = 3 // some were unsent, which the tables show
	if t.ours && (err == nil || cmd.ProcessState.ExitCode() == inconclusive) {
		err = json.Unmarshal(stdout.Bytes(), &s.summary)
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w\n%s", t.name, err, &stderr)
	}
	after, err := served()
	s.requests = float64(after - before)
	return s, err
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// waitWatchingMemory reads the peak from /proc, because the one in rusage would
// include this process's memory from before the exec.
func waitWatchingMemory(cmd *exec.Cmd) (peakKiB float64, err error) {
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			return peakKiB, err
		case <-time.After(50 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := highWaterMark.FindSubmatch(status); match != nil {
				peakKiB, _ = strconv.ParseFloat(string(match[1]), 64)
			}
		}
	}
}

// interleave gives each tool its turn in every round, so that a slow spell of
// the machine falls on all alike. The results are in the order of the tools.
func (b *bench) interleave(tools ...tool) ([]rounds, error) {
	if err := checkTools(tools); err != nil {
		return nil, err
	}
	results := make([]rounds, len(tools))
	for range b.repeat {
		if err := b.takeTurns(tools, results); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// takeTurns runs each tool once, and adds its sample to its results.
func (b *bench) takeTurns(tools []tool, results []rounds) error {
	for i, t := range tools {
		s, err := b.measure(t)
		if err != nil {
			return err
		}
		results[i] = append(results[i], s)
	}
	return nil
}

const pacedShare = 0.7

// compareBeside is compare for a tool that sends as fast as it can, and others that
// are asked for 70% of the rate that it reached in the same round, or for -rps.
func (b *bench) compareBeside(title string, unpaced tool, paced func(rps int) []tool) ([]rounds, error) {
	tools := append([]tool{unpaced}, b.withOtherBuild(paced(0))...)
	if err := checkTools(tools); err != nil {
		return nil, err
	}
	results := make([]rounds, len(tools))
	for round := range b.repeat {
		if err := b.takeTurns(tools[:1], results); err != nil {
			return nil, err
		}
		rps := cmp.Or(b.rps, int(pacedShare*results[0][round].rate()))
		if err := b.takeTurns(b.withOtherBuild(paced(rps)), results[1:]); err != nil {
			return nil, err
		}
	}
	printCosts(title, tools, results)
	return results, nil
}

// withOtherBuild follows each loadcheck with the build that -against names.
func (b *bench) withOtherBuild(tools []tool) (all []tool) {
	for _, t := range tools {
		if all = append(all, t); t.ours && b.against != "" {
			t.name, t.command = "The same with the other build", append([]string{b.against}, t.command[1:]...)
			all = append(all, t)
		}
	}
	return all
}

// rounds holds one tool's samples, one from each round.
type rounds []sample

func (r rounds) figures(figure func(sample) float64) (all stats.Float64Data) {
	for _, s := range r {
		all = append(all, figure(s))
	}
	return all
}

func (r rounds) median(figure func(sample) float64) float64 {
	median, _ := r.figures(figure).Median()
	return median
}

// cell gives a figure's median.
func (r rounds) cell(figure func(sample) float64) string { return human.Number(r.median(figure)) }

// ratio gives the median and the range of a figure divided by base's, round by round.
func (r rounds) ratio(base rounds, figure func(sample) float64) string {
	ratios := r.figures(figure)
	for round := range ratios {
		ratios[round] /= figure(base[round])
	}
	median, _ := ratios.Median()
	low, _ := ratios.Min()
	high, _ := ratios.Max()
	return fmt.Sprintf("%.2f (%.2f–%.2f)", median, low, high)
}

func table(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// compare measures the tools in turns, and prints what each costs against the first.
func (b *bench) compare(title string, tools ...tool) ([]rounds, error) {
	results, err := b.interleave(tools...)
	if err != nil {
		return nil, err
	}
	printCosts(title, tools, results)
	return results, nil
}

func printCosts(title string, tools []tool, results []rounds) {
	table(title, "", "requests a second", "unsent", "CPU µs each", "CPU against "+tools[0].name, "peak MiB")
	for i, own := range results {
		unsent := ""
		if tools[i].ours {
			unsent = own.cell(sample.unsent)
		}
		row(tools[i].name, own.cell(sample.rate), unsent, own.cell(sample.cpuEach),
			own.ratio(results[0], sample.cpuEach), own.cell(sample.peakMiB))
	}
}
