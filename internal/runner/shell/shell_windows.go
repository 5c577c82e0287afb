package shell

import (
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func command(line string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	// cmd.exe does not read the quoting that exec would add.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /D /S /C "` + line + `"`,
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return cmd
}

func endGroup(leader int, _ time.Duration) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader)).Run()
}
