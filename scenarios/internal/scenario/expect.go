package scenario

import (
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
	"github.com/loadcheck/loadcheck/scenarios/option"
	"github.com/loadcheck/loadcheck/validate"
)

// readExpect has a key for each --expect-… flag. Headers and JSON values are
// mappings here, where the flags have a syntax of their own.
func (r *Reader) readExpect(mapping entry, expect *validate.Expect) error {
	known := keys{}
	for _, o := range option.Expectations(expect) {
		key := strings.TrimPrefix(o.Name, "expect-")
		known[key] = func(e entry) error { return r.readValue(o.Value, e, o.Variables) }
	}
	delete(known, "header")
	known["headers"] = func(e entry) error { return r.readExpectedHeaders(e, expect) }
	known["json"] = func(e entry) error { return r.readExpectedJSON(e, expect) }
	filledBefore := r.Templates.Filled
	err := known.read(mapping)
	expect.Private = r.Templates.Filled > filledBefore
	return err
}

func (r *Reader) readExpectedHeaders(mapping entry, expect *validate.Expect) error {
	entries, err := mapping.entries(strings.ToLower)
	for _, e := range entries {
		written, err := e.text()
		if err != nil {
			return err
		}
		value, err := r.Templates.Fill(written, template.AsIs)
		if err != nil {
			return err
		}
		if err := request.CheckHeader(e.key, value); err != nil {
			return parse.OnLine(e.line, err)
		}
		expect.Headers = append(expect.Headers, validate.HeaderValue{Name: e.key, Value: strings.TrimSpace(value)})
	}
	return err
}

func (r *Reader) readExpectedJSON(mapping entry, expect *validate.Expect) error {
	entries, err := mapping.entries(exactKey)
	for _, e := range entries {
		written, err := e.json()
		if err != nil {
			return err
		}
		value, err := r.Templates.Fill(written, template.InJSON())
		if err != nil {
			return err
		}
		expect.JSON = append(expect.JSON, validate.JSONValue{Path: strings.TrimPrefix(e.key, "$."), Value: value})
	}
	return err
}
