//go:build linux

// Bench measures loadcheck beside other load generators, against one nginx, and
// prints the tables of docs/performance.md. It needs two idle cores.
//
//	go run ./internal/bench [-repeat N] [-dur D] [-rps N] [SECTION...]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/nginx"
)

const generatorCore, serverCore = "0", "1"

type bench struct {
	ctx       context.Context
	repeat    int
	highRPS   int
	dur       time.Duration
	dir       string
	loadcheck string
	nginx     *nginx.Server
}

type section struct {
	name string
	run  func(*bench) error
}

func sections() []section {
	return []section{
		{"high", (*bench).high}, {"peak", (*bench).peak}, {"moderate", (*bench).moderate}, {"kinds", (*bench).kinds},
		{"lag", (*bench).lag}, {"memory", (*bench).memory}, {"report", (*bench).report}, {"contention", (*bench).contention},
	}
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{ctx: ctx}
	flag.IntVar(&b.repeat, "repeat", 5, "how many times each tool takes its turn")
	flag.DurationVar(&b.dur, "dur", 5*time.Second, "the length of one turn, in whole seconds")
	flag.IntVar(&b.highRPS, "rps", 80_000, "the rate of the section high")
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(sections(), func(s section) bool { return s.name == name }) {
			return fmt.Errorf("there is no section %q", name)
		}
	}
	if err := checkTools(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "loadcheck-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.loadcheck = filepath.Join(b.dir, "loadcheck")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", b.loadcheck, "github.com/loadcheck/loadcheck/cmd/loadcheck").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	if b.nginx, err = nginx.Start(1e9, "taskset", "-c", serverCore); err != nil {
		return err
	}
	defer b.nginx.Stop()
	for _, s := range sections() {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), s.name) {
			if err := s.run(b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

func checkTools() error {
	for tool, install := range map[string]string{
		"nginx": "apt-get install nginx-light", "wrk": "apt-get install wrk", "hey": "apt-get install hey",
		"vegeta":     "go install github.com/tsenart/vegeta/v12@v12.13.0",
		"bombardier": "go install github.com/codesenberg/bombardier@v1.2.6",
	} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%s is not on PATH: %s", tool, install)
		}
	}
	return nil
}
