//go:build !windows

package shell

import (
	"os/exec"
	"syscall"
	"time"
)

// command gives the shell a session of its own, and so a process group and no
// terminal: a password prompt fails at once instead of hanging unseen.
func command(line string, multiline bool) *exec.Cmd {
	options := "-c"
	if multiline {
		options = "-ec"
	}
	cmd := exec.Command("/bin/sh", options, line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func endGroup(leader int, grace time.Duration) {
	_ = syscall.Kill(-leader, syscall.SIGTERM)
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if syscall.Kill(-leader, 0) != nil {
			return
		}
	}
	killGroup(leader)
}

func killGroup(leader int) { _ = syscall.Kill(-leader, syscall.SIGKILL) }
