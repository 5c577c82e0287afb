package lab

import (
	"os"
	"syscall"
)

// New refuses to run on Windows; these let the package build there.

func childAttributes() *syscall.SysProcAttr { return nil }

func signalNamed(string) os.Signal { return os.Kill }

func detachedAttributes() *syscall.SysProcAttr { return nil }
