package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const maxTargets = 100_000

// target is one of vegeta's. The tags are those of its JSON format.
type target struct {
	Method string      `json:"method"`
	URL    string      `json:"url"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
	line   int
}

func (s *Settings) readTargets() ([]request, error) {
	content, err := s.Files.text("targets", s.targets, maxContentFile)
	if err != nil {
		return nil, err
	}
	read := s.textTargets
	if bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		read = jsonTargets
	} else if bytes.HasPrefix(bytes.TrimSpace(content), []byte("[")) {
		return nil, fmt.Errorf("%s is a JSON array, but targets are one object after another: jq -c '.[]' converts it", s.targets)
	}
	targets, err := read(content)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", s.targets, err)
	case len(targets) == 0:
		return nil, fmt.Errorf("%s holds no targets", s.targets)
	case len(targets) > maxTargets:
		return nil, fmt.Errorf("%s holds more targets than the limit of %s", s.targets, human.Count(maxTargets))
	}
	requests := make([]request, len(targets))
	for i, t := range targets {
		if requests[i], err = t.request(s.url); err != nil {
			return nil, fmt.Errorf("%s: %w", s.targets, onLine(t.line, err))
		}
	}
	classify(requests)
	return requests, nil
}

// request checks a target. A base, if there is one, replaces its scheme and host.
func (t target) request(base *url.URL) (r request, err error) {
	if t.Method == "" || t.URL == "" {
		return r, errors.New("a target needs a method and a url")
	}
	if r.method, err = parseMethod(t.Method); err != nil {
		return r, err
	}
	r.base, r.path.value, r.body = base, t.URL, t.Body
	if base == nil || !strings.HasPrefix(t.URL, "/") {
		u, err := parseURL(t.URL)
		if err != nil {
			return r, err
		}
		if r.path.value = u.RequestURI(); base == nil {
			r.base = origin(u)
		}
	}
	header := http.Header{}
	for name, values := range t.Header {
		if err := checkHeader(name, strings.Join(values, "")); err != nil {
			return r, err
		}
		// Vegeta keeps a name's case, for servers that need it. These replace
		// headers of our own.
		switch canonical := http.CanonicalHeaderKey(name); canonical {
		case "Host", "User-Agent", "Accept":
			name = canonical
		}
		header[name] = append(header[name], values...)
	}
	r.header = literalHeaders(header)
	return r, nil
}

func jsonTargets(content []byte) ([]target, error) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	var targets []target
	for line, counted := 1, 0; len(targets) <= maxTargets; {
		start := len(content) - len(bytes.TrimLeft(content[decoder.InputOffset():], " \t\n"))
		line, counted = line+bytes.Count(content[counted:start], []byte("\n")), start
		t := target{line: line}
		if err := decoder.Decode(&t); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, onLine(line, fmt.Errorf(`%w; a target is {"method": "…", "url": "…", "header": {"Name": ["value"]}, "body": "BASE64"}`, err))
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// A header's name ends in a colon, so it cannot be taken for a method.
var requestLine = regexp.MustCompile(`^([A-Za-z][A-Za-z_-]*)\s+([^:\s].*)$`)

func (s *Settings) textTargets(content []byte) ([]target, error) {
	var targets []target
	number := 0
	for raw := range bytes.Lines(content) {
		number++
		line := string(bytes.TrimSpace(raw))
		if line == "" || line[0] == '#' {
			continue
		}
		if m := requestLine.FindStringSubmatch(line); m != nil && (strings.Contains(m[2], "/") || m[1] == strings.ToUpper(m[1])) {
			if targets = append(targets, target{Method: m[1], URL: m[2], Header: http.Header{}, line: number}); len(targets) > maxTargets {
				break
			}
		} else if len(targets) == 0 || hasScheme(line) && line[0] != '@' {
			return nil, onLine(number, errors.New("a target begins with METHOD URL, such as GET https://example.com/"))
		} else if err := s.addToTarget(&targets[len(targets)-1], line); err != nil {
			return nil, onLine(number, err)
		}
	}
	return targets, nil
}

func (s *Settings) addToTarget(t *target, line string) (err error) {
	if path, isBody := strings.CutPrefix(line, "@"); isBody {
		if t.Body != nil {
			return fmt.Errorf("the target on line %d already has a body", t.line)
		}
		// Vegeta looks only in the working directory.
		path = strings.TrimSpace(path)
		if t.Body, err = s.Files.bytes("", path, maxContentFile); errors.Is(err, fs.ErrNotExist) {
			t.Body, err = s.Files.bytes("", beside(s.targets, path), maxContentFile)
		}
		return err
	}
	name, value, hasColon := strings.Cut(line, ":")
	if !hasColon {
		return errors.New("want 'METHOD URL', 'Name: value', '@FILE' or '# comment'")
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	t.Header[name] = append(t.Header[name], value)
	return checkHeader(name, value)
}
