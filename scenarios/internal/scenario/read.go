package scenario

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

func readName(r *Reader, e entry, req *request.Request) error {
	return r.plain(option.Text(&req.Name))(e)
}

func readWeight(r *Reader, e entry, req *request.Request) error {
	return r.plain(option.Count(&req.Weight))(e)
}

func readAfter(r *Reader, e entry, req *request.Request) error {
	return r.plain(option.Duration(&req.After))(e)
}

func readMethod(r *Reader, e entry, req *request.Request) error {
	return r.plain(option.One(&req.Method, request.ParseMethod))(e)
}

func readData(r *Reader, e entry, req *request.Request) error {
	return r.plain(option.Text(&req.Data).AsFile())(e)
}

func readAssets(r *Reader, e entry, req *request.Request) error {
	req.Assets = new(bool)
	return r.readValue(option.Toggle(req.Assets), e, option.Refused)
}

func readRedirects(r *Reader, e entry, req *request.Request) error {
	return r.plain(option.One(&req.Follow, func(text string) (*bool, error) {
		text = strings.ToLower(strings.TrimSpace(text))
		if text != "follow" && text != "stop" {
			return nil, errors.New("want follow or stop")
		}
		return new(text == "follow"), nil
	}))(e)
}

// readLoginURL is for a step that goes to another service, such as a token endpoint.
func readLoginURL(r *Reader, e entry, req *request.Request) error {
	req.Elsewhere = true
	return r.readValue(option.One(&req.Base, request.ParseURL), e, option.InURL)
}

func readPath(_ *Reader, e entry, req *request.Request) (err error) {
	req.Path, err = e.text()
	if request.HasScheme(req.Path.Value) {
		return e.fail(errors.New("want a path, such as /users: the scheme and host go in the scenario's url"))
	}
	req.Path.Value = strings.TrimSpace(req.Path.Value)
	return err
}

func readHeaders(_ *Reader, mapping entry, req *request.Request) error {
	entries, err := mapping.entries(strings.ToLower)
	req.Header = request.Headers{}
	for _, e := range entries {
		if err := request.CheckHeader(e.key, ""); err != nil {
			return parse.OnLine(e.line, err)
		}
		name := http.CanonicalHeaderKey(e.key)
		req.Header[name] = nil
		if isNull(e.value) && e.value.Value != "" { // null or ~ removes the header
			continue
		}
		for _, item := range e.items() {
			value, err := item.text()
			if err != nil {
				return err
			}
			value.Value = strings.TrimSpace(value.Value)
			req.Header[name] = append(req.Header[name], value)
		}
	}
	return err
}

func readBody(_ *Reader, e entry, req *request.Request) error {
	if e.value.Kind != yaml.ScalarNode {
		return e.fail(errors.New("want text: put it in quotes, or use the key json or form for a structure"))
	}
	body, err := e.text()
	req.BodyText, req.Untyped = &body, true
	return err
}

func readJSONBody(_ *Reader, e entry, req *request.Request) error {
	if e.value.Kind == yaml.ScalarNode {
		return e.fail(errors.New("want a mapping or a list: for JSON that is already text, use the key body"))
	}
	body, err := e.json()
	req.BodyText = &body
	req.BodyType = "application/json"
	return err
}

// readForm sends a list as one field for each item. Variables and values are escaped when they are filled in.
func readForm(_ *Reader, mapping entry, req *request.Request) error {
	if mapping.value.Kind != yaml.MappingNode {
		return mapping.fail(errors.New("want fields with values, each as 'name: value'; encoded text goes in body"))
	}
	entries, err := mapping.entries(exactKey)
	var pairs []string
	for _, e := range entries {
		for _, item := range e.items() {
			value, err := item.text()
			if err != nil {
				return err
			}
			pairs = append(pairs, template.FormEncode(e.key)+"="+template.FormEncode(value.Value))
		}
	}
	req.BodyText = &template.Text{Value: strings.Join(pairs, "&"), Line: mapping.line}
	req.BodyType = template.FormType
	return err
}

var likelyValue = regexp.MustCompile(`\{\{\s*(id\s*\}|seq\s*\}|random\b|data\.|captured\.)`)

func readBodyFile(r *Reader, e entry, req *request.Request) error {
	return r.readValue(&option.Value{File: true, Set: func(path string) (err error) {
		req.BodyFile = path
		req.Body, err = r.Files.Bytes("", path, files.MaxContent)
		if start := req.Body[:min(len(req.Body), 64<<10)]; likelyValue.Match(start) {
			const advice = "body-file sends it as it is: body-template fills them in"
			r.Warnings.Add(path + " seems to hold {{values}}, but " + advice)
		}
		return err
	}}, e, option.Refused)
}

func readBodyTemplate(r *Reader, e entry, req *request.Request) error {
	return r.readValue(&option.Value{File: true, Set: func(path string) error {
		content, err := r.Files.Bytes("", path, files.MaxSettings)
		if _, known := r.bodyTemplates[path]; !known {
			r.bodyTemplates[path] = strings.TrimPrefix(string(content), "\ufeff")
		}
		req.BodyText = &template.Text{Value: r.bodyTemplates[path], Line: e.line}
		return err
	}}, e, option.Refused)
}

var captureName = regexp.MustCompile(`^[\pL\pN_-]+$`)

const captureForms = "write NAME: {json: PATH}, NAME: {header: NAME} or NAME: {regex: RE}"

func readCaptures(r *Reader, mapping entry, req *request.Request) error {
	entries, err := mapping.entries(exactKey)
	for _, e := range entries {
		capture, err := r.readCapture(e)
		if err != nil {
			return err
		}
		req.Capture = append(req.Capture, capture)
	}
	return err
}

func (r *Reader) readCapture(e entry) (loadgen.Capture, error) {
	capture := loadgen.Capture{Name: e.key}
	if !captureName.MatchString(e.key) {
		return capture, e.fail(errors.New("a capture's name is letters, digits, _ and -"))
	}
	if e.value.Kind != yaml.MappingNode {
		return capture, e.fail(errors.New(captureForms))
	}
	known := keys{
		"json":   r.plain(option.One(&capture.JSON, parse.JSONPath)),
		"header": r.plain(option.One(&capture.Header, parseHeaderName)),
		"regex":  r.plain(option.One(&capture.Regex, parse.Regexp)),
	}
	if err := known.read(e); err != nil {
		return capture, err
	}
	if sources, _ := e.entries(foldKey); len(sources) != 1 { // read has reported any error
		return capture, e.fail(errors.New("a capture has one source: " + captureForms))
	}
	return capture, nil
}

func parseHeaderName(text string) (string, error) {
	name := strings.TrimSpace(text)
	return name, request.CheckHeader(name, "")
}

func readVerify(r *Reader, mapping entry, write *request.Request) error {
	v := &request.Verify{}
	known := r.keysFor(inVerify, &v.Request)
	known["count"] = r.plain(option.One(&v.Count, parse.JSONPath))
	known["within"] = r.plain(option.Duration(&v.Within))
	refused := map[string]string{"expect": "a read-back is judged by its status, or by count"}
	if err := known.readOrExplain(mapping, refused); err != nil {
		return err
	}
	if v.Request.Path.Value == "" && v.Request.BodyText == nil {
		return mapping.fail(errors.New(`say where to read the write back, such as path: "/orders/{{id}}"`))
	}
	write.Verify = v
	return nil
}
