package workload

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/workload/parse"
)

const formatVersion = "1"

// readers says what to do with each key that a mapping may have.
type readers map[string]func(entry) error

func foldKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-")
}

func (known readers) read(mapping entry) error {
	entries, err := mapping.entries(foldKey)
	for _, e := range entries {
		read, ok := known[foldKey(e.key)]
		if strings.HasPrefix(e.key, "x-") { // a place for anchors
			continue
		} else if !ok {
			// What follows a colon without a space is a value, perhaps a secret.
			key, _, _ := strings.Cut(e.key, ":")
			nearest, _ := parse.Nearest(foldKey(key), slices.Sorted(maps.Keys(known)))
			return onLine(e.line, fmt.Errorf("unknown key %q in %s: the nearest is %q", key, mapping.key, nearest))
		}
		if err := read(e); err != nil {
			return err
		}
	}
	return err
}

func (s *Settings) readScenario() error {
	content, err := s.Files.text("scenario", s.scenario, maxScenarioFile)
	if err != nil {
		return err
	}
	root, err := parseYAML(content)
	if err != nil {
		return s.inScenario(err)
	}
	file := entry{"the scenario", root.Line, root}
	known := s.sharedReaders(&s.shared)
	known["version"] = func(entry) error { return nil }
	known["url"], known["requests"] = s.readURL, s.readRequests
	for _, o := range s.keys() {
		known[o.key()] = func(e entry) error { return s.readKey(o, e) }
	}
	if err := checkVersion(file); err != nil {
		return s.inScenario(err)
	}
	if err := known.read(file); err != nil {
		return s.inScenario(err)
	}
	return nil
}

// checkVersion comes first, since a newer format's keys would be unknown.
func checkVersion(file entry) error {
	entries, err := file.entries(foldKey)
	for _, e := range entries {
		if foldKey(e.key) == "version" && strings.TrimSuffix(e.value.Value, ".0") != formatVersion {
			return e.fail(fmt.Errorf("this is the file's format, and this loadcheck reads only version %s", formatVersion))
		}
	}
	return err
}

func (s *Settings) readURL(e entry) error {
	written, err := e.text()
	if err != nil || s.has("url") || s.targets != "" {
		return err
	}
	filled, err := s.fill(written, inURL())
	if err != nil {
		return err
	}
	s.urlText = strings.TrimSpace(written.value)
	s.url, err = parseURL(filled)
	return e.fail(err)
}

// readKey sets an option, unless a flag has.
func (s *Settings) readKey(o Option, e entry) error {
	if s.displaced(o.key()) {
		if o.key() == "assert" {
			s.Load.Warnings = append(s.Load.Warnings, "--assert replaced the scenario's gates, so they were not applied")
		}
		return nil
	}
	s.given[o.key()] = byFile
	switch o.key() {
	case "deploy":
		return s.readDeploy(e)
	case "proxy":
		return s.readOption(o.Value, e, inURL())
	case "resolve", "unix-socket", "cacert", "cert", "key":
		return s.readOption(o.Value, e, asIs)
	}
	return s.readOption(o.Value, e, nil)
}

// readOption sets a value from an entry. Variables may stand in it only if it
// has a place for them.
func (s *Settings) readOption(v *parse.Value, e entry, where place) error {
	items := []entry{e}
	if v.Repeats {
		items = e.items()
	}
	for _, item := range items {
		written, err := item.text()
		if err != nil {
			return err
		}
		value := written.value
		if where != nil {
			if value, err = s.fill(written, where); err != nil {
				return err
			}
		} else if strings.Contains(value, "${") {
			return item.fail(errors.New("this may be shown in outputs, so it cannot hold a ${VARIABLE}: write it out, or give it as a flag"))
		}
		secret := value != written.value
		if v.File && value != "" {
			value = s.beside(value)
		}
		if err := v.Set(value); err != nil && secret {
			return item.fail(fmt.Errorf("%q cannot be used once its variables are filled in", written.value))
		} else if err != nil {
			return item.fail(err)
		}
	}
	return nil
}

// readDeploy leaves variables to the shell, which does not take their values
// for commands, and only makes sure that they are set.
func (s *Settings) readDeploy(e entry) error {
	command, err := e.text()
	if err != nil {
		return err
	}
	for _, written := range regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`).FindAllString(command.value, -1) {
		if _, err := s.variable(written, unchanged); err != nil {
			return e.fail(err)
		}
	}
	s.Deploy.Dir = filepath.Dir(s.scenario)
	s.Deploy.Command, err = parse.Text(command.value)
	return e.fail(err)
}

// beside returns the path that a name means in the scenario.
func (s *Settings) beside(name string) string {
	path := beside(s.scenario, name)
	if strings.HasPrefix(path, "-") { // neither a flag nor standard input
		return "." + string(filepath.Separator) + path
	}
	return path
}
