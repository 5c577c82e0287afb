//go:build unix

package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func TestAnInterruptWritesEverythingAndInventsNothing(t *testing.T) {
	t.Parallel()
	for name, signals := range map[string][]os.Signal{
		"once": {syscall.SIGTERM}, "twice": {syscall.SIGINT, syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRawServer(t, func(x *exchange) {
				if x.Request.URL.Path == "/hangs" {
					x.Hang()
				}
				x.Respond(200, "")
			})
			running := startJudging(t, server.URL, "--mix", "fast:1,hangs:1", "--rps", "50", "--dur", "1m",
				"--timeout", "1m")
			testkit.Eventually(t, "requests", func() bool { return server.Paths()["hangs"] >= 5 })
			for _, signal := range signals {
				_ = running.Signal(signal)
			}
			run := running.wait()
			run.want(t, 3, nil)
			hangs := run.Classes["hangs"].Counts
			if hangs["unsent"] != hangs["scheduled"] || hangs["unsent"] < server.Paths()["hangs"] ||
				run.Reasons["interrupted"] != run.Counts["unsent"] ||
				run.Counts["transport"] != 0 || run.Complete || run.Counts["scheduled"] != int(run.Duration/20)+1 {
				t.Errorf("after %v ms: %v, hangs %v; the server saw %v", run.Duration, run.Counts, hangs,
					server.Paths())
			}
		})
	}
}

func TestTheLogSurvivesAKill(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *exchange) {
		if x.Nth == 3 {
			x.Hang() // a request that never ends must not hold back later ones
		}
		x.Respond(200, "")
	})
	log := filepath.Join(t.TempDir(), "run.jsonl")
	running := bin.Start(t, server.URL, "--log", log, "--rps", "10", "--timeout", "1m")
	testkit.Eventually(t, "records in the log", func() bool {
		text, _ := os.ReadFile(log)
		return strings.Count(string(text), `"ok"`) >= 6
	})
	_ = running.Kill()
	running.Result()
	if report := bin.Run(t, "report", log); report.Code != 3 || !strings.Contains(report.Stdout, "cut short") {
		t.Errorf("%+v", report)
	}
}

func TestAFullDiskIsAnError(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	server := testkit.NewRawServer(t, responds(200, ""))
	for _, flag := range []string{
		"--json", "--csv", "--timeline", "--log", "--html", "--junit", "--markdown", "--hlog",
	} {
		run := bin.Run(t, server.URL, "--dur", "100ms", flag, "/dev/full")
		if run.Code != 2 || strings.Count(run.Stderr, "no space left") != 1 || !strings.Contains(run.Stderr, flag) {
			t.Errorf("%s: %+v", flag, run)
		}
	}
}

// limited runs the binary under a ulimit.
func limited(t *testing.T, limit string, args ...string) (output string, code int) {
	cmd := exec.CommandContext(t.Context(), "sh",
		append([]string{"-c", "ulimit " + limit + ` && exec "$@"`, "sh", string(bin)}, args...)...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestADiskThatFillsEndsTheRun(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, responds(200, ""))
	out, code := limited(t, "-f 16", server.URL, "--rps", "200", "--dur", "1m", "--csv",
		filepath.Join(t.TempDir(), "run.csv"), "--json", "-")
	if code != 2 || strings.Count(out, "file too large") != 1 || !strings.Contains(out, `"inconclusive"`) {
		t.Errorf("exit %d\n%s", code, out)
	}
}

func TestOurLackOfDescriptorsIsNotTheServersFault(t *testing.T) {
	t.Parallel()
	server := testkit.NewRawServer(t, func(x *exchange) {
		time.Sleep(2 * time.Second)
		x.Respond(200, "")
	})
	out, code := limited(t, "-n 32", server.URL, "--rps", "200", "--dur", "500ms", "--max-lag", "1m", "--json", "-")
	if code != 3 || !strings.Contains(out, `"local"`) {
		t.Errorf("exit %d\n%s", code, out)
	}
}

func TestAStoppedGeneratorBlamesNobody(t *testing.T) {
	t.Parallel()
	const quick, longerThanTheStop = 300 * time.Millisecond, 3 * time.Second
	for name, c := range map[string]struct {
		serverTakes time.Duration
		args        []string
	}{
		"past the timeout":   {quick, []string{"--timeout", "1s"}},
		"within the timeout": {quick, []string{"--assert", "stall<=1s"}},
		"still in flight":    {longerThanTheStop, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.NewRawServer(t, func(x *exchange) {
				time.Sleep(c.serverTakes)
				x.Respond(200, "")
			})
			running := startJudging(t, append(c.args, server.URL, "--dur", "4s", "--max-lag", "500ms")...)
			testkit.Eventually(t, "requests", func() bool { return len(server.IDs()) >= 20 })
			_ = running.Signal(syscall.SIGSTOP)
			time.Sleep(2 * time.Second)
			_ = running.Signal(syscall.SIGCONT)
			run := running.wait()
			run.want(t, 3, nil)
			if run.Counts["transport"] > 0 || !strings.Contains(run.Stdout, "stopped running") {
				t.Errorf("%v\n%s", run.Reasons, run.Stdout)
			}
			// A quick response may have its time from the kernel, and so be ok.
			if c.serverTakes == longerThanTheStop && run.Reasons["local"] == 0 {
				t.Errorf("requests that were in flight all through the stop were timed: %v", run.Reasons)
			}
		})
	}
}
