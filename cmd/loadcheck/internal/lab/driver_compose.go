package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const composeFile = "compose.yaml"

// composeProject is the driver whose replicas are the services of a Compose
// project. The project has a name of its own, and is removed after the run.
type composeProject struct {
	bed      *testbed
	name     string
	dir      string
	log      *serverLog // that all services share
	renderer renderer
	env      []string
	removal  *cleanup // nil until there may be something to remove
}

func newComposeProject(b *testbed) (driver, error) {
	format := b.experiment.stack.Log
	log, err := createLog(filepath.Join(b.records, "backend.log"), format.Began, format.parser(""))
	if err != nil {
		return nil, err
	}
	p := &composeProject{bed: b, name: uniqueName(), dir: filepath.Join(b.dir, "project"), log: log}
	p.renderer = b.renderer.forServer(b.addr, p.dir, log.path, firstVersion)
	if p.env, err = b.environment(p.renderer); err != nil {
		return nil, err
	}
	// These outrank the file's own name, and whatever the user's shell has set.
	p.env = append(p.env, "COMPOSE_PROJECT_NAME="+p.name, "COMPOSE_FILE="+composeFile, "COMPOSE_PROFILES=")
	return p, nil
}

func (p *composeProject) begin(ctx context.Context, services []string) (err error) {
	if err := p.install(ctx, firstVersion); err != nil {
		return err
	}
	// Given a name and no file, Compose removes only what bears the project's label.
	// The second pass is for what the engine was still making when the lab stopped.
	down := p.composeScript("--project-name", p.name, "down", "--volumes", "--remove-orphans", "--timeout=0")
	if p.removal, err = deferScript("the Compose project "+p.name, down+"; sleep 1; "+down); err != nil {
		return err
	}
	up := p.composeScript(append([]string{"up", "--detach", "--wait"}, services...)...)
	_, err = runToEnd(ctx, "docker compose up", p.shell(up), scriptTimeout)
	return err
}

// install writes a version's files, and checks what they would have Docker do.
func (p *composeProject) install(ctx context.Context, version string) error {
	p.renderer.data.Version = version
	copies := filepath.Join(p.bed.records, "project-"+url.PathEscape(version))
	if err := p.bed.experiment.stack.writeFiles(p.renderer, p.dir, copies); err != nil {
		return err
	}
	// Warnings would be mixed with the JSON, so it goes to a file.
	resolved := filepath.Join(p.bed.dir, "resolved.json")
	script := p.composeScript("--profile=*", "config", "--format=json", "--output="+resolved)
	if _, err := runToEnd(ctx, "docker compose config", p.shell(script), stepTimeout); err != nil {
		return err
	}
	text, err := os.ReadFile(resolved)
	if err != nil {
		return err
	}
	var model composeModel
	if err := json.Unmarshal(text, &model); err != nil {
		return fmt.Errorf("reading the output of docker compose config: %w", err)
	}
	return model.checkContained(p.name)
}

func (p *composeProject) perform(ctx context.Context, s step, note func(string)) error {
	if s.Install != "" {
		return noteIfDone(p.install(ctx, s.Install), note, "the files of "+s.Install+" were installed")
	}
	shell := func(script string) (*exec.Cmd, error) { return p.shell(script), nil }
	return s.runScript(ctx, p.bed, p.renderer, shell, note)
}

func (p *composeProject) composeScript(args ...string) string {
	return shellescape.QuoteCommand(slices.Concat(p.bed.tools[composeProgram].command, args))
}

// shell keeps the user's home, where Docker finds its engine and its plugins.
func (p *composeProject) shell(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), p.env...)
	return cmd
}

func (p *composeProject) logs() []*serverLog { return []*serverLog{p.log} }

// checkAlive cannot tell a container that a script stopped from one that died.
// Either way the load shows it.
func (*composeProject) checkAlive() error { return nil }

func (p *composeProject) close() error { return p.removal.run() }

// composeModel is the part of a resolved Compose file that can reach beyond
// its project.
type composeModel struct {
	Services map[string]struct {
		NetworkMode string `json:"network_mode"`
		Ports       []struct {
			HostIP string `json:"host_ip"`
		}
	}
	Volumes, Networks map[string]struct {
		Name     string
		External bool
	}
}

// checkContained refuses a project that would listen beyond loopback, or that
// could use a volume or network of the user's without saying so.
func (m composeModel) checkContained(project string) (err error) {
	for name, service := range m.Services {
		if service.NetworkMode == "host" {
			err = errors.Join(err, fmt.Errorf("service %s uses the host's network: publish {{.Addr}} instead", name))
		}
		for _, port := range service.Ports {
			if !net.ParseIP(port.HostIP).IsLoopback() {
				err = errors.Join(err, fmt.Errorf("service %s publishes a port beyond loopback: use {{.Addr}}", name))
			}
		}
	}
	resources := slices.AppendSeq(slices.Collect(maps.Values(m.Volumes)), maps.Values(m.Networks))
	for _, resource := range resources {
		if !resource.External && !strings.HasPrefix(resource.Name, project) {
			err = errors.Join(err, fmt.Errorf("%q may exist already, and be someone else's: "+
				"leave out its name, or mark it external", resource.Name))
		}
	}
	return err
}
