//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/loadgen"
)

const (
	connections = 64
	// The other tools send a fixed id, so that nginx does the same work for all.
	idName, idValue = "X-Request-ID", "00000000-0000-4000-8000-000000000000"
	idHeader        = idName + ": " + idValue
)

// defaultConcurrency is for the sections in which connections must be free to pile up.
var defaultConcurrency = strconv.Itoa(loadgen.DefaultConfig().Concurrency)

var installHints = map[string]string{
	"nginx":      "apt-get install nginx-light",
	"wrk":        "apt-get install wrk",
	"hey":        "apt-get install hey",
	"h2load":     "apt-get install nghttp2-client",
	"k6":         "micromamba install -c conda-forge k6",
	"vegeta":     "go install github.com/tsenart/vegeta/v12@v12.13.0",
	"bombardier": "go install github.com/codesenberg/bombardier@v1.2.6",
}

func checkInstalled(program string) error {
	_, err := exec.LookPath(program)
	if hint, known := installHints[program]; err != nil && known {
		return fmt.Errorf("%s is not on PATH: %s", program, hint)
	}
	return err
}

func checkTools(tools []tool) error {
	for _, t := range tools {
		if t.inProcess != nil {
			continue
		}
		if err := checkInstalled(t.command[0]); err != nil {
			return err
		}
	}
	return nil
}

// tool is one way to send a load.
type tool struct {
	name      string
	command   []string
	stdin     string
	ours      bool // it is a loadcheck, and prints its summary as JSON
	bothCores bool // nginx is idle, so it may use that core too
	// served, if set, returns how many requests another server than nginx has had so far.
	served func() (int64, error)
	// inProcess, if set, takes the tool's turn in place of a command.
	inProcess func() (sample, error)
}

func (b *bench) url(path string) string { return "http://" + b.nginx.HTTP + path }

// ours runs loadcheck. Flags in more override those that it sets.
func (b *bench) ours(name string, rps int, url string, more ...string) tool {
	return tool{name: name, ours: true, command: append([]string{
		b.loadcheck, url, "--rps", strconv.Itoa(rps), "--dur", b.dur.String(),
		"--concurrency", strconv.Itoa(connections), "-k", "--json", "-",
	}, more...)}
}

func (b *bench) wrk(url string) tool {
	return tool{name: "wrk", command: []string{
		"wrk", "-t1", "-c", strconv.Itoa(connections), "-d", b.dur.String(), "-H", idHeader, url,
	}}
}

// h2load sends as fast as it can, on the streams of one connection.
func (b *bench) h2load(url string) tool {
	return tool{name: "h2load", command: []string{
		"h2load", "-c1", "-m", strconv.Itoa(connections), "-D", b.dur.String(), "-H", idHeader, url,
	}}
}

func (b *bench) bombardier(rps int, url string) tool {
	return tool{name: "bombardier", command: []string{
		"bombardier", "-c", strconv.Itoa(connections), "-d", b.dur.String(), "-r", strconv.Itoa(rps),
		"-H", idHeader, "-p", "r", url,
	}}
}

func (b *bench) hey(rps int, url string) tool {
	return tool{name: "hey", command: []string{
		"hey", "-c", strconv.Itoa(connections), "-z", b.dur.String(), "-q", fmt.Sprint(float64(rps) / connections),
		"-disable-compression", "-H", idHeader, url,
	}}
}

// vegeta reads each body but keeps none, and its results are thrown away.
func (b *bench) vegeta(rps int, url string, more ...string) tool {
	return tool{name: "vegeta", stdin: "GET " + url, command: append([]string{
		"vegeta", "attack", "-rate", strconv.Itoa(rps), "-duration", b.dur.String(),
		"-max-workers", strconv.Itoa(connections), "-insecure", "-max-body", "0", "-output", os.DevNull,
		"-header", idHeader, "-header", "Accept-Encoding: identity",
	}, more...)}
}

// The threshold makes k6 fail if a body did not parse.
const k6Script = `
import http from "k6/http";
import { check } from "k6";
export const options = { thresholds: { checks: ["rate==1"] } };
export default function () {
	const response = http.get(%q, { headers: { %q: %q } });
	check(response, { version: (r) => r.json().version === "v1" });
}`

// k6 sends as fast as it can, and parses each body as JSON.
func (b *bench) k6(url string) tool {
	script := fmt.Sprintf(k6Script, url, idName, idValue)
	return k6Running("k6 with a JSON parse", script, "--vus", "8", "--duration", b.dur.String())
}

func k6Running(name, script string, flags ...string) tool {
	command := []string{"k6", "run", "--quiet", "--no-usage-report", "--address", "127.0.0.1:0"}
	return tool{name: name, stdin: script, command: slices.Concat(command, flags, []string{"-"})}
}
