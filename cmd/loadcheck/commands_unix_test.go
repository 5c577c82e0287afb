//go:build unix

package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func TestNoOutputIsLostHoweverACommandWritesIt(t *testing.T) {
	t.Parallel()
	url, log := testkit.NewRawServer(t, responds(200, "")).URL, filepath.Join(t.TempDir(), "run.jsonl")
	const script = "echo @1; echo @2 >/dev/stderr; echo @3 >/dev/stdout; echo @4 | tee /dev/stderr >/dev/null; echo @5"
	run := judge(t, url, "--dur=1s", "--deploy-at=100ms", "--log", log,
		"--deploy", strings.ReplaceAll(script, "@", "d"), "--follow", strings.ReplaceAll(script, "@", "f"))
	if run.Deploy.Output != "d1\nd2\nd3\nd4\nd5" {
		t.Errorf("the deploy printed %q", run.Deploy.Output)
	}
	for _, line := range strings.Fields("d1 d2 d3 d4 d5 f1 f2 f3 f4 f5") {
		if !strings.Contains(contentOf(t, log), `"`+line+`"`) {
			t.Errorf("the log lacks the line %s", line)
		}
	}
}

func TestAServerThatTheDeployLeftCanGoOnPrinting(t *testing.T) {
	t.Parallel()
	url, dir := testkit.NewRawServer(t, responds(200, "")).URL, t.TempDir()
	const server = `cd '%s'; (for i in $(seq 300); do [ -e gone ] && break; echo waiting; sleep 0.1; done; ` +
		`head -c 3000000 /dev/zero && echo more >/dev/stderr && touch printed) &`
	judge(t, url, "--dur=500ms", "--deploy-at=100ms", "--deploy", fmt.Sprintf(server, dir))
	if err := os.WriteFile(filepath.Join(dir, "gone"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the server to print", func() bool {
		_, err := os.Stat(filepath.Join(dir, "printed"))
		return err == nil
	})
}

func TestADeployOfSeveralLinesStopsAtTheFirstThatFails(t *testing.T) {
	t.Parallel()
	url := testkit.NewRawServer(t, responds(200, "")).URL
	for script, want := range map[string]string{
		"echo a\nfalse\necho b":         "a",
		"echo a\nfalse || true\necho b": "a\nb",
		"echo a; false; echo b\n":       "a\nb",
	} {
		run := judge(t, url, "--dur=300ms", "--deploy-at=100ms", "--deploy", script)
		if run.Deploy.Output != want || want == "a" && run.Code != 3 {
			t.Errorf("%q: exit %d after %q", script, run.Code, run.Deploy.Output)
		}
	}
}

func TestAThirdInterruptLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	url, temp := testkit.NewRawServer(t, responds(200, "")).URL, t.TempDir()
	deploy, deployPID := sleeper(t)
	follow, followPID := sleeper(t)
	cmd := exec.CommandContext(t.Context(), string(bin), url, "--deploy-at=100ms",
		"--deploy", deploy+"; wait", "--follow", follow)
	cmd.Env = append(os.Environ(), "TMPDIR="+temp)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	children := []int{deployPID(), followPID()}
	for range 6 { // signals that are pending together count as one
		_ = cmd.Process.Signal(os.Interrupt)
		time.Sleep(20 * time.Millisecond)
	}
	_ = cmd.Wait()
	for _, child := range children {
		testkit.Eventually(t, "a child's end", func() bool { return !alive(child) })
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 || cmd.ProcessState.Success() {
		t.Errorf("%v left %v", cmd.ProcessState, left)
	}
}
