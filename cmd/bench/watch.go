//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// watch measures what "loadcheck watch" costs at its usual rate. It lasts for sixty turns, so that at the default the
// baseline is full when the one deploy comes.
func (b *bench) watch() error {
	length, began := 60*b.dur, time.Now()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		version := "v1"
		if time.Since(began) > length*3/4 {
			version = "v2"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"version":%q,"items":[{"id":1,"name":"tea","price":3}]}`, version)
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(b.ctx, length)
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, b.loadcheck, "watch", server.URL, "--dir", filepath.Join(b.dir, "deploys"))
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		return err
	}
	var s sample
	s.peakKiB, _ = waitWatchingMemory(cmd) // the error is the context's
	if !cmd.ProcessState.Success() || !strings.Contains(output.String(), "PASS") {
		return fmt.Errorf("the deploy did not pass:\n%s", &output)
	}
	s.wall, s.cpu = time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	fmt.Printf("\nA watch of %v with one deploy took %.2f%% of a core, and at most %v MiB.\n",
		length, 100*s.coreShare(), s.peakMiB())
	return nil
}
