package workload

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/validate"
)

const expectPrefix = "expect-"

func expectOptions(e *validate.Expect) []Option {
	return []Option{
		{"expect-status", "the `LIST` of statuses that are ok, such as 2xx,304,400-404", statusValue(&e.Status)},
		{"expect-header", "require a `HEADER`: 'Name: value', or just Name; repeatable", parse.Many(&e.Headers, parseExpectedHeader)},
		{"expect-contains", "require this `TEXT` in the body; repeatable", parse.Many(&e.Contains, parse.Text)},
		{"expect-matches", "require a match of this `REGEXP` in the body; repeatable", parse.Many(&e.Matches, parseRegexp)},
		{"expect-json", "require `PATH=VALUE` of a JSON body, such as data.ok=true; repeatable", parse.Many(&e.JSON, parseExpectedJSON)},
		{"expect-size", "require a body of this many `BYTES`: 512, 100-2000, or 100- for at least 100", sizeValue(e)},
		{"expect-sha256", "require a body with this SHA-256, in `HEX`", parse.One(&e.SHA256, parseSHA256)},
	}
}

// overlay returns base with each kind of expectation that top has replaced.
func overlay(base, top validate.Expect) validate.Expect {
	if !top.Status.IsZero() {
		base.Status = top.Status
	}
	if top.Headers != nil {
		base.Headers = top.Headers
	}
	if top.Contains != nil {
		base.Contains = top.Contains
	}
	if top.Matches != nil {
		base.Matches = top.Matches
	}
	if top.JSON != nil {
		base.JSON = top.JSON
	}
	if top.MinSize != 0 || top.MaxSize != nil {
		base.MinSize, base.MaxSize = top.MinSize, top.MaxSize
	}
	if top.SHA256 != nil {
		base.SHA256 = top.SHA256
	}
	base.Private = base.Private || top.Private
	return base
}

func statusValue(p *validate.Statuses) *parse.Value {
	return &parse.Value{Default: p.String(), Repeats: true, Read: func(text string) error {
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

func parseRegexp(text string) (*regexp.Regexp, error) {
	if _, err := parse.Text(text); err != nil {
		return nil, err
	}
	return regexp.Compile(text)
}

// parseExpectedJSON takes a value that is not JSON for a string.
func parseExpectedJSON(text string) (validate.JSONValue, error) {
	path, value, _ := strings.Cut(text, "=")
	path, value = strings.TrimSpace(path), strings.TrimSpace(strings.TrimPrefix(value, "="))
	if path == "" || value == "" {
		return validate.JSONValue{}, errors.New(`write PATH=VALUE, such as status=ok, items.0.id=7 or note=""`)
	}
	if !json.Valid([]byte(value)) {
		value = quoteJSON(value)
	}
	return validate.JSONValue{Path: strings.TrimPrefix(path, "$."), Value: value}, nil
}

func sizeValue(e *validate.Expect) *parse.Value {
	return &parse.Value{Read: func(text string) error {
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
