package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// Recipe is a case's files and steps as a reader would copy them, with example
// addresses and folders in place of a run's own.
type Recipe struct {
	Command string // that runs a replica; empty for Compose
	Files   []File
	Steps   []string
}

// File is a config, or another file of a stack.
type File struct{ Name, Text string }

// recipe renders every template of a setup, and so also finds their faults.
func (e *Experiment) recipe(s setup, steps []step) (Recipe, error) {
	r := e.exampleRenderer(s)
	var recipe Recipe
	if e.Proxy != "" {
		text, err := r.routingTo(s.Replicas).renderFile(e.proxy.Config, e.proxy.template)
		if err != nil {
			return recipe, err
		}
		recipe.Files = append(recipe.Files, File{e.proxy.Config, text})
		r.data.Addr = r.data.Replica[s.Replicas[0]]
	}
	r = r.forServer(r.data.Addr, r.data.Dir, r.data.Dir+"/app.log", firstVersion)
	for _, path := range slices.Sorted(maps.Keys(e.stack.templates)) {
		text, err := r.renderFile(path, e.stack.templates[path])
		if err != nil {
			return recipe, err
		}
		recipe.Files = append(recipe.Files, File{path, text})
	}

	command, err := r.render("command", cmp.Or(s.Command, e.stack.Command))
	if err != nil {
		return recipe, err
	}
	if e.stack.Driver == backendDriver {
		command = "loadcheck serve --listen " + r.data.Addr
	}
	recipe.Command = withFlags(command, s.Serve)

	for i, step := range steps {
		text, err := step.describe(r)
		if err != nil {
			return recipe, fmt.Errorf("step %d: %w", i+1, err)
		}
		if step.Route != nil && e.proxy.ReloadByHand != "" {
			text += "\n" + e.proxy.ReloadByHand
		}
		recipe.Steps = append(recipe.Steps, text)
	}
	return recipe, checkParts(s.Config, r.usedParts)
}

func (e *Experiment) exampleRenderer(s setup) renderer {
	data := templateData{Addr: "127.0.0.1:8080", Admin: "127.0.0.1:2019", Dir: "/srv/app", Replica: map[string]string{}}
	for i, name := range e.replicaNames(s) {
		data.Replica[name] = fmt.Sprint("127.0.0.1:", 8081+i)
	}
	usualName := func(name string) (string, error) {
		if name == composeProgram && e.stack.Driver == composeDriver {
			return "docker compose", nil
		}
		listed := slices.ContainsFunc(e.requirements(), func(r requirement) bool { return r.Program == name })
		if !listed && name != ownProgram {
			return "", fmt.Errorf("%q is not listed under needs", name)
		}
		return name, nil
	}
	image := func(name string) (string, error) {
		if e.stack.Driver != composeDriver || name == composeProgram {
			return "", errors.New("only the compose driver has images, of the programs under needs")
		}
		return usualName(name)
	}
	return renderer{data: data, parts: s.Config, program: usualName, image: image, usedParts: map[string]bool{}}
}

func checkParts(given map[string]string, used map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !used[name] {
			offered := cmp.Or(human.List(slices.Sorted(maps.Keys(used))), "none")
			return fmt.Errorf("config: there is no part %q, only %s", name, offered)
		}
	}
	return nil
}
