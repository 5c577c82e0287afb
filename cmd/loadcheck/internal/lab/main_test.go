//go:build unix

package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/validate/history"
)

var bin testkit.Binary

func TestMain(m *testing.M) { testkit.Main(m, &bin) }

func needProxy(t *testing.T, name string) {
	t.Helper()
	kind, err := findProxy(name)
	if err != nil {
		t.Fatal(err)
	}
	testkit.Need(t, name, kind.Needs.Install)
}

// labCommand is `loadcheck lab` with a temporary folder and home of its own.
type labCommand struct {
	*exec.Cmd
	t              *testing.T
	temp           string
	stdout, stderr bytes.Buffer
}

func newLabCommand(t *testing.T, args ...string) *labCommand {
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, string(bin), append([]string{"lab"}, args...)...)
	c := &labCommand{Cmd: cmd, t: t, temp: t.TempDir()}
	c.Env = append(c.Environ(), "TMPDIR="+c.temp, "HOME="+c.temp)
	// No test may reach the machine's own Docker engine.
	c.Env = append(c.Env, "DOCKER_CONTEXT=", "DOCKER_HOST=unix://"+filepath.Join(c.temp, "none.sock"))
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	return c
}

// finish runs the command to its end, checks that it left nothing behind, and
// returns its exit code.
func (c *labCommand) finish() int {
	c.t.Helper()
	if c.Process == nil {
		if err := c.Start(); err != nil {
			c.t.Fatal(err)
		}
	}
	_ = c.Wait()
	defer func() {
		if left := c.children(); len(left) > 0 {
			c.t.Errorf("%q ended (%s) and left %q running", c.Args, c.ProcessState, left)
		}
	}()
	testkit.Eventually(c.t, "the lab's children to be gone", func() bool { return len(c.children()) == 0 })
	if left, _ := os.ReadDir(c.temp); len(left) > 0 && c.ProcessState.Exited() {
		c.t.Errorf("the lab left %v behind", left)
	}
	return c.ProcessState.ExitCode()
}

// children returns the command lines of the processes that work in the
// command's temporary folder. Without /proc it finds none.
func (c *labCommand) children() (commands []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, c.temp+"/") {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
			commands = append(commands, strings.TrimRight(string(line), "\x00"))
		}
	}
	return commands
}

// savedReport is the --json output, as a script would read it.
type savedReport struct {
	Experiments []struct {
		Name, Verdict string
		Checks        []Check
		Runs          []savedRun
		Rows          []struct {
			Outcome Outcome
			Why     string
		}
	}
	Skipped []Skipped
}

type savedRun struct {
	Case, Error, Log string
	Rollback         bool
	Served           int64
	NotDeployed      bool             `json:"not_deployed"`
	RanTwice         map[string]int64 `json:"ran_twice"`
	Summary          struct {
		Verdict, Headline, Next string
		Counts                  map[string]int64
		Story                   []struct{ Text string }
		Failures                []savedFailure
		Findings                []struct{ Kind string }
		Retries                 struct {
			ExecutedTwice *int64 `json:"executed_twice"`
		}
	}
}

type savedFailure struct{ Cause history.Cause }

func (c *labCommand) report() (report savedReport) {
	c.t.Helper()
	if err := json.Unmarshal(c.stdout.Bytes(), &report); err != nil {
		c.t.Fatalf("%v\n%s", err, &c.stderr)
	}
	return report
}

func writeExperiment(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
