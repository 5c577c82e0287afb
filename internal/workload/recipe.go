package workload

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen"
)

// recipe is a request whose variables are filled in, and whose other values are
// ready to be.
type recipe struct {
	request
	seed         uint64
	target, body template
	header       map[string][]template
	rows         *table
}

func (s *Settings) compile(r request) (*recipe, error) {
	c := &recipe{request: r, seed: s.Load.Seed, header: map[string][]template{}, body: template{{literal: r.body}}}
	var err error
	if c.target, err = s.template(r.path, inTarget); err != nil {
		return nil, err
	}
	if _, named := r.header.get("Content-Type"); !named && r.bodyType != "" {
		r.header["Content-Type"] = []text{{value: r.bodyType}}
	}
	// In order, because random values are numbered as they are met.
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		c.header[name] = nil
		for _, value := range r.header[name] {
			t, err := s.template(value, asIs)
			if err != nil {
				return nil, err
			}
			if err := checkHeader(name, string(t.render(draw{}))); err != nil {
				return nil, onLine(value.line, err)
			}
			if strings.ContainsRune(value.value, '\u00a0') {
				s.Load.Warnings = appendNew(s.Load.Warnings, "the header "+name+" holds a no-break space, as pasted text may; it is sent as it is")
			}
			c.header[name] = append(c.header[name], t)
		}
	}
	if r.bodyText != nil {
		c.body, err = s.template(*r.bodyText, inBody(c.contentType(), r.bodyText.value))
	}
	return c, err
}

func (c *recipe) contentType() string {
	for name, values := range c.header {
		if strings.EqualFold(name, "Content-Type") && len(values) > 0 {
			return strings.ToLower(string(values[0].render(draw{})))
		}
	}
	return ""
}

func (c *recipe) headerTemplates() template {
	return slices.Concat(slices.Concat(slices.Collect(maps.Values(c.header))...)...)
}

// build returns the request. Where it varies, its fixed parts are only a sample.
func (c *recipe) build() (loadgen.Request, error) {
	sample := c.draw(loadgen.Turn{ID: "0"})
	r := loadgen.Request{
		Class: c.name, Weight: c.weight, Method: c.method, Expect: c.expect,
		URL:    origin(c.base).String() + c.renderTarget(sample),
		Header: c.renderHeader(sample), Body: c.body.render(sample),
	}
	if _, err := url.Parse(r.URL); err != nil {
		return r, onLine(c.path.line, fmt.Errorf("the path of %s holds a %% that escapes nothing: write %%25", cmp.Or(c.name, "the URL")))
	}
	target, header, body := c.target.varies(), c.headerTemplates().varies(), c.body.varies()
	if !target && !header && !body {
		return r, nil
	}
	// Data in a header is mostly a token, and too many to blank one by one.
	r.Expect.Private = r.Expect.Private || slices.ContainsFunc(c.headerTemplates(), func(p part) bool { return p.column != "" })
	r.Vary = func(turn loadgen.Turn) (v loadgen.Variation) {
		d := c.draw(turn)
		if target {
			v.Target = c.renderTarget(d)
		}
		if header {
			v.Header = c.renderHeader(d)
		}
		if body {
			v.Body = c.body.render(d)
		}
		return v
	}
	return r, nil
}

func (c *recipe) draw(turn loadgen.Turn) draw { return draw{Turn: turn, seed: c.seed, rows: c.rows} }

func (c *recipe) renderTarget(d draw) string {
	return joinTarget(c.base, escapeLoose(string(c.target.render(d))))
}

func (c *recipe) renderHeader(d draw) http.Header {
	header := make(http.Header, len(c.header))
	for name, values := range c.header {
		header[name] = nil // even with no values, it keeps loadgen's default from being sent
		for _, value := range values {
			header[name] = append(header[name], string(value.render(d)))
		}
	}
	return header
}
