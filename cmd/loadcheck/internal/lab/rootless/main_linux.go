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
	"runtime"

	"github.com/loadcheck/loadcheck/internal/testkit/sandbox"
)

//go:embed engine.sh
var engineScript string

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
	bin, err := sandbox.LendPrograms("docker-compose", "caddy", "loadcheck")
	defer os.RemoveAll(bin)
	if err != nil {
		return err
	}
	cmd := sandbox.Command(engineScript, command...)
	cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH")+":/usr/sbin")
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// Ctrl-C reaches the command too, and this waits for it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	runtime.LockOSThread() // the child is killed when the thread that started it ends
	return cmd.Run()
}
