// Package testkit holds what tests of several packages need: the built binary
// and programs that may not be installed.
package testkit

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/port"
)

// Need returns the path of a program. Where it is missing the test is skipped
// with the hint, or fails under CI=true.
func Need(t testing.TB, program, installHint string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	skipUnlessCI(t, program+" is not on PATH: "+installHint)
	return ""
}

// NeedPython is Need for a Python that has a module. Debian's may not be the first on PATH.
func NeedPython(t testing.TB, module string) string {
	t.Helper()
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(t.Context(), python, "-c", "import "+module).Run() == nil {
			return python
		}
	}
	skipUnlessCI(t, "no python3 has "+module+": apt-get install python3-"+module)
	return ""
}

func skipUnlessCI(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Binary is the path of a built loadcheck.
type Binary string

// Main builds loadcheck into *bin, runs the tests, and removes it. Call it
// from TestMain.
func Main(m *testing.M, bin *Binary) {
	dir, err := os.MkdirTemp("", "loadcheck-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "loadcheck")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-o", path, "-race="+strconv.FormatBool(Race()),
		"github.com/loadcheck/loadcheck/cmd/loadcheck")
	if out, err := build.CombinedOutput(); err != nil {
		panic("building loadcheck: " + err.Error() + "\n" + string(out))
	}
	*bin = Binary(path)
	os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
	RunAtOnce(m, 8)
}

// RunAtOnce runs tests that wait more than they compute, n at a time, unless
// -parallel says otherwise. Call it from TestMain.
func RunAtOnce(m *testing.M, n int) {
	_ = flag.Set("test.parallel", strconv.Itoa(n))
	m.Run()
}

// Race reports whether the test was built with the race detector, as the binary
// then is.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// LongAndSerial skips a test under -short, which CI gives the race detector: on one goroutine it has nothing to find.
func LongAndSerial(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Process is a running loadcheck. It is killed when the test ends, or after
// two minutes.
type Process struct {
	*os.Process
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
}

// Start starts the binary.
func (b Binary) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	p := &Process{t: t, cmd: exec.CommandContext(ctx, string(b), args...)}
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = 30 * time.Second // what is unread by then is lost, and a failing exit code hides that
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // an error if the test has waited already
	})
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.Process = p.cmd.Process
	return p
}

// Result waits for the process to end.
func (p *Process) Result() Result {
	p.t.Helper()
	var exit *exec.ExitError
	if err := p.cmd.Wait(); err != nil && !errors.As(err, &exit) {
		p.t.Fatalf("%s: %v", strings.Join(p.cmd.Args, " "), err)
	}
	return Result{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// Run runs the binary to its end.
func (b Binary) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return b.Start(t, args...).Result()
}

// AnySpeed is the gate of a test that is not about speed, which on a busy machine may halve at any time. A gate on
// latency takes the place of the comparison with the baseline.
const AnySpeed = "p50<1h"

// Eventually polls until ready holds, and fails the test after 30 seconds.
func Eventually(t testing.TB, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ready(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// FreeAddress returns a loopback address that no other test gets. It refuses connections while the test has no server
// there.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, release, err := port.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return address
}

// Listen opens a listener at a FreeAddress, which closes with the test.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", FreeAddress(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	return ln
}
