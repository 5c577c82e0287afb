package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
)

// The names under which templates find Docker's programs.
const (
	dockerProgram  = "docker"
	composeProgram = "compose"
)

const installDocker = "install it with 'apt-get install docker.io', or as docs.docker.com/engine/install says"

// findDocker returns the user's Docker client and Compose, if their engine
// runs on this machine.
func findDocker(ctx context.Context) (toolbox, error) {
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
	tools := toolbox{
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
