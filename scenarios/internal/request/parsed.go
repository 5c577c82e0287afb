package request

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// parsed is a request whose variables are filled in, and whose values are ready
// to be.
type parsed struct {
	Request
	seed   uint64
	target template.Template
	header map[string][]template.Template
	body   template.Template // nil unless the body is from BodyText
	data   *template.Table

	headerParts template.Template // of all the headers together
	parts       template.Template // of the headers, and then of the target and the body
	compiled    loadgen.Request
}

// parse makes loadgen's request of a single one, whose defaults have been
// applied.
func (c *Compiler) parse(r Request, captures scope) (*parsed, error) {
	r.Base = cmp.Or(r.Base, c.Base)
	if flagged := c.CommonFlags(r); r.Elsewhere {
		r.Follow = flagged.Follow
	} else {
		r = flagged
	}
	if strings.HasPrefix(r.Base.Scheme, "grpc") {
		r.BodyType = "application/json" // the engine turns it into the method's message
	}
	p, err := c.parseTemplates(r)
	if err != nil {
		return nil, err
	}
	if err := captures.check(p.parts); err != nil {
		return nil, err
	}
	// The sample comes before the data, which has not been read yet.
	if p.compiled, err = p.build(); err != nil {
		return nil, err
	}
	return p, c.attachData(p)
}

func (c *Compiler) parseTemplates(r Request) (*parsed, error) {
	p := &parsed{Request: r, seed: c.Seed, header: map[string][]template.Template{}}
	var err error
	if p.target, err = c.Templates.Parse(r.Path, template.InTarget); err != nil {
		return nil, err
	}
	p.target.EscapeCaptured(template.EscapeSegment)
	header := r.Header
	_, hasType := header.Get("Content-Type")
	typeIsDefault := r.Untyped && r.BodyText != nil && r.BodyType == "" && !hasType
	if typeIsDefault {
		r.BodyType = template.FormType
	}
	if r.BodyType != "" {
		header = Headers{"Content-Type": {{Value: r.BodyType}}}.With(header)
	}
	// In order, because random values are numbered as they are met.
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if p.header[name], err = c.parseHeader(name, header[name]); err != nil {
			return nil, err
		}
		for _, value := range p.header[name] {
			p.headerParts = append(p.headerParts, value...)
		}
	}
	if r.BodyText != nil {
		contentType := p.contentType()
		if typeIsDefault {
			contentType = c.typeByLooks(*r.BodyText)
		}
		p.body, err = c.Templates.Parse(*r.BodyText, template.InBody(contentType, r.BodyText.Value))
	}
	p.parts = slices.Concat(p.headerParts, p.target, p.body)
	return p, err
}

var looksLikeForm = regexp.MustCompile(`^[\w.%\[\]-]+=`)

// typeByLooks returns the type by which to escape a body that is sent as a form only by default.
func (c *Compiler) typeByLooks(body template.Text) string {
	if looksLikeForm.MatchString(body.Value) {
		return template.FormType
	}
	if template.LooksLikeJSON(body.Value) {
		c.Warnings.Add("a body looks like JSON, but is sent as a form: write it under json, or give a Content-Type")
	}
	return ""
}

func (c *Compiler) parseHeader(name string, values []template.Text) ([]template.Template, error) {
	if len(values) == 0 && (strings.EqualFold(name, "Host") || strings.EqualFold(name, "Content-Length")) {
		c.Warnings.Add("the header " + name + " cannot be removed, so it is sent as usual")
	}
	var templates []template.Template
	for _, value := range values {
		t, err := c.Templates.Parse(value, template.AsIs)
		if err != nil {
			return nil, err
		}
		if err := CheckHeader(name, t.Sample()); err != nil {
			return nil, parse.OnLine(value.Line, err)
		}
		if strings.EqualFold(name, "Host") && t.UsesCaptured() {
			return nil, parse.OnLine(value.Line, errors.New("a captured value cannot choose the Host"))
		}
		t.EscapeCaptured(template.HeaderEscaper(name))
		if strings.ContainsRune(value.Value, '\u00a0') {
			c.Warnings.Add("the header " + name + " holds a no-break space, as pasted text may; it is sent as it is")
		}
		templates = append(templates, t)
	}
	return templates, nil
}

