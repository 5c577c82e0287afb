//go:build !unix

package browser

import "os/exec"

func endWithChildren(*exec.Cmd) {}
