//go:build unix

package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// deployed is a server whose deploy is the creation of a file. It passes answer
// how many requests have come since, this one included.
func deployed(t *testing.T, answer func(x *exchange, since int)) (url, command string) {
	marker := filepath.Join(t.TempDir(), "deployed")
	var since atomic.Int32
	server := testkit.NewRawServer(t, func(x *exchange) {
		if _, err := os.Stat(marker); err != nil {
			x.Respond(200, "", "X-App-Version: v1", "X-Instance-ID: old")
		} else {
			answer(x, int(since.Add(1)))
		}
	})
	return server.URL, "touch '" + marker + "'"
}

func deployArgs(url, command string, more ...string) []string {
	return append([]string{url, "--rps", "40", "--concurrency", "1", "--deploy", command, "--deploy-at", "1s", anySpeed}, more...)
}

func TestACleanDeployRunsUntilItIsStable(t *testing.T) {
	t.Parallel()
	url, command := deployed(t, func(x *exchange, _ int) { x.Respond(200, "", "X-App-Version: v2", "X-Instance-ID: new") })
	run := judge(t, deployArgs(url, "echo rolling; "+command, "--stable-for", "1s", "--settle-timeout", "30s", "--expect-version", "v2")...)
	run.want(t, 0, nil)
	if run.Stability != "stable" || len(run.Versions) != 2 || run.Deploy.Start < 1000 || run.Duration < run.Deploy.End+1000 || run.Deploy.Output != "rolling" {
		t.Errorf("%s, %+v, %+v, ended at %v", run.Stability, run.Versions, run.Deploy, run.Duration)
	}
}

func TestAnOutageIsDatedByItsRequests(t *testing.T) {
	t.Parallel()
	url, command := deployed(t, func(x *exchange, since int) {
		if 12 < since && since <= 20 { // one that was due before the deploy would be dated by its end
			x.Respond(502, "")
		} else {
			x.Respond(200, "", "X-App-Version: v2", "X-Instance-ID: new")
		}
	})
	run := judge(t, deployArgs(url, command, "--stable-for", "1s", "--settle-timeout", "30s", "--assert", "outage<=200ms")...)
	run.want(t, 0, nil)
	if len(run.Outages) != 1 || run.Outages[0].Failed != 8 || run.Outages[0].End-run.Outages[0].Start != 200 || run.Duration < run.Outages[0].End+975 {
		t.Errorf("%+v, ended at %v", run.Outages, run.Duration)
	}
}

func TestTheLoadGoesOnPastAHangingRequest(t *testing.T) {
	t.Parallel()
	url, command := deployed(t, func(x *exchange, since int) {
		if since == 20 {
			x.Hang()
		}
		x.Respond(200, "", "X-App-Version: v2", "X-Instance-ID: new")
	})
	run := judge(t, deployArgs(url, command, "--concurrency", "9", "--stable-for", "3s", "--timeout", "5s", "--assert", "errors<=1")...)
	if run.want(t, 0, nil); run.Stability != "stable" || run.Reasons["timeout"] != 1 {
		t.Errorf("%s, %v", run.Stability, run.Reasons)
	}
}

func TestASavedGiveUpYieldsToOtherCriteria(t *testing.T) {
	t.Parallel()
	url, _ := deployed(t, nil)
	log := filepath.Join(t.TempDir(), "run.jsonl")
	judge(t, deployArgs(url, "true", "--stable-for", "500ms", "--expect-version", "v2", "--log", log)...).want(t, 1, nil)
	for flag, stability := range map[string]string{"--assert=errors==0": "unstable", "--expect-version=v1": "stable", "--stable-for=0": ""} {
		var again judged
		report := bin.Run(t, "report", log, flag, "--json", "-")
		if err := json.Unmarshal([]byte(report.Stdout), &again); err != nil || again.Stability != stability {
			t.Errorf("%s: %v, %+v", flag, err, report)
		}
	}
}

func TestDeploysThatMustNotPass(t *testing.T) {
	t.Parallel()
	same := func(x *exchange, _ int) { x.Respond(200, "", "X-App-Version: v1", "X-Instance-ID: old") }
	for name, c := range map[string]struct {
		answer    func(*exchange, int)
		after     string
		args      []string
		code      int
		stability string
	}{
		"did nothing":      {same, "", []string{"--stable-for", "500ms", "--expect-version", "v2"}, 1, "unstable"},
		"was there before": {same, "", []string{"--dur", "2s", "--expect-version", "v1"}, 3, ""},
		"command failed":   {same, "; exit 7", []string{"--dur", "2s"}, 3, ""},
		"outlasted load":   {same, "; sleep 1", []string{"--dur", "1.2s"}, 3, ""},
		"crash loop": {func(x *exchange, since int) {
			x.Respond(200, "", "X-App-Version: v2", fmt.Sprint("X-Instance-ID: ", since/8))
		}, "", []string{"--stable-for", "1s"}, 1, "unstable"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, command := deployed(t, c.answer)
			run := judge(t, deployArgs(url, command+c.after, c.args...)...)
			run.want(t, c.code, nil)
			if run.Stability != c.stability || run.Counts["ok"] != run.Counts["scheduled"] {
				t.Errorf("stability %q, %v", run.Stability, run.Counts)
			}
		})
	}
}

