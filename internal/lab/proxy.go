package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

// proxyKind is how one proxy is run, from scenarios/lab/proxies/proxies.yaml.
type proxyKind struct {
	Install string   `yaml:"install"`
	Version []string `yaml:"version"` // the arguments that print it
	Config  string   `yaml:"config"`  // the name of the template, and of the file made from it
	Run     []string `yaml:"run"`
	// With neither of these, the proxy watches its config file.
	ReloadCommand []string `yaml:"reload-command"`
	ReloadSignal  string   `yaml:"reload-signal"`

	AttemptsHeader string `yaml:"attempts-header"`

	program, template string
}

// command runs the proxy with dir as its home, so that whatever it saves goes
// there. Caddy saves things even when asked only for its version.
func (k proxyKind) command(ctx context.Context, dir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, k.program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir, "STEPPATH="+dir)
	return cmd
}

func (k proxyKind) version(ctx context.Context) (string, error) {
	if _, err := exec.LookPath(k.program); err != nil {
		return "", fmt.Errorf("%s is not on PATH: %s", k.program, k.Install)
	}
	dir, err := tempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	out, err := k.command(ctx, dir, k.Version).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("asking %s for its version: %w: %s", k.program, err, tail(out))
	}
	return string(regexp.MustCompile(`\d+\.\d+(\.\d+)?`).Find(out)), nil
}

// proxy is a running proxy.
type proxy struct {
	kind    proxyKind
	parts   map[string]string
	site    site
	records string // the folder for its output, and a copy of each config
	process *process
}

func (p *proxy) url() string { return "http://" + p.site.Addr }

func (p *proxy) start(ctx context.Context, routed []string) (err error) {
	if err := p.configure(routed); err != nil {
		return err
	}
	args := make([]string, len(p.kind.Run))
	for i, arg := range p.kind.Run {
		if args[i], err = expand("run", arg, p.site, nil); err != nil {
			return err
		}
	}
	cmd := p.kind.command(context.WithoutCancel(ctx), p.site.Dir, args)
	if p.process, err = startProcess(p.kind.program, cmd, filepath.Join(p.records, "proxy.log")); err != nil {
		return err
	}
	return p.awaitConfig(ctx)
}

// route returns once the same process answers with a config for these replicas.
func (p *proxy) route(ctx context.Context, routed []string) error {
	if err := p.configure(routed); err != nil {
		return err
	}
	if name := p.kind.ReloadSignal; name != "" {
		p.process.signal(signalNamed(name))
	}
	if args := p.kind.ReloadCommand; args != nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if out, err := p.kind.command(ctx, p.site.Dir, args).CombinedOutput(); err != nil {
			return fmt.Errorf("reloading %s: %w: %s", p.kind.program, err, tail(out))
		}
	}
	return p.awaitConfig(ctx)
}

func (p *proxy) configure(routed []string) error {
	p.site.Generation++
	p.site.Routed = map[string]string{}
	for _, name := range routed {
		p.site.Routed[name] = p.site.Replica[name]
	}
	text, err := p.kind.render(p.parts, p.site)
	if err != nil {
		return err
	}
	// By renaming, a proxy that watches the file never reads half of it.
	path := filepath.Join(p.site.Dir, p.kind.Config)
	return errors.Join(
		os.WriteFile(filepath.Join(p.records, fmt.Sprintf("%d-%s", p.site.Generation, p.kind.Config)), []byte(text), 0o666),
		os.WriteFile(path+".new", []byte(text), 0o666),
		os.Rename(path+".new", path),
	)
}

func (p *proxy) awaitConfig(ctx context.Context) error {
	want := strconv.Itoa(p.site.Generation)
	return p.awaitAnswer(ctx, "config "+want, func(_ int, header http.Header) bool { return header.Get("X-Lab-Config") == want })
}

func (p *proxy) see(ctx context.Context, version string) error {
	return p.awaitAnswer(ctx, version, func(status int, header http.Header) bool {
		return status == http.StatusOK && header.Get("X-App-Version") == version
	})
}

func (p *proxy) awaitAnswer(ctx context.Context, what string, wanted func(int, http.Header) bool) error {
	// Off the load's beat, or the two could take turns in a round robin and the
	// probes never meet one of the replicas.
	err := await(ctx, p.kind.program+" to answer with "+what, 37*time.Millisecond, func() (bool, error) {
		return wanted(probe(ctx, p.site.Addr)), p.process.stillRunning()
	})
	if err != nil && p.process.stillRunning() == nil {
		return fmt.Errorf("%w: %s", err, p.process.lastWords())
	}
	return err
}

// close asks first, so that a master process can collect its workers.
func (p *proxy) close() {
	if p.process != nil {
		p.process.signal(syscall.SIGTERM)
		p.process.endWithin(context.Background(), time.Second)
	}
}
