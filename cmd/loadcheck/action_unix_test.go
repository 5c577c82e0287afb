//go:build unix

package main_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

func TestTheActionsDeployFailsAsARunStepWould(t *testing.T) {
	t.Parallel()
	url := testkit.NewRawServer(t, responds(200, "")).URL
	for script, want := range map[string]struct {
		code   int
		output string
	}{
		"echo one; (exit 7)\necho two\n":                    {7, "one"},
		"(exit 7) | cat":                                    {7, ""},
		"false || true\n[[ a ]] && echo 'it'\\''s  $HOME&'": {0, "it's  $HOME&"},
	} {
		dir := t.TempDir()
		runAction(t, dir, map[string]string{"url": url, "dur": "0.3", "deploy": script, "args": "--deploy-at=100ms"})
		files, _ := filepath.Glob(filepath.Join(dir, "loadcheck.*", "summary.json"))
		var got struct {
			Deploy struct {
				Code   int `json:"exit_code"`
				Output string
			}
		}
		err := json.Unmarshal([]byte(contentOf(t, files[0])), &got)
		if err != nil || got.Deploy.Code != want.code || got.Deploy.Output != want.output {
			t.Errorf("%q: got %+v, %v", script, got.Deploy, err)
		}
	}
}

func TestACancelledActionEndsTheDeployAndWritesItsOutputs(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			url, dir := testkit.NewRawServer(t, responds(200, "")).URL, t.TempDir()
			command, pid := sleeper(t)
			step := actionStep(t, dir, map[string]string{
				"url": url, "dur": "30s", "deploy": command + "; wait", "args": "--deploy-at=100ms",
			})
			if err := step.Start(); err != nil {
				t.Fatal(err)
			}
			child := pid()
			_ = step.Process.Signal(signal)
			_ = step.Wait()
			outputs, summary := contentOf(t, filepath.Join(dir, "outputs")), contentOf(t, filepath.Join(dir, "summary"))
			if step.ProcessState.ExitCode() != 3 || !strings.Contains(outputs, "=inconclusive") || summary == "" {
				t.Errorf("%v, with the outputs %q", step.ProcessState, outputs)
			}
			testkit.Eventually(t, "the deploy's end", func() bool { return !alive(child) })
		})
	}
}
