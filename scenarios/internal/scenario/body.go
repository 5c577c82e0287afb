package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// addBodyKeys adds the keys that give a request its body. It may have one.
func (r *Reader) addBodyKeys(known keys, req *request.Request) {
	readers := map[string]func(entry, *request.Request) error{
		"body": readBody, "json": readJSONBody, "body-file": r.readBodyFile, "body-template": r.readBodyTemplate,
	}
	var given string
	for key, read := range readers {
		known[key] = func(e entry) error {
			if given != "" {
				return e.fail(fmt.Errorf("the request already has a body, from %s", given))
			}
			given = key
			req.Method = cmp.Or(req.Method, http.MethodPost)
			return read(e, req)
		}
	}
}

func readBody(e entry, req *request.Request) error {
	if e.value.Kind != yaml.ScalarNode {
		return e.fail(errors.New("want text: put it in quotes, or use the key json for a structure"))
	}
	body, err := e.text()
	req.BodyText = &body
	return err
}

func readJSONBody(e entry, req *request.Request) error {
	if e.value.Kind == yaml.ScalarNode {
		return e.fail(errors.New("want a mapping or a list: for JSON that is already text, use the key body"))
	}
	body, err := e.json()
	req.BodyText = &body
	req.BodyType = "application/json"
	return err
}

var likelyValue = regexp.MustCompile(`\{\{\s*(id\s*\}|seq\s*\}|random\b|data\.|captured\.)`)

func (r *Reader) readBodyFile(e entry, req *request.Request) error {
	return r.readValue(&option.Value{File: true, Set: func(path string) (err error) {
		req.Body, err = r.Files.Bytes("", path, files.MaxContent)
		if start := req.Body[:min(len(req.Body), 64<<10)]; likelyValue.Match(start) {
			const advice = "body-file sends it as it is: body-template fills them in"
			r.Warnings.Add(path + " seems to hold {{values}}, but " + advice)
		}
		return err
	}}, e, option.Refused)
}

func (r *Reader) readBodyTemplate(e entry, req *request.Request) error {
	return r.readValue(&option.Value{File: true, Set: func(path string) error {
		content, err := r.Files.Bytes("", path, files.MaxSettings)
		if _, known := r.bodyTemplates[path]; !known {
			r.bodyTemplates[path] = strings.TrimPrefix(string(content), "\ufeff")
		}
		req.BodyText = &template.Text{Value: r.bodyTemplates[path], Line: e.line}
		return err
	}}, e, option.Refused)
}
