package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/workload/parse"
	files "github.com/loadcheck/loadcheck/scenarios/lab"
)

const maxFileSize = 1 << 20

// Names lists the built-in experiments.
func Names() []string {
	names, _ := fs.Glob(files.FS(), "*.yaml") // the pattern is sound
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".yaml")
	}
	return names
}

// Select returns the experiments that args ask for. Each is a built-in name,
// the first words of several ("nginx"), or the path of an experiment file.
func Select(args []string) ([]*Experiment, error) {
	var chosen []*Experiment
	sources := map[string]string{}
	for _, arg := range args {
		found, err := find(arg)
		if err != nil {
			return nil, err
		}
		for _, source := range found {
			e, err := read(source)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", source, err)
			}
			if earlier, ok := sources[e.Name]; !ok {
				chosen, sources[e.Name] = append(chosen, e), source
			} else if earlier != source {
				return nil, fmt.Errorf("%s and %s have the same name: rename the file", earlier, source)
			}
		}
	}
	return chosen, nil
}

func isFile(arg string) bool { return strings.ContainsAny(arg, `./\`) }

func find(arg string) ([]string, error) {
	if isFile(arg) || slices.Contains(Names(), arg) {
		return []string{arg}, nil
	}
	family := slices.DeleteFunc(Names(), func(name string) bool { return !strings.HasPrefix(name, arg+"-") })
	if len(family) > 0 {
		return family, nil
	}
	if nearest, slip := parse.Nearest(arg, Names()); slip {
		return nil, fmt.Errorf("there is no experiment %q: did you mean %s?", arg, nearest)
	}
	return nil, fmt.Errorf("there is no experiment %q: 'loadcheck lab --list' names them", arg)
}

func read(source string) (*Experiment, error) {
	e := &Experiment{
		Timing:  timing{Dur: 30 * time.Second, DeployAt: 5 * time.Second},
		Quick:   timing{DeployAt: 4 * time.Second, StableFor: 4 * time.Second},
		Columns: []Figure{"requests", "errors", "confirmed", "executed_twice"},
	}
	if err := e.overlay(source); err != nil {
		return nil, err
	}
	e.Name = strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
	if strings.Trim(e.Name, ".") == "" {
		return nil, errors.New("the file needs a name before its extension")
	}
	if len(e.Cases) == 0 {
		e.Cases = []variant{{Name: "default"}}
	}
	for i := range e.Cases {
		e.Cases[i].Setup = e.Setup.with(e.Cases[i].Setup)
	}
	var err error
	if e.proxy, err = findProxy(e.Proxy); err != nil {
		return nil, err
	}
	return e, e.check()
}

// overlay reads a file over the one that it is like. What that one claimed
// and found is not passed on.
func (e *Experiment) overlay(source string) error {
	text, err := readSource(source)
	if err != nil {
		return err
	}
	var alone Experiment
	if err := decode(text, &alone); err != nil {
		return err
	}
	if alone.Like != "" {
		if !slices.Contains(Names(), alone.Like) {
			return fmt.Errorf("like: %q is not a built-in experiment", alone.Like)
		}
		if err := e.overlay(alone.Like); err != nil {
			return err
		}
		e.Title, e.Finding, e.Expect, e.Published = "", "", nil, nil
		for i := range e.Cases {
			e.Cases[i].Expect = nil
		}
	}
	return decode(text, e)
}

func readSource(source string) ([]byte, error) {
	if !isFile(source) {
		return fs.ReadFile(files.FS(), source+".yaml")
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, errors.New("an experiment file may be 1 MiB at most")
	}
	return text, err
}

func decode[T any](text []byte, into *T) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(into)
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	}
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		// The library speaks of Go types, which mean nothing to the file's author.
		unknown := regexp.MustCompile(`field (\S+) not found in type \S+`)
		return errors.New(unknown.ReplaceAllString(strings.Join(wrong.Errors, "\n"), `unknown key "$1"`))
	}
	return err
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
	kind.program = name
	text, err = fs.ReadFile(files.FS(), "proxies/"+kind.Config)
	kind.template = string(text)
	return kind, err
}