// attachData gives a request the table of its data file, and tells the table
// which columns are needed.
func (c *Compiler) attachData(p *parsed) error {
	for i, part := range p.parts {
		if part.Column == "" {
			continue
		}
		if p.Data == "" {
			err := fmt.Errorf("{{data.%s}} needs a data file: add data: FILE.csv", part.Column)
			return parse.OnLine(part.Line, err)
		}
		p.data = c.table(p.Data)
		p.data.Need(part.Column, i < len(p.headerParts))
	}
	if p.data != nil {
		p.markSecretColumns()
	}
	return nil
}

func (p *parsed) markLoginColumns() {
	for _, part := range p.parts {
		if part.Column != "" {
			p.data.NeedForLogin(part.Column)
		}
	}
}

func (p *parsed) contentType() string {
	for name, values := range p.header {
		if strings.EqualFold(name, "Content-Type") && len(values) > 0 {
			return strings.ToLower(values[0].Sample())
		}
	}
	return ""
}

func (p *parsed) build() (loadgen.Request, error) {
	sample := p.inputs(loadgen.Turn{ID: "0"})
	r := loadgen.Request{
		Class: p.Name, Weight: p.Weight, Method: p.Method, Expect: p.Expect,
		URL:     Origin(p.Base).String() + p.renderTarget(sample),
		Header:  p.renderHeader(sample),
		Body:    p.Body,
		Vary:    p.vary(),
		Capture: p.Capture,
		Assets:  p.Assets != nil && *p.Assets,

		FollowRedirects: p.Follow != nil && *p.Follow,
	}
	if p.body != nil {
		r.Body = p.body.Render(sample)
	}
	if _, err := url.Parse(r.URL); err != nil {
		err := fmt.Errorf("the path of %s holds a %% that escapes nothing: write %%25", cmp.Or(p.Name, "the URL"))
		return r, parse.OnLine(p.Path.Line, err)
	}
	// Data in a header is mostly a token, whatever its name.
	if slices.ContainsFunc(p.headerParts, func(part template.Part) bool { return part.Column != "" }) {
		r.Expect.Private = true
	}
	return r, nil
}

// vary returns nil for a request that is always the same, which loadgen then
// builds only once.
func (p *parsed) vary() func(loadgen.Turn) loadgen.Variation {
	targetVaries := p.target.Varies()
	headerVaries := p.headerParts.Varies()
	bodyVaries := p.body.Varies()
	if !targetVaries && !headerVaries && !bodyVaries {
		return nil
	}
	return func(turn loadgen.Turn) (v loadgen.Variation) {
		in := p.inputs(turn)
		if targetVaries {
			v.Target = p.renderTarget(in)
		}
		if headerVaries {
			v.Header = p.renderHeader(in)
		}
		if bodyVaries {
			v.Body = p.body.Render(in)
		}
		return v
	}
}

func (p *parsed) inputs(turn loadgen.Turn) template.Inputs {
	return template.Inputs{Turn: turn, Seed: p.seed, Data: p.data}
}

func (p *parsed) renderTarget(in template.Inputs) string {
	if name := p.target.OnlyCaptured(); name != "" {
		if target, ok := linkTarget(in.CapturedValue(name)); ok {
			return target
		}
	}
	return joinTarget(p.Base, escapeUnsafe(string(p.target.Render(in))))
}

func (p *parsed) renderHeader(in template.Inputs) http.Header {
	header := make(http.Header, len(p.header))
	for name, values := range p.header {
		if in.Captured == nil && slices.ContainsFunc(values, template.Template.UsesCaptured) {
			continue // for a request of no user, no token is better than a made-up one
		}
		header[name] = nil // even with no values, it keeps loadgen's default from being sent
		for _, value := range values {
			header[name] = append(header[name], string(value.Render(in)))
		}
	}
	return header
}

// markSecretColumns tells the table which of its columns land where a credential goes, such as in Authorization. It
// finds them in a request that has a marker in place of each cell.
func (p *parsed) markSecretColumns() {
	in := template.Inputs{Turn: loadgen.Turn{Captured: noCaptures{}}, Data: p.data.Markers()}
	found := secret.InRequest(p.renderTarget(in), p.renderHeader(in), p.body.Render(in))
	values := strings.Join(secret.Values(found), " ")
	for _, part := range p.parts {
		if part.Column != "" && strings.Contains(values, p.data.Marker(part.Column)) {
			p.data.MarkSecret(part.Column)
		}
	}
}

type noCaptures struct{}

func (noCaptures) Lookup(string) (string, bool) { return "0", true }
