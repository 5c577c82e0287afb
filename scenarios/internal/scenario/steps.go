package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

const maxSteps = 50

// readSteps reads the steps of a journey or a login. Each has the keys that
// keysOf returns, and "after".
func (r *Reader) readSteps(list entry, keysOf func(*request.Request) keys) ([]request.Request, error) {
	items, err := list.list(maxSteps, "a step")
	if err != nil {
		return nil, err
	}
	var steps []request.Request
	for _, item := range items {
		var step request.Request
		known := keysOf(&step)
		known["after"] = r.plain(option.Duration(&step.After))
		if err := known.read(item); err != nil {
			return nil, err
		}
		if step.After > 0 && len(steps) == 0 {
			return nil, item.fail(errors.New("after is a pause since the previous step, and this is the first"))
		}
		if step.Name != "" && slices.ContainsFunc(steps, named(step.Name)) {
			return nil, parse.OnLine(item.line, fmt.Errorf("two steps are named %s", step.Name))
		}
		steps = append(steps, step)
	}
	return steps, nil
}

var captureName = regexp.MustCompile(`^[\pL\pN_-]+$`)

const captureForms = "write NAME: {json: PATH}, NAME: {header: NAME} or NAME: {regex: RE}"

func (r *Reader) readCaptures(mapping entry, req *request.Request) error {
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

func (r *Reader) readVerify(mapping entry, write *request.Request) error {
	v := &request.Verify{}
	known := r.messageKeys(&v.Request)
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
