package lab

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
)

// cleanup is a shell script that runs when the lab asks, or else when the lab
// dies. It is for what the kernel does not end with the lab, such as containers.
type cleanup struct {
	what   string
	cmd    *exec.Cmd
	hold   io.Closer // the script begins when this pipe closes
	output bytes.Buffer
}

// deferScript starts a shell that waits, and then runs the script.
func deferScript(what, script string) (*cleanup, error) {
	c := &cleanup{what: what}
	// If the lab has died, nobody reads the output, and writing it would end the
	// script. So the output is held until the script is done.
	c.cmd = exec.Command("/bin/sh", "-c", `read -r _; out=$(eval "$0" 2>&1) || { echo "$out"; exit 1; }`, script)
	c.cmd.Dir = "/"
	c.cmd.Stdout = &c.output
	c.cmd.SysProcAttr = detachedAttributes()
	var err error
	if c.hold, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return c, c.cmd.Start()
}

// run runs the script, and waits for it. It does nothing if c is nil.
func (c *cleanup) run() error {
	if c == nil {
		return nil
	}
	c.hold.Close()
	if err := c.cmd.Wait(); err != nil {
		return fmt.Errorf("could not remove %s: %s", c.what, lastLines(c.output.String()))
	}
	return nil
}
