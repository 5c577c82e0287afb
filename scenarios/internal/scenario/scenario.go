// Package scenario reads and writes scenario files. keys.go has the keys of a request, and the options of a run are
// the other keys.
package scenario

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

const formatVersion = "1"

// Scenario is what a file says.
type Scenario struct {
	URL     *url.URL
	URLText string // as it was written, with its variables
	// AgainstText is the key against as it was written, unless a flag overrides it.
	AgainstText string
	Defaults    request.Request // headers, expectations and data for every request
	Requests    []request.Request
	Login       []request.Request
	Streams     []request.Stream
	// Settings are the keys that are options, for Write. A Reader sets its Options from them instead.
	Settings []Setting
	// Commented are requests that Write adds as comments, which become requests when their # is taken away.
	Commented []request.Request
}

// Setting is the key of an option, with its values.
type Setting struct {
	Key    string
	Values []string
}

// Reader reads one file.
type Reader struct {
	Path string
	// Options are set from the keys of their names, unless flags override them.
	Options option.Table
	// SkipURL says that the target comes from elsewhere, so that the variables
	// in the file's url need not be set.
	SkipURL bool

	Files     *files.Reader
	Templates *template.Parser
	Warnings  *parse.Warnings

	bodyTemplates map[string]string // by path, so that requests share their memory
}

// Read reads the file. Its errors name the file and the line.
func (r *Reader) Read() (Scenario, error) {
	// A file that is too large is read too, since it is mostly of another format.
	content, err := r.Files.Text("scenario", r.Path, files.MaxContent)
	if err != nil {
		return Scenario{}, err
	}
	r.bodyTemplates = map[string]string{}
	s, err := r.parse(content)
	if err != nil {
		start := content[:min(len(content), maxSize)]
		return Scenario{}, fmt.Errorf("%s: %w", r.Path, explainOtherFormat(start, err))
	}
	return s, nil
}

func (r *Reader) parse(content []byte) (s Scenario, err error) {
	root, err := parseYAML(content)
	if err != nil {
		return s, err
	}
	file := entry{"the scenario", root.Line, root}
	if err := checkVersion(file); err != nil {
		return s, err
	}
	known := r.keysFor(atTop, &s.Defaults)
	known["version"] = func(entry) error { return nil }
	known["url"] = func(e entry) error { return r.readURL(e, &s) }
	known["requests"] = func(e entry) (err error) {
		s.Requests, err = r.readRequests(e)
		return err
	}
	known["login"] = func(e entry) (err error) {
		s.Login, err = r.readSteps(e, inLogin)
		return err
	}
	flagsOnly := map[string]string{"once": "give it as a flag, since it is a way to try the scenario out"}
	for _, o := range r.Options.All() {
		if o.NotAKey == "" {
			known[o.Name] = func(e entry) error { return r.readOption(o, e) }
		} else {
			flagsOnly[o.Name] = "this is a flag, and not a key of the scenario: " + o.NotAKey
		}
	}
	if against := r.Options.Find("against"); !r.Options.Overridden(against) {
		known["against"] = func(e entry) error {
			s.AgainstText = strings.TrimSpace(e.value.Value)
			return r.readOption(against, e)
		}
	}
	r.addStreamKeys(known, &s)
	err = known.readOrExplain(file, flagsOnly)
	return s, err
}

// checkVersion comes first, since a newer format's keys would be unknown.
func checkVersion(file entry) error {
	entries, err := file.entries(foldKey)
	for _, e := range entries {
		if foldKey(e.key) == "version" && strings.TrimSuffix(e.value.Value, ".0") != formatVersion {
			const unknown = "this is the file's format, and this loadcheck reads only version " + formatVersion
			return e.fail(errors.New(unknown))
		}
	}
	return err
}

func (r *Reader) readURL(e entry, s *Scenario) error {
	if r.SkipURL {
		_, err := e.text()
		return err
	}
	written, filled, err := r.fill(e, option.InURL)
	if err != nil {
		return err
	}
	s.URLText = strings.TrimSpace(written)
	s.URL, err = request.ParseTarget(filled)
	return e.fail(err)
}

