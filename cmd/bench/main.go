//go:build linux

// Bench measures loadcheck beside other load generators, against one nginx, and
// prints the tables of docs/performance.md. It needs two idle cores.
//
//	go run ./cmd/bench [-repeat N] [-dur D] [-against BINARY] [SECTION...]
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
	dur       time.Duration
	rps       int    // zero lets each section choose
	loadcheck string // the binary that is measured
	against   string // another loadcheck binary, or empty
	dir       string
	nginx     *nginx.Server

	servesPayloads bool
}

type section struct {
	name string
	run  func(*bench) error
}

var sections = []section{
	{"high", (*bench).high},
	{"peak", (*bench).peak},
	{"moderate", (*bench).moderate},
	{"kinds", (*bench).kinds},
	{"http2", (*bench).http2},
	{"json", (*bench).json},
	{"gzip", (*bench).gzip},
	{"large", (*bench).large},
	{"baseline", (*bench).baseline},
	{"bombs", (*bench).bombs},
	{"neighbours", (*bench).neighbours},
	{"latency", (*bench).latency},
	{"streams", (*bench).streams},
	{"grpc", (*bench).grpc},
	{"memory", (*bench).memory},
	{"report", (*bench).report},
	{"watch", (*bench).watch},
	{"contention", (*bench).contention},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b := &bench{ctx: ctx}
	flag.IntVar(&b.repeat, "repeat", 5, "how many times each tool takes its turn")
	flag.DurationVar(&b.dur, "dur", 5*time.Second, "the length of one turn, in whole seconds")
	flag.IntVar(&b.rps, "rps", 0, "the `rate` for high, http2 and json, in place of a share of wrk's")
	flag.StringVar(&b.loadcheck, "binary", "", "the loadcheck `binary` to measure, in place of a build of this source")
	flag.StringVar(&b.against, "against", "", "another loadcheck `binary`, to take turns in high, http2 and json")
	flag.Parse()
	err := b.run(flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run runs the named sections, or all of them.
func (b *bench) run(names []string) (err error) {
	for _, name := range names {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			return fmt.Errorf("there is no section %q", name)
		}
	}
	if err := checkInstalled("nginx"); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "loadcheck-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.loadcheck == "" {
		if err := b.build(); err != nil {
			return err
		}
	}
	if b.nginx, err = nginx.Start(1e9, "taskset", "-c", serverCore); err != nil {
		return err
	}
	defer b.nginx.Stop()
	for _, s := range sections {
		if len(names) == 0 || slices.Contains(names, s.name) {
			if err := s.run(b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

func (b *bench) build() error {
	b.loadcheck = filepath.Join(b.dir, "loadcheck")
	build := exec.CommandContext(b.ctx, "go", "build", "-o", b.loadcheck,
		"github.com/loadcheck/loadcheck/cmd/loadcheck")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
