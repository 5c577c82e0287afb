// Rootless runs a command beside a private Docker engine, for the lab's tests
// and for machines that have no engine:
//
//	go run ./cmd/loadcheck/internal/lab/rootless loadcheck lab compose
//
// Both run in new user, network, mount and PID namespaces. So the engine is never
// real root, uses no cgroups, cannot reach or change the machine's network, and
// ends with the command. Its images and containers are kept in memory.
//
// It needs dockerd, docker, docker-compose, iptables and ip. A user other than
// root also needs newuidmap, and a range in /etc/subuid and /etc/subgid.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

//go:embed engine.sh
var engineScript string

// Root lends the namespace these ids. With only one, /dev/pts cannot be mounted.
const firstID, idCount = 100000, 65536

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: rootless COMMAND [ARG...]")
		os.Exit(2)
	}
	err := run(os.Args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rootless:", err)
		os.Exit(2)
	}
}

func run(command []string) error {
	bin, err := copyPrograms("docker-compose", "caddy", "loadcheck")
	defer os.RemoveAll(bin)
	if err != nil {
		return err
	}
	cmd := inNamespaces(append([]string{"/bin/sh", "-c", engineScript, "rootless"}, command...))
	cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH")+":/usr/sbin")
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// Ctrl-C reaches the command too, and this waits for it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	runtime.LockOSThread() // the child is killed when the thread that started it ends
	return cmd.Run()
}

func inNamespaces(command []string) *exec.Cmd {
	if os.Geteuid() != 0 {
		flags := []string{"--map-root-user", "--map-auto", "--net", "--mount", "--pid", "--fork", "--kill-child"}
		cmd := exec.Command("unshare", append(flags, command...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	const namespaces = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: firstID, Size: idCount}}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:                 namespaces,
		UidMappings:                ids,
		GidMappings:                ids,
		GidMappingsEnableSetgroups: true,
		Credential:                 &syscall.Credential{}, // become the namespace's root, and give up the real one
		Pdeathsig:                  syscall.SIGKILL,
	}
	return cmd
}

// copyPrograms copies those of the programs that are on PATH to a folder that
// anyone can read. They are often in a home that the namespace's ids cannot enter.
func copyPrograms(names ...string) (dir string, err error) {
	if dir, err = os.MkdirTemp("/tmp", "loadcheck-rootless-"); err != nil {
		return "", err
	}
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return dir, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o755); err != nil {
			return dir, err
		}
	}
	return dir, os.Chmod(dir, 0o755)
}
