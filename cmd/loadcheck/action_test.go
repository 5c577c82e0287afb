package main_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

type compositeAction struct {
	Inputs map[string]struct{}
	Runs   struct{ Steps yaml.Node }
	text   string
}

func readAction(t *testing.T) compositeAction {
	t.Helper()
	action := compositeAction{text: contentOf(t, "../../action.yml")}
	if err := yaml.Unmarshal([]byte(action.text), &action); err != nil {
		t.Fatal(err)
	}
	return action
}

// Actionlint checks an action's metadata only through a workflow that uses it,
// and its steps only if they are a workflow's own.
func TestActionPassesActionlint(t *testing.T) {
	t.Parallel()
	actionlint := testkit.Need(t, "actionlint", "install actionlint from conda-forge")
	action := readAction(t)
	steps, err := yaml.Marshal(&action.Runs.Steps)
	if err != nil {
		t.Fatal(err)
	}
	asWorkflow := "on:\n  workflow_call:\n    inputs:\n"
	for name := range action.Inputs {
		asWorkflow += "      " + name + ": {type: string}\n"
	}
	asWorkflow += "jobs:\n  steps:\n    runs-on: ubuntu-latest\n    steps:\n      " + strings.ReplaceAll(string(steps),
		"\n", "\n      ")
	docs := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(contentOf(t, "../../docs/ci.md"))[1]
	local := strings.Replace(docs, "uses: OWNER/REPO@REF", "uses: ./tools/loadcheck", 1) // whose inputs it can check
	if local == docs {
		t.Error("the docs do not use the action")
	}
	cmd := exec.CommandContext(t.Context(), actionlint)
	cmd.Dir = folderWith(t, map[string]string{
		".git/HEAD":                   "",
		"tools/loadcheck/action.yml":  action.text,
		".github/workflows/steps.yml": asWorkflow,
		".github/workflows/docs.yml":  docs,
		".github/workflows/local.yml": local,
	})
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// actionStep returns the action's last step as a runner would start it, in dir.
func actionStep(t *testing.T, dir string, inputs map[string]string) *exec.Cmd {
	t.Helper()
	var steps []struct {
		Run string
		Env map[string]string
	}
	action := readAction(t)
	if err := action.Runs.Steps.Decode(&steps); err != nil {
		t.Fatal(err)
	}
	for _, step := range steps {
		if strings.Contains(step.Run, "${{") {
			t.Fatalf("an expression is spliced into a script:\n%s", step.Run)
		}
	}
	if err := os.Symlink(filepath.Dir(string(bin)), filepath.Join(dir, "loadcheck-bin")); err != nil {
		t.Fatal(err)
	}
	step := steps[len(steps)-1]
	cmd := exec.CommandContext(t.Context(), testkit.Need(t, "bash", "install bash"), "-eo", "pipefail", "-c", step.Run)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "RUNNER_TEMP="+dir, "GITHUB_OUTPUT=outputs",
		"GITHUB_STEP_SUMMARY=summary")
	for name, expression := range step.Env {
		cmd.Env = append(cmd.Env, name+"="+inputs[strings.TrimPrefix(strings.Trim(expression, "${} "), "inputs.")])
	}
	return cmd
}

func runAction(t *testing.T, dir string, inputs map[string]string) (code int, outputs string) {
	t.Helper()
	cmd := actionStep(t, dir, inputs)
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), contentOf(t, filepath.Join(dir, "outputs"))
}

func TestActionRunsLoadcheck(t *testing.T) {
	t.Parallel()
	const hostile = `"; $(touch owned) ' *`
	server, dir := newRecorder(t, nil), t.TempDir()
	inputs := map[string]string{
		"url": server.URL, "rps": "50", "dur": "0.1", "assert": "transport==0\r\n\nmax<1h\n",
		"args": "--max-lag=1m\n--header=A: " + hostile,
	}
	if code, outputs := runAction(t, dir, inputs); code != 0 || !strings.Contains(outputs, "verdict=pass\n") {
		t.Errorf("exit %d, outputs %q", code, outputs)
	}
	if seen := server.seen(); len(seen) != 5 || seen[0].header.Get("A") != hostile {
		t.Errorf("the server saw %v", seen)
	}
	if summary := contentOf(t, filepath.Join(dir, "summary")); !strings.Contains(summary, "1h") {
		t.Errorf("the job summary lacks the second gate:\n%s", summary)
	}

	inputs["assert"] = "max<1us"
	if code, outputs := runAction(t, t.TempDir(), inputs); code != 1 || !strings.Contains(outputs, "verdict=fail\n") {
		t.Errorf("a broken gate: exit %d, outputs %q", code, outputs)
	}
	if code, outputs := runAction(t, t.TempDir(), nil); code != 2 || !strings.Contains(outputs, "verdict=error\n") {
		t.Errorf("no URL: exit %d, outputs %q", code, outputs)
	}
}

func TestActionBuildsInsideAnotherWorkspace(t *testing.T) {
	t.Parallel()
	var steps []struct{ Name, Run, Uses, If string }
	action := readAction(t)
	if err := action.Runs.Steps.Decode(&steps); err != nil {
		t.Fatal(err)
	}
	root, _ := filepath.Abs("../..")
	dir := folderWith(t, map[string]string{"go.work": "go 1.21\nuse ./app\n", "app/go.mod": "module app\n"})
	var script string
	for _, step := range steps {
		if step.Uses != "" && step.If == "" {
			t.Errorf("%s would change the job's later steps", step.Uses)
		}
		if step.Name == "Build loadcheck" {
			script = step.Run
		}
	}
	// Listing fails wherever building would, and takes no time.
	script = `go() { command go list -C "$3" -f '{{context.GOOS}}' "${@: -1}"; }` + "\n" + script
	cmd := exec.CommandContext(t.Context(), testkit.Need(t, "bash", "install bash"), "-eo", "pipefail", "-c", script)
	cmd.Env = append(os.Environ(), "GITHUB_ACTION_PATH="+root, "GOWORK="+filepath.Join(dir, "go.work"),
		"GOFLAGS=-mod=vendor", "GOOS=plan9")
	if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != runtime.GOOS {
		t.Errorf("%v: %s", err, out)
	}
}
