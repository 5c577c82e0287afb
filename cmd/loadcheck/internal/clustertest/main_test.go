//go:build stacks && linux

package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/sandbox"
)

// The test program runs twice: to make the namespaces, and then inside them. There this variable names the folder of
// the programs.
const programsVariable = "CLUSTERTEST_PROGRAMS"

var (
	fromConda  = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl"}
	fromDebian = []string{"ip", "iptables", "containerd", "ctr", "runc", cniPlugins + "/ptp"}
)

// What the node writes to the usual places stays in memory. kube-proxy rewrites a Service's address on the way out.
const enter = `ip addr add ` + nodeIP + `/32 dev lo
ip route add ` + serviceRange + ` dev lo src ` + nodeIP + `
for folder in /var/lib /var/log /opt; do mount -t tmpfs tmpfs $folder; done
mkdir /run/tmp
export HOME=/run/tmp TMPDIR=/run/tmp
cd /run/tmp
"$@"`

const bin = testkit.Binary("loadcheck")

func TestMain(m *testing.M) {
	isMissing := func(program string) bool { _, err := exec.LookPath(program); return err != nil }
	if os.Getenv(programsVariable) != "" || slices.ContainsFunc(slices.Concat(fromConda, fromDebian), isMissing) {
		os.Exit(m.Run())
	}
	if err := runInside(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runInside() error {
	dir, err := sandbox.LendPrograms(append(fromConda, os.Args[0])...)
	defer os.RemoveAll(dir)
	if err != nil {
		return err
	}
	// The images hold nothing else, so these must be static. The recipes are run as the docs give them.
	build := exec.Command("sh", "-c", `CGO_ENABLED=0 go build -o "$0" ../.. ./app && cp -r ../../../../docs "$0" && chmod -R a+rX "$0"`, dir)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	flags := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(flag string) bool {
		return strings.HasPrefix(flag, "-test.testlogfile") // it is out of reach
	})
	// The tests spend their time waiting for pods.
	cmd := sandbox.Command(enter, append([]string{filepath.Join(dir, filepath.Base(os.Args[0])), "-test.parallel=7"}, flags...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), programsVariable+"="+dir, "PATH="+dir+":/usr/bin:/bin:/usr/sbin")
	runtime.LockOSThread()
	return cmd.Run()
}
