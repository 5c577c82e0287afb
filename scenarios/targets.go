package scenarios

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

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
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

// readTargets returns the requests of a file in either of vegeta's formats. A base, if there is one, replaces their
// scheme and host.
func readTargets(reader *files.Reader, path string, base *url.URL) ([]request.Request, error) {
	content, err := reader.Text("targets", path, files.MaxContent)
	if err != nil {
		return nil, err
	}
	var targets []target
	switch start := bytes.TrimSpace(content); {
	case bytes.HasPrefix(start, []byte("[")):
		const isArray = "%s is a JSON array, but targets are one object after another: jq -c '.[]' converts it"
		return nil, fmt.Errorf(isArray, path)
	case bytes.HasPrefix(start, []byte("{")):
		targets, err = parseJSONTargets(content)
	default:
		targets, err = textTargets{reader, path}.parse(content)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case len(targets) == 0:
		return nil, fmt.Errorf("%s holds no targets", path)
	case len(targets) > maxTargets:
		return nil, fmt.Errorf("%s holds more targets than the limit of %s", path, human.Count(maxTargets))
	}
	requests := make([]request.Request, len(targets))
	for i, t := range targets {
		if requests[i], err = t.request(base); err != nil {
			return nil, fmt.Errorf("%s: %w", path, parse.OnLine(t.line, err))
		}
	}
	request.Classify(requests)
	return requests, nil
}

func (t target) request(base *url.URL) (r request.Request, err error) {
	if t.Method == "" || t.URL == "" {
		return r, errors.New("a target needs a method and a url")
	}
	if r.Method, err = request.ParseMethod(t.Method); err != nil {
		return r, err
	}
	r.Base = base
	r.Path.Value = t.URL
	r.Body = t.Body
	if base == nil || !strings.HasPrefix(t.URL, "/") {
		u, err := request.ParseURL(t.URL)
		if err != nil {
			return r, err
		}
		r.Path.Value = u.RequestURI()
		if base == nil {
			r.Base = request.Origin(u)
		}
	}
	header := http.Header{}
	for name, values := range t.Header {
		if err := request.CheckHeader(name, strings.Join(values, "")); err != nil {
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
	r.Header = request.LiteralHeaders(header)
	return r, nil
}

const jsonTargetExample = `{"method": "…", "url": "…", "header": {"Name": ["value"]}, "body": "BASE64"}`

func parseJSONTargets(content []byte) ([]target, error) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	var targets []target
	for line, counted := 1, 0; len(targets) <= maxTargets; {
		start := len(content) - len(bytes.TrimLeft(content[decoder.InputOffset():], " \t\n"))
		line += bytes.Count(content[counted:start], []byte("\n"))
		counted = start
		t := target{line: line}
		if err := decoder.Decode(&t); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, parse.OnLine(line, fmt.Errorf("%w; a target is %s", err, jsonTargetExample))
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// A header's name ends in a colon, so it cannot be taken for a method.
var requestLine = regexp.MustCompile(`^([A-Za-z][A-Za-z_-]*)\s+([^:\s].*)$`)

// textTargets is a file in the text format, whose bodies are in other files.
type textTargets struct {
	files *files.Reader
	path  string
}

func (f textTargets) parse(content []byte) ([]target, error) {
	var targets []target
	number := 0
	for raw := range bytes.Lines(content) {
		number++
		line := string(bytes.TrimSpace(raw))
		m := requestLine.FindStringSubmatch(line)
		var err error
		switch {
		case line == "" || line[0] == '#':
		case m != nil && (strings.Contains(m[2], "/") || m[1] == strings.ToUpper(m[1])):
			targets = append(targets, target{Method: m[1], URL: m[2], Header: http.Header{}, line: number})
		case len(targets) == 0 || request.HasScheme(line) && line[0] != '@':
			err = errors.New("a target begins with METHOD URL, such as GET https://example.com/")
		default:
			err = f.addLine(&targets[len(targets)-1], line)
		}
		if err != nil {
			return nil, parse.OnLine(number, err)
		}
		if len(targets) > maxTargets {
			break
		}
	}
	return targets, nil
}

// addLine adds a header or a body to a target.
func (f textTargets) addLine(t *target, line string) (err error) {
	if path, isBody := strings.CutPrefix(line, "@"); isBody {
		if t.Body != nil {
			return fmt.Errorf("the target on line %d already has a body", t.line)
		}
		// Vegeta looks only in the working directory.
		path = strings.TrimSpace(path)
		if t.Body, err = f.files.Bytes("", path, files.MaxContent); errors.Is(err, fs.ErrNotExist) {
			t.Body, err = f.files.Bytes("", files.RelativeTo(f.path, path), files.MaxContent)
		}
		return err
	}
	name, value, hasColon := strings.Cut(line, ":")
	if !hasColon {
		return errors.New("want 'METHOD URL', 'Name: value', '@FILE' or '# comment'")
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	t.Header[name] = append(t.Header[name], value)
	return request.CheckHeader(name, value)
}
