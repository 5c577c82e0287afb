package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// toolbox holds an experiment's programs, by name.
type toolbox map[string]Program

// shellCommand returns the text that runs a program from a shell.
func (t toolbox) shellCommand(name string) (string, error) {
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
	docker   func() (toolbox, error)
}

func newFinder(ctx context.Context) *finder {
	return &finder{
		versions: map[string]string{},
		docker:   sync.OnceValues(func() (toolbox, error) { return findDocker(ctx) }),
	}
}

// findAll returns an experiment's programs, and a sentence for each that is missing.
func (f *finder) findAll(ctx context.Context, e *Experiment) (tools toolbox, missing []string) {
	tools = toolbox{}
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
