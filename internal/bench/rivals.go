//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	connections = 64
	// The other tools send a fixed id, so that nginx does the same work for all.
	idHeader = "X-Request-ID: 00000000-0000-4000-8000-000000000000"
)

func (b *bench) url() string { return "http://" + b.nginx.HTTP + "/" }

func (b *bench) ours(name string, rps int, url string, more ...string) tool {
	return tool{name: name, command: append([]string{
		b.loadcheck, url, "--rps", strconv.Itoa(rps), "--dur", b.dur.String(), "--concurrency", strconv.Itoa(connections), "-k", "--json", "-",
	}, more...)}
}

func (b *bench) wrk() tool {
	return tool{name: "wrk, unpaced", command: []string{"wrk", "-t1", "-c", strconv.Itoa(connections), "-d", b.dur.String(), "-H", idHeader, b.url()}}
}

func (b *bench) bombardier(rps int) tool {
	return tool{name: "bombardier", command: []string{
		"bombardier", "-c", strconv.Itoa(connections), "-d", b.dur.String(), "-r", strconv.Itoa(rps), "-H", idHeader, "-p", "r", b.url(),
	}}
}

func (b *bench) hey(rps int) tool {
	return tool{name: "hey", command: []string{
		"hey", "-c", strconv.Itoa(connections), "-z", b.dur.String(), "-q", fmt.Sprint(float64(rps) / connections), "-disable-compression", "-H", idHeader, b.url(),
	}}
}

// vegeta reads each body but keeps none, and its results are thrown away.
func (b *bench) vegeta(rps int, url string, more ...string) tool {
	return tool{name: "vegeta", stdin: "GET " + url, command: append([]string{
		"vegeta", "attack", "-rate", strconv.Itoa(rps), "-duration", b.dur.String(), "-max-workers", strconv.Itoa(connections), "-insecure",
		"-header", idHeader, "-header", "Accept-Encoding: identity", "-max-body", "0", "-output", os.DevNull,
	}, more...)}
}

// versus prints what each tool costs, against the first.
func (b *bench) versus(title string, tools ...tool) ([][]sample, error) {
	samples, err := b.interleave(tools...)
	if err != nil {
		return nil, err
	}
	table(title, "", "requests a second", "unsent", "CPU µs each", "CPU against "+tools[0].name, "peak MiB")
	for i, own := range samples {
		unsent := ""
		if tools[i].command[0] == b.loadcheck {
			total, _ := figures(own, func(s sample) float64 { return s.summary.Counts.Unsent }).Sum()
			unsent = human.Number(total)
		}
		row(tools[i].name, human.Number(median(own, sample.rate)), unsent, human.Number(median(own, sample.cpuEach)),
			ratios(own, samples[0], sample.cpuEach), fmt.Sprintf("%.0f", median(own, func(s sample) float64 { return s.peakMiB })))
	}
	return samples, nil
}

func (b *bench) high() error {
	rps := b.highRPS
	files := []string{"--csv", filepath.Join(b.dir, "run.csv"), "--log", filepath.Join(b.dir, "run.jsonl")}
	samples, err := b.versus(human.Count(rps)+" requests a second asked", b.wrk(), b.ours("loadcheck", rps, b.url()),
		b.ours("loadcheck `--csv --log`", rps, b.url(), files...), b.bombardier(rps), b.hey(rps), b.vegeta(rps, b.url()))
	if err == nil {
		fmt.Printf("\nCPU with `--csv --log` against without: %s\n", ratios(samples[2], samples[1], sample.cpuEach))
	}
	return err
}

func (b *bench) peak() error {
	samples, err := b.versus("As fast as each can", b.vegeta(0, b.url()), b.wrk(), b.ours("loadcheck, 200,000 asked", 200_000, b.url(), "--max-lag", "1m"))
	if err == nil {
		fmt.Printf("\nloadcheck's rate against vegeta's: %s\n", ratios(samples[2], samples[0], sample.rate))
	}
	return err
}

func (b *bench) moderate() error {
	const rps = 10_000
	_, err := b.versus("10,000 requests a second asked", b.bombardier(rps), b.ours("loadcheck", rps, b.url()), b.hey(rps), b.vegeta(rps, b.url()))
	return err
}

func (b *bench) kinds() error {
	table("Other kinds of load", "", "asked", "loadcheck sent", "vegeta sent", "loadcheck CPU µs", "vegeta CPU µs", "CPU against vegeta")
	for _, kind := range []struct {
		name, url    string
		rps          int
		ours, theirs []string
	}{
		{"fresh connections", b.url(), 5000, []string{"--conn", "fresh"}, []string{"-keepalive=false"}},
		{"TLS", "https://" + b.nginx.HTTPS + "/", 15_000, nil, nil},
		{"HTTP/2 over TLS", "https://" + b.nginx.H2 + "/", 15_000, []string{"--http2"}, nil},
		{"1 MiB bodies", b.url() + "big", 1000, nil, nil},
	} {
		samples, err := b.interleave(b.ours("loadcheck", kind.rps, kind.url, kind.ours...), b.vegeta(kind.rps, kind.url, kind.theirs...))
		if err != nil {
			return err
		}
		ours, theirs := samples[0], samples[1]
		sent := func(s sample) float64 { return s.requests / float64(kind.rps) / b.dur.Seconds() }
		row(kind.name, human.Count(kind.rps), human.Percent(median(ours, sent)), human.Percent(median(theirs, sent)),
			human.Number(median(ours, sample.cpuEach)), human.Number(median(theirs, sample.cpuEach)), ratios(ours, theirs, sample.cpuEach))
	}
	return nil
}
