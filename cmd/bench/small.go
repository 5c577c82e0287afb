//go:build linux

package main

import (
	"fmt"
	"path/filepath"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// The sections in this file compare tools on a body of about 100 bytes.

func asked(rps int) string { return human.Count(rps) + " requests a second asked" }

func (b *bench) fileFlags() (csv, log string, flags []string) {
	csv, log = filepath.Join(b.dir, "run.csv"), filepath.Join(b.dir, "run.jsonl")
	return csv, log, []string{"--csv", csv, "--log", log}
}

func (b *bench) high() error {
	url := b.url("/")
	_, _, files := b.fileFlags()
	_, err := b.compareBeside("Small bodies", b.wrk(url), func(rps int) []tool {
		return []tool{
			b.ours("loadcheck", rps, url), b.ours("loadcheck `--csv --log`", rps, url, files...),
			b.bombardier(rps, url), b.hey(rps, url), b.vegeta(rps, url),
		}
	})
	return err
}

func (b *bench) peak() error {
	url := b.url("/")
	results, err := b.compare("As fast as each can", b.wrk(url), b.vegeta(0, url),
		b.ours("loadcheck, 150,000 asked", 150_000, url, "--max-lag", "1m"))
	if err == nil {
		fmt.Printf("\nloadcheck's rate against vegeta's: %s\n", results[2].ratio(results[1], sample.rate))
	}
	return err
}

func (b *bench) moderate() error {
	const rps = 10_000
	url := b.url("/")
	_, err := b.compare(asked(rps),
		b.bombardier(rps, url), b.ours("loadcheck", rps, url), b.hey(rps, url), b.vegeta(rps, url))
	return err
}

func (b *bench) http2() error {
	url := "https://" + b.nginx.H2 + "/"
	_, err := b.compareBeside("HTTP/2 over TLS", b.h2load(url), func(rps int) []tool {
		return []tool{b.ours("loadcheck", rps, url, "--http2")}
	})
	return err
}

func (b *bench) kinds() error {
	table("Other kinds of load",
		"", "asked", "loadcheck sent", "vegeta sent", "loadcheck CPU µs", "vegeta CPU µs", "CPU against vegeta")
	for _, kind := range []struct {
		name, url    string
		rps          int
		ours, theirs []string
	}{
		{"Fresh connections", b.url("/"), 5000, []string{"--conn", "fresh"}, []string{"-keepalive=false"}},
		{"TLS", "https://" + b.nginx.HTTPS + "/", 15_000, nil, nil},
		{"1 MiB bodies, not JSON", b.url("/big"), 1000, nil, nil},
	} {
		results, err := b.interleave(
			b.ours("loadcheck", kind.rps, kind.url, kind.ours...), b.vegeta(kind.rps, kind.url, kind.theirs...))
		if err != nil {
			return err
		}
		ours, theirs := results[0], results[1]
		sent := func(s sample) float64 { return s.requests / float64(kind.rps) / b.dur.Seconds() }
		row(kind.name, human.Count(kind.rps), human.Percent(ours.median(sent)), human.Percent(theirs.median(sent)),
			ours.cell(sample.cpuEach), theirs.cell(sample.cpuEach), ours.ratio(theirs, sample.cpuEach))
	}
	return nil
}
