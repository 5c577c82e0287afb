package shell

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func command(line string, multiline bool) *exec.Cmd {
	if multiline { // cmd.exe would run only the first line
		var steps []string
		for step := range strings.Lines(line) {
			if step = strings.TrimSpace(step); step != "" {
				steps = append(steps, step)
			}
		}
		line = strings.Join(steps, "&& ")
	}
	cmd := exec.Command("cmd.exe")
	// cmd.exe does not read the quoting that exec would add.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /D /S /C "` + line + `"`,
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return cmd
}

func endGroup(leader int, _ time.Duration) { killGroup(leader) }

func killGroup(leader int) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader)).Run()
}
