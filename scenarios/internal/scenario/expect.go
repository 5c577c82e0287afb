package scenario

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
	"github.com/loadcheck/loadcheck/validate"
)

// ExpectOptions returns the options that say what a response must be like. Each is also a key under "expect".
func ExpectOptions(e *validate.Expect) []*option.Option {
	return []*option.Option{{
		Name: "expect-status", Value: statusValue(&e.Status),
		Usage: "the `LIST` of statuses that are ok, such as 2xx,304,400-404",
	}, {
		Name: "expect-header", Value: option.Many(&e.Headers, parseExpectedHeader),
		Usage: "require a `HEADER`: 'Name: value', or just Name; repeatable",
	}, {
		Name: "expect-contains", Value: option.Many(&e.Contains, parse.Text), Variables: option.Verbatim,
		Usage: "require this `TEXT` in the body; repeatable",
	}, {
		Name: "expect-matches", Value: option.Many(&e.Matches, parse.Regexp), Variables: option.InRegexp,
		Usage: "require a match of this `REGEXP` in the body; repeatable",
	}, {
		Name: "expect-json", Value: option.Many(&e.JSON, parseExpectedJSON),
		Usage: "require `PATH=VALUE` of a JSON body, such as data.ok=true; PATH alone is present and not empty, " +
			"'!PATH' absent or null; repeatable",
	}, {
		Name: "expect-size", Value: sizeValue(e),
		Usage: "require a body of this many `BYTES`: 512, 100-2000, or 100- for at least 100",
	}, {
		Name: "expect-sha256", Value: option.One(&e.SHA256, parseSHA256), Variables: option.Verbatim,
		Usage: "require a body with this SHA-256, in `HEX`",
	}}
}

func statusValue(p *validate.Statuses) *option.Value {
	return &option.Value{Default: p.String(), Repeats: true, Set: func(text string) error {
		if !p.IsZero() {
			text = p.String() + "," + text
		}
		return p.UnmarshalText([]byte(text))
	}}
}

func parseExpectedHeader(text string) (validate.HeaderValue, error) {
	name, value, _ := strings.Cut(text, ":")
	header := validate.HeaderValue{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)}
	if !httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value) {
		return header, errors.New("write 'Name: value' on one line, or just the header's name")
	}
	return header, nil
}

// parseExpectedJSON takes a value that is not JSON for a string.
func parseExpectedJSON(text string) (validate.JSONValue, error) {
	path, value, hasValue := strings.Cut(text, "=")
	path, negated := strings.CutPrefix(strings.TrimSpace(path), "!")
	path = strings.TrimSpace(path)
	value = strings.TrimSpace(strings.TrimPrefix(value, "="))
	switch {
	case path == "" || hasValue && (value == "" || negated):
		return validate.JSONValue{}, errors.New(
			`write PATH=VALUE, such as status=ok, items.0.id=7 or note=""; or PATH or '!PATH' alone`)
	case negated:
		value = validate.Absent
	case !hasValue:
		value = validate.Present
	case !json.Valid([]byte(value)):
		value = template.QuoteJSON(value)
	}
	return validate.JSONValue{Path: strings.TrimPrefix(path, "$."), Value: value}, nil
}

func sizeValue(e *validate.Expect) *option.Value {
	return &option.Value{Set: func(text string) error {
		low, high, isRange := strings.Cut(strings.TrimSpace(text), "-")
		if !isRange {
			high = low
		}
		least, err := parse.Whole[int64](low)
		e.MinSize, e.MaxSize = least, nil
		if err == nil && high == "" {
			return nil
		}
		most, mostErr := parse.Whole[int64](high)
		if err != nil || mostErr != nil || most < least {
			return fmt.Errorf("%q is not a size in bytes: write 512, 100-2000 or 100-", text)
		}
		e.MaxSize = &most
		return nil
	}}
}

func parseSHA256(text string) (*[32]byte, error) {
	sum, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(sum) != 32 {
		return nil, errors.New("a SHA-256 is 64 hexadecimal digits")
	}
	return (*[32]byte)(sum), nil
}

// readExpect has a key for each --expect-… flag. Headers and JSON values are
// mappings here, where the flags have a syntax of their own, which JSON may also use.
func readExpect(r *Reader, mapping entry, req *request.Request) error {
	expect := &req.Expect
	known := keys{}
	for _, o := range ExpectOptions(expect) {
		key := strings.TrimPrefix(o.Name, "expect-")
		known[key] = func(e entry) error { return r.readValue(o.Value, e, o.Variables) }
	}
	delete(known, "header")
	known["headers"] = func(e entry) error { return r.readExpectedHeaders(e, expect) }
	asFlag := known["json"]
	known["json"] = func(e entry) error {
		if e.value.Kind != yaml.MappingNode && !isNull(e.value) {
			return asFlag(e)
		}
		return r.readExpectedJSON(e, expect)
	}
	filledBefore := r.Templates.Filled
	err := known.read(mapping)
	expect.Private = r.Templates.Filled > filledBefore
	return err
}

func (r *Reader) readExpectedHeaders(mapping entry, expect *validate.Expect) error {
	entries, err := mapping.entries(strings.ToLower)
	for _, e := range entries {
		_, value, err := r.fill(e, option.Verbatim)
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