func (r *Reader) readOption(o *option.Option, e entry) error {
	if r.Options.Overridden(o) {
		if o.Name == "assert" {
			r.Warnings.Add("--assert replaced the scenario's gates, so they were not applied")
		}
		return nil
	}
	tracked := *o.Value
	tracked.Set = func(text string) error { return o.Set(option.FromFile, text) }
	return r.readValue(&tracked, e, o.Variables)
}

// readValue sets v from an entry.
func (r *Reader) readValue(v *option.Value, e entry, variables option.Variables) error {
	items := []entry{e}
	if v.Repeats {
		items = e.items()
	}
	for _, item := range items {
		written, value, err := r.fill(item, variables)
		if err != nil {
			return err
		}
		mayBeSecret := value != written
		if v.File && value != "" {
			value = r.resolvePath(value)
		}
		if err := v.Set(value); err != nil && mayBeSecret {
			return item.fail(fmt.Errorf("%q cannot be used once its variables are filled in", written))
		} else if err != nil {
			return item.fail(err)
		}
	}
	return nil
}

var errShownVariable = errors.New(
	"this may be shown in outputs, so it cannot hold a ${VARIABLE}: write it out, or give it as a flag")

// fill returns a single value as it was written, and with its variables filled in.
func (r *Reader) fill(e entry, variables option.Variables) (written, filled string, err error) {
	text, err := e.text()
	if variables == option.InMessage && e.value.Kind != yaml.ScalarNode {
		text, err = e.json()
	}
	filled = text.Value
	switch {
	case err != nil:
	case variables == option.Verbatim:
		filled, err = r.Templates.Fill(text, template.AsIs)
	case variables == option.InURL:
		filled, err = r.Templates.Fill(text, template.InURL())
	case variables == option.InRegexp:
		filled, err = r.Templates.Fill(text, template.InRegexp)
	case variables == option.InMessage:
		filled, err = r.Templates.Fill(text, template.InBody("", text.Value))
	case variables == option.ByShell:
		err = e.fail(r.Templates.CheckCommand(text.Value))
	case strings.Contains(text.Value, "${"):
		err = e.fail(errShownVariable)
	}
	return text.Value, filled, err
}

// plain returns the reader of a key that sets v, and cannot hold variables.
func (r *Reader) plain(v *option.Value) func(entry) error {
	return func(e entry) error { return r.readValue(v, e, option.Refused) }
}

// resolvePath returns the path that a name means in the scenario.
func (r *Reader) resolvePath(name string) string {
	path := files.RelativeTo(r.Path, name)
	if strings.HasPrefix(path, "-") { // so that it is taken for neither a flag nor standard input
		return "." + string(filepath.Separator) + path
	}
	return path
}

// otherFormats are files that people take for a scenario, each with how it
// begins or a key that only it has, and what to do with it.
var otherFormats = []struct {
	pattern *regexp.Regexp
	advice  string
}{{
	regexp.MustCompile(`(?m)(^["']?|[{,]\s*")(openapi|swagger)["']?\s*:\s*["']?\d`),
	"this is an OpenAPI description, which says what can be asked but not with which values or how often: " +
		"list a few of its paths under requests, or make a scenario of curl commands, a HAR file or an access log " +
		"with loadcheck import",
}, {
	regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`),
	"this is a HAR file: make a scenario of it with loadcheck import FILE > scenario.yaml",
}, {
	regexp.MustCompile(`^\s*(#.*\n\s*)*curl\s`),
	"this is a curl command: make a scenario of it with loadcheck import FILE > scenario.yaml",
}, {
	regexp.MustCompile(`^\s*\{\s*"info"\s*:\s*\{[^}]*postman`),
	"this is a Postman collection: copy its requests as cURL, and make a scenario of them with loadcheck import",
}, {
	regexp.MustCompile(`^\s*(#.*\n\s*)*[A-Z]+ https?://`),
	"this is a list of targets: give it to --targets",
}}

// explainOtherFormat returns what to do with a file that was refused, if it is
// of another known format. Otherwise it returns the refusal.
func explainOtherFormat(content []byte, refusal error) error {
	for _, format := range otherFormats {
		if format.pattern.Match(content) {
			return errors.New(format.advice)
		}
	}
	return refusal
}
