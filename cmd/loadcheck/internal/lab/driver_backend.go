package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/demo"
)

// demoBackend runs each replica as "loadcheck serve".
type demoBackend struct{ bed *testbed }

// newBackends returns the driver of the demo backend. All replicas share a log.
func newBackends(b *testbed) (driver, error) {
	log, err := createLog(filepath.Join(b.records, "backend.log"), demo.ExecutionMatch, parseBackendLine)
	if err != nil {
		return nil, err
	}
	// The first version has been up for long when a deploy comes.
	f := &fleet{bed: b, server: demoBackend{b}, firstFlags: []string{"--not-ready=0"}}
	for _, name := range b.experiment.replicaNames(b.setup) {
		f.add(name, b.dir, log, filepath.Join(b.dir, name+".out"))
	}
	return f, nil
}

// install has no files to write: the version is a flag.
func (demoBackend) install(*replica, string) error { return nil }

func (d demoBackend) command(r *replica, flags []string) (*exec.Cmd, error) {
	// These come last, so that no experiment can move a backend off its address.
	own := []string{
		"--listen", r.addr, "--log", r.log.path, "--app-version", r.version,
		"--instance", fmt.Sprint(r.name, ".", r.boots),
	}
	cmd := exec.Command(d.bed.tools[ownProgram].command[0], slices.Concat([]string{"serve"}, flags, own)...)
	cmd.Dir = r.dir
	return cmd, nil
}

// isUp does not wait for the backend to be ready.
func (demoBackend) isUp(ctx context.Context, r *replica) bool {
	return probe(ctx, r.addr).shows(r.version)
}

func parseBackendLine(line []byte) (logEntry, error) {
	var entry demo.Entry
	if err := json.Unmarshal(line, &entry); err != nil {
		return logEntry{}, err
	}
	replica, _, _ := strings.Cut(entry.Instance, ".")
	events := map[demo.Event]logEvent{demo.Started: began, demo.Ended: answered, demo.Abandoned: abandoned}
	return logEntry{
		event: events[entry.Event], id: entry.RequestID, method: entry.Method, replica: replica, time: entry.Time,
	}, nil
}
