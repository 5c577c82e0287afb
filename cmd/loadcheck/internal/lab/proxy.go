package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	files "github.com/loadcheck/loadcheck/scenarios/lab"
)

// proxyKind is how one proxy is run, from scenarios/lab/proxies/proxies.yaml.
type proxyKind struct {
	Needs  requirement `yaml:",inline"`
	Config string      `yaml:"config"` // the name of the template, and of the file made from it
	Run    []string    `yaml:"run"`
	// With neither of these, the proxy watches its config file.
	ReloadCommand []string `yaml:"reload-command"`
	ReloadSignal  string   `yaml:"reload-signal"`
	// ReloadByHand is what a recipe tells its reader to run.
	ReloadByHand string `yaml:"reload-by-hand"`

	AttemptsHeader string `yaml:"attempts-header"`

	template string
}

func findProxy(name string) (proxyKind, error) {
	text, err := fs.ReadFile(files.FS(), "proxies/proxies.yaml")
	if err != nil {
		return proxyKind{}, err
	}
	var kinds map[string]proxyKind
	if err := decode(text, &kinds); err != nil {
		return proxyKind{}, err
	}
	kind, ok := kinds[name]
	if !ok {
		return kind, fmt.Errorf("proxy: %q is not one of %s", name, human.List(slices.Sorted(maps.Keys(kinds))))
	}
	kind.Needs.Program = name
	text, err = fs.ReadFile(files.FS(), "proxies/"+kind.Config)
	kind.template = string(text)
	return kind, err
}

// proxy is a running proxy.
type proxy struct {
	kind     proxyKind
	program  Program
	renderer renderer
	records  string // the folder for its output, and a copy of each config
	process  *process
}

func (p *proxy) command(args []string) *exec.Cmd {
	cmd := exec.Command(p.program.command[0], args...)
	confine(cmd, p.renderer.data.Dir)
	return cmd
}

func (p *proxy) start(ctx context.Context, routed []string) (err error) {
	if err := p.writeConfig(routed); err != nil {
		return err
	}
	args := make([]string, len(p.kind.Run))
	for i, arg := range p.kind.Run {
		if args[i], err = p.renderer.render("run", arg); err != nil {
			return err
		}
	}
	p.process, err = startProcess(p.program.Name, p.command(args), filepath.Join(p.records, "proxy.log"))
	if err != nil {
		return err
	}
	return p.awaitConfig(ctx)
}

// route returns once the same process answers with a config for these replicas.
func (p *proxy) route(ctx context.Context, routed []string) error {
	if err := p.writeConfig(routed); err != nil {
		return err
	}
	if name := p.kind.ReloadSignal; name != "" {
		p.process.signal(signalNamed(name))
	}
	if args := p.kind.ReloadCommand; args != nil {
		if _, err := runToEnd(ctx, "the reload of "+p.program.Name, p.command(args), stepTimeout); err != nil {
			return err
		}
	}
	return p.awaitConfig(ctx)
}

func (p *proxy) writeConfig(routed []string) error {
	p.renderer = p.renderer.routingTo(routed)
	p.renderer.data.Generation++
	text, err := p.renderer.renderFile(p.kind.Config, p.kind.template)
	if err != nil {
		return err
	}
	copyName := fmt.Sprintf("%d-%s", p.renderer.data.Generation, p.kind.Config)
	return errors.Join(
		replaceFile(filepath.Join(p.records, copyName), text),
		replaceFile(filepath.Join(p.renderer.data.Dir, p.kind.Config), text),
	)
}

func (p *proxy) awaitConfig(ctx context.Context) error {
	want := strconv.Itoa(p.renderer.data.Generation)
	err := await(ctx, p.program.Name+" to answer with config "+want, probeInterval, func() (bool, error) {
		return probe(ctx, p.renderer.data.Addr).header.Get("X-Lab-Config") == want, p.process.checkAlive()
	})
	if err != nil && p.process.checkAlive() == nil {
		return fmt.Errorf("%w: %s", err, p.process.lastOutput())
	}
	return err
}