func TestStabilityIsUnverifiedWithoutInstanceIDs(t *testing.T) {
	t.Parallel()
	run := judge(t, deployArgs(testkit.NewRawServer(t, responds(200, "")).URL, "true", "--stable-for", "500ms")...)
	if run.want(t, 0, nil); run.Stability != "unverified" {
		t.Errorf("stability %q", run.Stability)
	}
	url := testkit.NewRawServer(t, responds(200, "")).URL
	judge(t, deployArgs(url, "true", "--stable-for=500ms", "--instance-header=X-Boot")...).want(t, 3, nil)
}

// sleeper returns a command that starts a child which ignores SIGTERM, and a
// function that waits for the child's process id.
func sleeper(t *testing.T) (command string, pid func() int) {
	file := filepath.Join(t.TempDir(), "pid")
	return fmt.Sprintf("trap '' TERM; sleep 60 & echo $! > '%s'", file), func() (pid int) {
		testkit.Eventually(t, "the child", func() bool {
			text, _ := os.ReadFile(file)
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid > 0
		})
		return pid
	}
}

// alive counts a process that nobody has reaped as ended.
func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func TestTheDeploysProcessGroup(t *testing.T) {
	t.Parallel()
	url := testkit.NewRawServer(t, responds(200, "")).URL
	t.Run("ends at the timeout", func(t *testing.T) {
		t.Parallel()
		command, pid := sleeper(t)
		run := judge(t, deployArgs(url, command+"; wait", "--dur", "2.5s", "--deploy-timeout", "1s")...)
		if run.want(t, 3, nil); !run.Deploy.TimedOut {
			t.Errorf("%+v", run.Deploy)
		}
		testkit.Eventually(t, "the child's end", func() bool { return !alive(pid()) })
	})
	t.Run("ends at an interrupt", func(t *testing.T) {
		t.Parallel()
		command, pid := sleeper(t)
		running := startJudging(t, deployArgs(url, command+"; wait")...)
		child := pid()
		_ = running.Signal(os.Interrupt)
		running.wait().want(t, 3, nil)
		testkit.Eventually(t, "the child's end", func() bool { return !alive(child) })
	})
	t.Run("outlives a command that succeeded", func(t *testing.T) {
		t.Parallel()
		command, pid := sleeper(t)
		judge(t, deployArgs(url, command, "--dur", "3s")...).want(t, 0, nil)
		if !alive(pid()) {
			t.Fatal("the server that the deploy started is gone")
		}
		_ = syscall.Kill(pid(), syscall.SIGKILL)
	})
}

func TestTheDeploysOutputIsCappedAndHoldsNoCredentials(t *testing.T) {
	t.Parallel()
	url := testkit.NewRawServer(t, responds(200, "")).URL
	command := `head -c 20000000 /dev/zero | tr '\0' x; sleep 0.3; printf 'token s3cr3t-t0ken\033[2J'; exit 1`
	run := judge(t, deployArgs(url, command, "--dur", "2s", "-H", "Authorization: Bearer s3cr3t-t0ken")...)
	if out := run.Deploy.Output; len(out) > 4096 || !strings.HasSuffix(out, "xtoken ***\x1b[2J") || strings.Contains(run.Stdout+run.Stderr, "\x1b") {
		t.Errorf("%d bytes, ending in %q", len(out), out[max(len(out)-30, 0):])
	}
}

func TestFailFastSparesTheDeploy(t *testing.T) {
	t.Parallel()
	marker := filepath.Join(t.TempDir(), "deployed")
	url := testkit.NewRawServer(t, responds(500, "")).URL
	run := judge(t, url, "--fail-fast", "--assert=errors==0", "--dur", "100s", "--deploy", "touch '"+marker+"'", "--deploy-at", "90s")
	if _, err := os.Stat(marker); err == nil || run.Code != 1 || run.Counts["scheduled"] > 1000 {
		t.Errorf("exit %d after %v; the deploy's file: %v", run.Code, run.Counts, err)
	}
}

func TestWaitReady(t *testing.T) {
	t.Parallel()
	var seen atomic.Int32
	late := testkit.NewRawServer(t, func(x *exchange) {
		if seen.Add(1) <= 2 {
			x.Respond(503, "")
		} else {
			x.Respond(200, "")
		}
	})
	judge(t, late.URL, "--wait-ready", "1m", "--dur", "500ms").want(t, 0, map[string]int{"ok": 10})
	if seen.Load() != 13 {
		t.Errorf("the server saw %d requests, want 3 probes and 10", seen.Load())
	}
	never := judge(t, testkit.NewRawServer(t, responds(503, "")).URL, "--wait-ready", "1s")
	if never.want(t, 3, map[string]int{}); !strings.Contains(strings.Join(never.Warnings, ""), "503") {
		t.Errorf("warnings: %q", never.Warnings)
	}
}
