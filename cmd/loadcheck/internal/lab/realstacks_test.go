//go:build stacks && linux

package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// needPrograms skips the test, or fails it in CI, if an experiment cannot run.
func needPrograms(t *testing.T, name string) {
	t.Helper()
	e, err := read(name)
	if err != nil {
		t.Fatal(err)
	}
	if _, missing := newFinder(t.Context()).findAll(t.Context(), e); len(missing) > 0 {
		testkit.Need(t, "what "+name+" needs", strings.Join(missing, "; "))
	}
}

// These are an experiment of each family of servers, and one for each further
// check. Their findings do not rest on luck.
var oneOfEachFamily = []string{
	"node-pm2", "gunicorn-preload", "uvicorn-restart", "puma-nginx", "php-fpm-reload", "node-killed",
	"nginx-keepalive-min-timeout", "haproxy-websocket", "haproxy-stored-twice",
}

func TestStackOfEachFamilyShowsItsFinding(t *testing.T) {
	t.Parallel()
	for _, name := range oneOfEachFamily {
		needPrograms(t, name)
	}
	cmd := newLabCommand(t, append([]string{"--quick", "--parallel=5", "--json=-"}, oneOfEachFamily...)...)
	if code := cmd.finish(); code != 0 {
		t.Errorf("exit %d\n%s", code, &cmd.stderr)
	}
	for _, got := range cmd.report().Experiments {
		if len(got.Checks) == 0 {
			t.Errorf("%s checked nothing", got.Name)
		}
		examine(t, got.Name, got.Runs)
	}
}

// Whether these do harm rests on luck, but what they advise when they do does not.
func TestStackAdviceLeadsToTheHarmlessTwin(t *testing.T) {
	t.Parallel()
	names := []string{
		"gunicorn-gthread", "nginx-stored-twice", "nginx-websocket", "node-rolling", "puma-restart", "uvicorn-gunicorn",
	}
	for _, name := range names {
		needPrograms(t, name)
	}
	cmd := newLabCommand(t, append([]string{"--quick", "--parallel=4", "--json=-"}, names...)...)
	cmd.finish()
	for _, got := range cmd.report().Experiments {
		examine(t, got.Name, got.Runs)
	}
}

func TestStackServersDoNotOutliveASignal(t *testing.T) {
	t.Parallel()
	for name, processes := range map[string]int{"gunicorn-sync": 13, "node-pm2": 3} {
		needPrograms(t, name)
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			cmd := newLabCommand(t, name)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			testkit.Eventually(t, name+"'s workers", func() bool { return len(cmd.children()) >= processes })
			_ = cmd.Process.Signal(signal)
			cmd.finish() // checks that nothing is left
		}
	}
}

// withEngine runs a script from testdata beside a private rootless engine. The
// script has stdin as its input, and fails the test unless it ends with "passed".
func withEngine(t *testing.T, script, stdin string, args ...string) {
	t.Helper()
	testkit.Need(t, "dockerd", "apt-get install docker.io iptables iproute2 uidmap")
	testkit.Need(t, "docker-compose", "conda install -c conda-forge docker-compose")
	needProxy(t, "caddy")
	needProxy(t, "haproxy")
	text, err := os.ReadFile(filepath.Join("testdata", script))
	if err != nil {
		t.Fatal(err)
	}
	rootless := filepath.Join(t.TempDir(), "rootless")
	if out, err := exec.Command("go", "build", "-o", rootless, "./rootless").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, rootless, append([]string{"bash", "-c", string(text), script}, args...)...)
	cmd.Dir = "/"
	cmd.Env = append(cmd.Environ(), "PATH="+filepath.Dir(string(bin))+":"+os.Getenv("PATH"))
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "passed\n") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestStackComposeShowsItsFindingAndRemovesJustWhatItMade(t *testing.T) {
	t.Parallel()
	withEngine(t, "compose.sh", "")
}

// The Dockerfile's first stage pulls golang, which a private engine cannot. So
// the test makes that stage's output here, and Docker builds the last stage.
func TestStackOurImageJudgesAServer(t *testing.T) {
	t.Parallel()
	dockerfile, err := os.ReadFile("../../../../Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	static := filepath.Join(t.TempDir(), "loadcheck")
	// The Dockerfile's -trimpath would compile every dependency again, beside tests that keep time.
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", static, "../../../../cmd/loadcheck")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	binary, err := os.ReadFile(static)
	if err != nil {
		t.Fatal(err)
	}
	lastStage := dockerfile[strings.LastIndex(string(dockerfile), "FROM "):]
	withEngine(t, "image.sh", string(binary), string(lastStage))
}
