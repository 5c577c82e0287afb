package lab

import "syscall"

// childAttributes has the kernel end a child even if the lab is killed before
// the cleanup of the child's group is in place.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
