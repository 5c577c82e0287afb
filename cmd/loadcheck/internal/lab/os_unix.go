//go:build unix

package lab

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func signalNamed(name string) os.Signal { return unix.SignalNum(name) }

// detachedAttributes let a child outlive Ctrl-C, the terminal and the lab.
func detachedAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
