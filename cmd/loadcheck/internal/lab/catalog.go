package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/parse"
	files "github.com/loadcheck/loadcheck/scenarios/lab"
)

const maxFileSize = 1 << 20

// onlyCase is the name of the case of an experiment that lists none.
const onlyCase = "default"

// everything is the argument that chooses all built-in experiments.
const everything = "all"

// Names lists the built-in experiments.
func Names() []string {
	names, _ := fs.Glob(files.FS(), "*.yaml") // the pattern is sound
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".yaml")
	}
	return names
}

// Select returns the experiments that args ask for. Each is a built-in name,
// the first words of several ("nginx"), or the path of an experiment file. With
// no args, it returns all the built-in ones.
func Select(args []string) ([]*Experiment, error) {
	if len(args) == 0 {
		args = []string{everything}
	}
	var chosen []*Experiment
	byName := map[string]*Experiment{}
	for _, arg := range args {
		sources, err := find(arg)
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			e, err := read(source)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", source, err)
			}
			if byName[e.Name] == nil {
				byName[e.Name] = e
				chosen = append(chosen, e)
			}
			first := byName[e.Name]
			if first.source != source {
				return nil, fmt.Errorf("%s and %s have the same name: rename the file", first.source, source)
			}
			first.chosenBy = append(first.chosenBy, arg)
		}
	}
	return chosen, nil
}

func isPath(arg string) bool { return strings.ContainsAny(arg, `./\`) }

func find(arg string) ([]string, error) {
	if arg == everything {
		return Names(), nil
	}
	if isPath(arg) || slices.Contains(Names(), arg) {
		return []string{arg}, nil
	}
	family := slices.DeleteFunc(Names(), func(name string) bool { return !strings.HasPrefix(name, arg+"-") })
	if len(family) > 0 {
		return family, nil
	}
	if nearest, isTypo := parse.Nearest(arg, Names()); isTypo {
		return nil, fmt.Errorf("there is no experiment %q: did you mean %s?", arg, nearest)
	}
	return nil, fmt.Errorf("there is no experiment %q: 'loadcheck lab --list' names them", arg)
}

func read(source string) (*Experiment, error) {
	e := &Experiment{
		source:  source,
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
		e.Cases = []variant{{Name: onlyCase}}
	}
	for i := range e.Cases {
		e.Cases[i].Setup = e.Setup.with(e.Cases[i].Setup)
	}
	var err error
	if e.stack, err = readStack(e.Stack, filepath.Dir(source)); err != nil {
		return nil, fmt.Errorf("stack %s: %w", e.Stack, err)
	}
	// A stack may serve the load itself.
	if e.Proxy != "" || e.Stack == "" {
		if e.proxy, err = findProxy(e.Proxy); err != nil {
			return nil, err
		}
	}
	return e, e.check()
}

// overlay reads a file over the experiment that it names under "like". That
// one's titles, finding, conditions and published figures are not passed on.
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
		e.Title = ""
		e.Finding = ""
		e.Expect = nil
		e.Published = nil
		for i := range e.Cases {
			e.Cases[i].Title = ""
			e.Cases[i].Expect = nil
		}
	}
	return decode(text, e)
}

func readSource(source string) ([]byte, error) {
	if !isPath(source) {
		return fs.ReadFile(files.FS(), source+".yaml")
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	return readLimited(file)
}

// readLimited reads a file that is not too large, and closes it.
func readLimited(file io.ReadCloser) ([]byte, error) {
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, errors.New("a file of an experiment may be 1 MiB at most")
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
