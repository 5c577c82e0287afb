package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	files "github.com/loadcheck/loadcheck/scenarios/lab"
	"github.com/loadcheck/loadcheck/validate"
)

const stackFile = "stack.yaml"

// driverName names a way to run replicas.
type driverName string

const (
	backendDriver driverName = "backend" // each is a "loadcheck serve"
	commandDriver driverName = "command" // each is a command of the stack's
	composeDriver driverName = "compose" // they are the services of a Compose project
)

// stack is what an experiment deploys. It is read from a folder that holds
// stack.yaml and the templates of the application's files.
type stack struct {
	Driver  driverName        `yaml:"driver"`
	Needs   []requirement     `yaml:"needs"`
	Command string            `yaml:"command"` // runs one replica, in the foreground
	Env     map[string]string `yaml:"env"`     // for the command and for run steps
	// NotHTTP says that a replica speaks another protocol, such as FastCGI. It
	// then counts as up once it accepts a connection.
	NotHTTP bool `yaml:"not-http"`

	// These are the run flags of the same names. Without an instance header, the
	// application is taken to have no instance id.
	VersionRegex   string `yaml:"version-regex"`
	InstanceHeader string `yaml:"instance-header"`

	Log logFormat `yaml:"log"`

	templates map[string]string // by path within the folder
}

// readStack reads a built-in stack, or a folder whose path starts from dir. With
// no name, the stack is the demo backend.
func readStack(name, dir string) (stack, error) {
	if name == "" {
		return stack{Driver: backendDriver, InstanceHeader: validate.DefaultRules().InstanceHeader}, nil
	}
	folder, err := stackFolder(name, dir)
	if err != nil {
		return stack{}, err
	}
	text, err := readStackFile(folder, stackFile)
	if err != nil {
		return stack{}, err
	}
	var s stack
	if err := decode(text, &s); err != nil {
		return s, fmt.Errorf("%s: %w", stackFile, err)
	}
	if s.templates, err = readTemplates(folder); err != nil {
		return s, err
	}
	return s, s.check()
}

func stackFolder(name, dir string) (fs.FS, error) {
	if filepath.IsAbs(name) {
		return os.DirFS(name), nil
	}
	if isPath(name) {
		return os.DirFS(filepath.Join(dir, name)), nil
	}
	paths, _ := fs.Glob(files.FS(), "stacks/*") // the pattern is sound
	var builtIn []string
	for _, path := range paths {
		builtIn = append(builtIn, filepath.Base(path))
	}
	if !slices.Contains(builtIn, name) {
		return nil, fmt.Errorf("it is not one of %s: write a folder of your own as ./%s", human.List(builtIn), name)
	}
	return fs.Sub(files.FS(), "stacks/"+name)
}

// readStackFile takes off what a Windows editor adds, which would break a script.
func readStackFile(folder fs.FS, path string) ([]byte, error) {
	file, err := folder.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := readLimited(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

func readTemplates(folder fs.FS) (map[string]string, error) {
	const maxFiles = 100
	templates := map[string]string{}
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == stackFile {
			return err
		}
		if path != "." && entry.Name()[0] == '.' && entry.IsDir() {
			return fs.SkipDir // such as .git
		}
		if entry.IsDir() {
			return nil
		}
		if len(templates) == maxFiles {
			return fmt.Errorf("a stack may have %d files at most", maxFiles)
		}
		text, err := readStackFile(folder, path)
		templates[path] = string(text)
		return err
	})
	return templates, err
}

func (s stack) check() error {
	switch {
	case s.Driver != commandDriver && s.Driver != composeDriver:
		return fmt.Errorf("driver: %q is not command or compose", s.Driver)
	case s.Driver == composeDriver && s.templates[composeFile] == "":
		return errors.New("the compose driver needs a " + composeFile)
	case s.Log.Began == "" || s.Log.Answered == "":
		return errors.New("log needs began and answered: the text of the lines that the server logs for a request")
	}
	return nil
}

// writeFiles renders the stack's files into each of dirs.
func (s stack) writeFiles(r renderer, dirs ...string) error {
	for path, template := range s.templates {
		text, err := r.renderFile(path, template)
		if err != nil {
			return err
		}
		for _, dir := range dirs {
			if err := replaceFile(filepath.Join(dir, path), text); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceFile writes a file so that no reader sees it half written. A script
// is made executable.
func replaceFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if strings.HasPrefix(text, "#!") {
		mode = 0o777
	}
	if err := os.WriteFile(path+".new", []byte(text), mode); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
