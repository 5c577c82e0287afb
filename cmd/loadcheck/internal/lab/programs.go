package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
)

// ownProgram is the name under which templates find loadcheck itself.
const ownProgram = "loadcheck"

var versionShape = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

// requirement is a program that an experiment needs.
type requirement struct {
	Program    string   `yaml:"program"`
	OtherNames []string `yaml:"or"`
	Version    []string `yaml:"version"` // the arguments that print it; --version if left out
	AtLeast    string   `yaml:"at-least"`
	Install    string   `yaml:"install"`
}

// Program is a program that an experiment ran.
type Program struct {
	Name    string `json:"name"`
	Version string `json:"version"`

	command []string // its path, and any arguments that always follow
}

// programSet holds an experiment's programs, by name.
type programSet map[string]Program

// shellCommand returns the text that runs a program from a shell.
func (t programSet) shellCommand(name string) (string, error) {
	program, ok := t[name]
	if !ok {
		return "", fmt.Errorf("%q is not listed under needs", name)
	}
	return shellescape.QuoteCommand(program.command), nil
}

// withFlags adds arguments to a shell command.
func withFlags(command string, flags []string) string {
	return strings.TrimSpace(strings.TrimSpace(command) + " " + shellescape.QuoteCommand(flags))
}

// finder looks for programs, and asks each for its version only once.
type finder struct {
	versions map[string]string // by path
	docker   func() (programSet, error)
}

func newFinder(ctx context.Context) *finder {
	return &finder{
		versions: map[string]string{},
		docker:   sync.OnceValues(func() (programSet, error) { return findDocker(ctx) }),
	}
}

// findAll returns an experiment's programs, and a sentence for each that is missing.
func (f *finder) findAll(ctx context.Context, e *Experiment) (tools programSet, missing []string) {
	tools = programSet{}
	if e.stack.Driver == composeDriver {
		docker, err := f.docker()
		if err != nil {
			missing = append(missing, err.Error())
		}
		maps.Copy(tools, docker)
	}
	for _, need := range e.requirements() {
		program, err := f.find(ctx, need)
		if err != nil {
			missing = append(missing, err.Error())
		}
		tools[need.Program] = program
	}
	return tools, missing
}

// find returns the first program on PATH that meets the requirement. One that
// is too old does not hide a newer one behind it.
func (f *finder) find(ctx context.Context, need requirement) (Program, error) {
	problem := need.Program + " is not on PATH"
	for _, path := range need.candidates() {
		version, err := f.version(ctx, path, need)
		if err != nil {
			problem = err.Error()
			continue
		}
		if slices.Compare(versionNumbers(version), versionNumbers(need.AtLeast)) >= 0 {
			return Program{Name: need.Program, Version: version, command: []string{path}}, nil
		}
		problem = fmt.Sprintf("%s %s is older than %s", need.Program, version, need.AtLeast)
	}
	return Program{}, fmt.Errorf("%s: %s", problem, cmp.Or(need.Install, "install it"))
}

func (r requirement) candidates() []string {
	var paths []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, name := range append([]string{r.Program}, r.OtherNames...) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (f *finder) version(ctx context.Context, path string, need requirement) (string, error) {
	if version, asked := f.versions[path]; asked {
		return version, nil
	}
	dir, remove, err := tempDir()
	if err != nil {
		return "", err
	}
	defer remove() //nolint:errcheck // the version is good either way
	cmd := exec.Command(path, listOr(need.Version, []string{"--version"})...)
	confine(cmd, dir) // Caddy saves files even when it is asked only for its version
	out, err := runToEnd(ctx, need.Program, cmd, stepTimeout)
	if err != nil {
		return "", fmt.Errorf("asking %s for its version: %w", need.Program, err)
	}
	f.versions[path] = versionShape.FindString(out)
	return f.versions[path], nil
}

func versionNumbers(version string) []int {
	numbers := make([]int, 3)
	for i, text := range strings.SplitN(version, ".", len(numbers)) {
		numbers[i], _ = strconv.Atoi(text) // what is missing counts as 0
	}
	return numbers
}

// The names under which templates find Docker's programs.
const (
	dockerProgram  = "docker"
	composeProgram = "compose"
)

const installDocker = "install it with 'apt-get install docker.io', or as docs.docker.com/engine/install says"

// findDocker returns the user's Docker client and Compose, if their engine
// runs on this machine.
func findDocker(ctx context.Context) (programSet, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the lab makes its Docker images of this machine's programs, which takes Linux")
	}
	docker, err := exec.LookPath("docker")
	if err != nil {
		return nil, errors.New("docker is not on PATH: " + installDocker)
	}
	ask := func(command ...string) (string, error) {
		out, err := runToEnd(ctx, command[0], exec.Command(command[0], command[1:]...), stepTimeout)
		return strings.TrimSpace(out), err
	}
	host, err := ask(docker, "context", "inspect", "--format={{.Endpoints.docker.Host}}")
	if err != nil {
		return nil, err
	}
	if !strings.Contains(host, "unix://") {
		return nil, errors.New("the Docker engine is not reached through a local socket, so its loopback may not " +
			"be ours: change DOCKER_HOST or the Docker context")
	}
	engine, err := ask(docker, "version", "--format={{.Server.Version}}")
	if err != nil {
		return nil, fmt.Errorf("no Docker engine answers at %s: start it, or %s", host, installDocker)
	}
	tools := programSet{
		dockerProgram: {Name: dockerProgram, Version: versionShape.FindString(engine), command: []string{docker}},
	}

	for _, command := range [][]string{{docker, "compose"}, {"docker-compose"}} {
		out, err := ask(append(command, "version", "--short")...)
		if err == nil && !strings.HasPrefix(out, "1.") { // some builds call their version "dev"
			tools[composeProgram] = Program{Name: composeProgram, Version: lastLines(out), command: command}
			return tools, nil
		}
	}
	return nil, errors.New("there is no Docker Compose 2 or later: install it with " +
		"'apt-get install docker-compose-plugin' from Docker's repository, " +
		"or 'conda install -c conda-forge docker-compose'")
}

// uniqueName returns a name for a project or for images that nothing else has.
func uniqueName() string { return "loadcheck-lab-" + strings.ToLower(rand.Text()[:10]) }
