//go:build unix

package lab

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// brief is an experiment of two seconds, for a test to add a deploy to.
const brief = `
title: Brief
proxy: haproxy
replicas: [a]
mix: [{class: fast, path: /fast}]
timing: {dur: 0s, deploy-at: 1s, stable-for: 500ms}
`

func TestARunThatProvesNothingIsAnError(t *testing.T) {
	t.Parallel()
	needProxy(t, "haproxy")
	want := map[string]string{
		"not-routed":    "did not see the version change to v2",
		"never-used":    "none of the load has reached b",
		"started-twice": "running already",
		"bad-flag":      "unknown flag --no-such",
		"bad-config":    "no-such-keyword",
		"died":          "backend b ended",
	}
	cmd := newLabCommand(t, "--repeat=1", "--parallel=6", "--json=-", writeExperiment(t, "idle.yaml", brief+`
expect: [errors==0]
cases:
  - {name: not-routed, deploy: [{start: b, version: v2}], expect-version: v2}
  - {name: never-used, deploy: [{start: b, version: v2}, stop: b]}
  - {name: started-twice, deploy: [{start: a, version: v2}]}
  - {name: bad-flag, deploy: [{start: b, version: v2, serve: [--no-such]}]}
  - {name: bad-config, deploy: [sleep: 1s], config: {backend: no-such-keyword}}
  - {name: died, deploy: [{start: b, version: v2, serve: [--crash-after=200ms]}, sleep: 1s]}
`))
	if code := cmd.finish(); code != 3 || !strings.Contains(cmd.stderr.String(), "No conclusion") {
		t.Errorf("exit %d\n%s", code, &cmd.stderr)
	}
	for _, run := range cmd.report().Experiments[0].Runs {
		if !strings.Contains(run.Error, want[run.Case]) {
			t.Errorf("%s: the error is %q, want %q", run.Case, run.Error, want[run.Case])
		}
		delete(want, run.Case)
	}
	if len(want) > 0 {
		t.Errorf("these did not run: %v", want)
	}
}

func TestAFindingThatDoesNotHoldFailsAndKeptRunsCanBeJudgedAgain(t *testing.T) {
	t.Parallel()
	needProxy(t, "haproxy")
	kept := t.TempDir()
	page := filepath.Join(kept, "lab.html")
	file := writeExperiment(t, "wrong.yaml", brief+`
finding: Every request <b>fails</b>.
deploy: [{start: b, version: v2}, route: [b], drain: a, stop: a]
expect-version: v2
expect: [ok==0]
`)
	cmd := newLabCommand(t, "--repeat=2", "--parallel=2", "--json=-", "--html", page, "--keep", kept, file)
	const want = "NOT as expected: all runs together should have ok==0"
	if code := cmd.finish(); code != 1 || !strings.Contains(cmd.stderr.String(), want) {
		t.Errorf("exit %d\n%s", code, &cmd.stderr)
	}
	if html, _ := os.ReadFile(page); !strings.Contains(string(html), "Every request &lt;b&gt;fails") {
		t.Error("the page does not show the finding as text")
	}
	run := cmd.report().Experiments[0].Runs[1]
	var again savedRun
	if err := json.Unmarshal([]byte(bin.Run(t, "report", "--json", "-", run.Log).Stdout), &again.Summary); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(again.Summary.Counts, run.Summary.Counts) || again.Summary.Retries.ExecutedTwice == nil {
		t.Errorf("the kept log gives %+v, but the run gave %+v", again.Summary, run.Summary)
	}
	config, _ := os.ReadFile(filepath.Join(kept, "wrong", "default", "run-2", "2-haproxy.cfg"))
	if !strings.Contains(string(config), "server b 127.0.0.1:") {
		t.Errorf("the second config was kept as %q", config)
	}
}

func TestNoProcessOutlivesASignal(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("finds processes in /proc")
	}
	needProxy(t, "haproxy")
	needProxy(t, "nginx")
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 3, syscall.SIGKILL: -1} {
		cmd := newLabCommand(t, "--parallel=2", "haproxy-lame-duck", "nginx-killed")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		// Each has a master, a worker and two backends.
		testkit.Eventually(t, "the proxies to start", func() bool { return len(cmd.children()) >= 8 })
		_ = cmd.Process.Signal(signal)
		if code := cmd.finish(); code != want {
			t.Errorf("%s: exit %d, want %d\n%s", signal, code, want, &cmd.stderr)
		}
	}
}

func TestAServerThatIgnoresSIGTERMEndsWithAKilledLab(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("finds processes in /proc")
	}
	dir := writeFolder(t, map[string]string{
		"deaf/stack.yaml": `{driver: command, command: ./serve.sh, log: {began: began, answered: answered}}`,
		"deaf/serve.sh":   "#!/bin/sh\ntrap '' TERM\nsleep 60 & sleep 60 & wait\n",
		"deaf.yaml": `
title: Deaf
stack: ./deaf
replicas: [a]
mix: [{class: fast, path: /fast}]
deploy: [sleep: 1s]
expect: [errors==0]`,
	})
	cmd := newLabCommand(t, "--repeat=1", filepath.Join(dir, "deaf.yaml"))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the server and its workers", func() bool { return len(cmd.children()) >= 3 })
	_ = cmd.Process.Kill()
	cmd.finish() // checks that nothing is left
}

func TestMissingProxiesAreNamedWithHowToInstallThem(t *testing.T) {
	t.Parallel()
	cmd := newLabCommand(t, "nginx", "traefik-rolling")
	cmd.Env = append(cmd.Env, "PATH="+t.TempDir())
	code, said := cmd.finish(), cmd.stderr.String()
	if code != 2 || strings.Count(said, "apt-get install nginx") != 1 ||
		!strings.Contains(said, "conda-forge traefik") {
		t.Errorf("exit %d\n%s", code, said)
	}
}

func TestBadUsageIsRefusedBeforeAnyRun(t *testing.T) {
	t.Parallel()
	needProxy(t, "nginx")
	precious := writeExperiment(t, "precious.json", "precious")
	for want, args := range map[string][]string{
		"did you mean nginx-killed?": {"nginx-kiled"},
		"from 1 to 1,000":            {"--repeat=0"},
		"cannot keep":                {"nginx", "--json", precious, "--keep", filepath.Join(precious, "runs")},
		"lab.html":                   {"nginx", "--json", precious, "--html", filepath.Join(precious, "lab.html")},
	} {
		if cmd := newLabCommand(t, args...); cmd.finish() != 2 || !strings.Contains(cmd.stderr.String(), want) {
			t.Errorf("%q: %s, want exit 2 and %q\n%s", args, cmd.ProcessState, want, &cmd.stderr)
		}
	}
	if text, _ := os.ReadFile(precious); string(text) != "precious" {
		t.Errorf("an existing output now holds %q", text)
	}
}
