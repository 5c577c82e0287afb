//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/montanaflynn/stats"
)

// tool is one way to send a load.
type tool struct {
	name    string
	command []string
	stdin   string
	anyCore bool // nginx is idle, so it may use that core too
}

// sample is what one run of a tool cost, for the whole process.
type sample struct {
	requests  float64 // by nginx's count
	wall, cpu time.Duration
	peakMiB   float64
	summary   summary // loadcheck's own; zero for other tools
}

type summary struct {
	Counts struct{ Scheduled, OK, Unsent float64 }
	Lag    struct{ P50, P99 float64 } `json:"lag_ms"`
}

func (s sample) cpuEach() float64 { return float64(s.cpu.Microseconds()) / s.requests }

func (s sample) rate() float64 { return s.requests / s.wall.Seconds() }

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func (b *bench) measure(t tool) (s sample, err error) {
	before, err := b.nginx.Requests()
	if err != nil {
		return s, err
	}
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cores := generatorCore
	if t.anyCore {
		cores += "," + serverCore
	}
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", cores}, t.command...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(t.stdin), &stdout, &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	// The rusage peak would include this process's memory from before the exec.
	for running := true; running; {
		select {
		case err = <-done:
			running = false
		case <-time.After(50 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := highWaterMark.FindSubmatch(status); match != nil {
				kib, _ := strconv.ParseFloat(string(match[1]), 64)
				s.peakMiB = kib / 1024
			}
		}
	}
	s.wall, s.cpu = time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	const inconclusive = 3 // some were unsent, which the tables show
	if ours := t.command[0] == b.loadcheck; ours && (err == nil || cmd.ProcessState.ExitCode() == inconclusive) {
		err = json.Unmarshal(stdout.Bytes(), &s.summary)
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w\n%s", t.name, err, &stderr)
	}
	after, err := b.nginx.Requests()
	s.requests = float64(after - before)
	return s, err
}

// interleave gives each tool its turn in every round, so that a slow spell of
// the machine falls on all alike. The samples are by tool, then by round.
func (b *bench) interleave(tools ...tool) ([][]sample, error) {
	samples := make([][]sample, len(tools))
	for range b.repeat {
		for i, t := range tools {
			s, err := b.measure(t)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], s)
		}
	}
	return samples, nil
}

func figures(samples []sample, of func(sample) float64) (all stats.Float64Data) {
	for _, s := range samples {
		all = append(all, of(s))
	}
	return all
}

func median(samples []sample, of func(sample) float64) float64 {
	m, _ := figures(samples, of).Median()
	return m
}

// ratios gives the median and range of a figure against base's, round by round.
func ratios(samples, base []sample, of func(sample) float64) string {
	all := figures(samples, of)
	for round := range all {
		all[round] /= of(base[round])
	}
	mid, _ := all.Median()
	low, _ := all.Min()
	high, _ := all.Max()
	return fmt.Sprintf("%.2f (%.2f–%.2f)", mid, low, high)
}

func table(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
