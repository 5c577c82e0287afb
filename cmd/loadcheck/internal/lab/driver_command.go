package lab

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
)

// stackCommand runs each replica as a stack's command, in a folder of its own
// that holds the stack's files.
type stackCommand struct{ bed *testbed }

// newCommands returns the driver of a stack's command. A replica's output is
// its log.
func newCommands(b *testbed) (driver, error) {
	format := b.experiment.stack.Log
	f := &fleet{bed: b, server: stackCommand{b}}
	for _, name := range b.experiment.replicaNames(b.setup) {
		dir := filepath.Join(b.dir, "replicas", name)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		log, err := createLog(filepath.Join(b.records, "replica-"+name+".log"), format.Began, format.parser(name))
		if err != nil {
			return nil, err
		}
		f.add(name, dir, log, log.path)
	}
	return f, nil
}

func (c stackCommand) install(r *replica, version string) error {
	copies := filepath.Join(c.bed.records, r.name+"-"+url.PathEscape(version))
	return c.bed.experiment.stack.writeFiles(c.bed.rendererFor(r, version), r.dir, copies)
}

func (c stackCommand) command(r *replica, flags []string) (*exec.Cmd, error) {
	template := cmp.Or(c.bed.setup.Command, c.bed.experiment.stack.Command)
	text, err := c.bed.rendererFor(r, r.version).render("command", template)
	if err != nil {
		return nil, err
	}
	// With exec, the server takes the shell's place and gets the lab's signals.
	return c.bed.shellFor(r, "exec "+withFlags(text, flags))
}

// isUp waits for an answer, since a server may listen before it has workers.
func (c stackCommand) isUp(ctx context.Context, r *replica) bool {
	if c.bed.experiment.stack.NotHTTP {
		return acceptsConnections(r.addr)
	}
	return probe(ctx, r.addr).status != 0
}
