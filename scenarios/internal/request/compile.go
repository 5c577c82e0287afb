package request

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Compiler turns the requests of one run into loadgen's. Where a request varies,
// its fixed parts are only a sample.
type Compiler struct {
	Templates *template.Parser
	Warnings  *parse.Warnings
	Seed      uint64

	// Base is the URL of whatever has none of its own.
	Base *url.URL
	// Defaults lie under every request.
	Defaults Request
	// LoadFlags applies the flags that change only the requests of the load.
	// CommonFlags applies those that change logins, read-backs and streams too.
	LoadFlags   func(Request) Request
	CommonFlags func(Request) Request

	// Tables has an entry for each data file that a compiled request uses. The
	// caller reads them once every request has named its columns.
	Tables []*template.Table

	loggedIn scope // what the login captures
}

// Login compiles the steps of the login. It comes before all else, which may use
// what it captures.
func (c *Compiler) Login(steps []Request) ([]loadgen.Step, error) {
	var compiled []loadgen.Step
	captures := scope{}.within(steps)
	for _, step := range steps {
		defaults := Request{Data: c.Defaults.Data, Follow: c.Defaults.Follow}
		if !step.Elsewhere {
			defaults.Header = captures.withoutLater(c.Defaults.Header)
		}
		p, err := c.parse(step.Under(defaults), captures)
		if err != nil {
			return nil, err
		}
		p.markLoginColumns()
		compiled = append(compiled, loadgen.Step{Request: p.compiled, After: step.After})
		captures = captures.after(step)
	}
	c.loggedIn = captures
	return compiled, nil
}

// Request compiles a request of the load, which may be a journey.
func (c *Compiler) Request(r Request) (loadgen.Request, error) {
	if r.Steps == nil {
		return c.step(r, c.Defaults, c.loggedIn.within([]Request{r}))
	}
	journey := loadgen.Request{Class: r.Name, Weight: r.Weight}
	defaults := r.Under(c.Defaults)
	captures := c.loggedIn.within(r.Steps)
	for _, step := range r.Steps {
		compiled, err := c.step(step, defaults, captures)
		if err != nil {
			return journey, err
		}
		journey.Steps = append(journey.Steps, loadgen.Step{Request: compiled, After: step.After})
		captures = captures.after(step)
	}
	return journey, nil
}

func (c *Compiler) step(r, defaults Request, captures scope) (loadgen.Request, error) {
	r = c.LoadFlags(r.Under(defaults))
	p, err := c.parse(r, captures)
	if err != nil {
		return loadgen.Request{}, err
	}
	if r.Verify != nil {
		defaults := Request{Header: defaults.Header, Data: r.Data, Follow: defaults.Follow}
		p.compiled.Verify, err = c.verify(*r.Verify, defaults, captures.after(r))
	}
	return p.compiled, err
}

func (c *Compiler) verify(v Verify, defaults Request, captures scope) (*loadgen.Verify, error) {
	p, err := c.parse(v.Request.Under(defaults), captures)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(p.parts, func(part template.Part) bool { return part.Random }); i >= 0 {
		err := errors.New("in verify, {{random}} would not be the write's number: use {{id}}, {{seq}} or a capture")
		return nil, parse.OnLine(p.parts[i].Line, err)
	}
	return &loadgen.Verify{Request: p.compiled, Count: v.Count, Within: v.Within}, nil
}

// Stream compiles a stream.
func (c *Compiler) Stream(s Stream) (loadgen.Stream, error) {
	opening, err := s.opening(c.Base)
	if err != nil {
		return loadgen.Stream{}, parse.OnLine(s.Line, err)
	}
	p, err := c.parse(opening.Under(c.Defaults), c.loggedIn)
	if err != nil {
		return loadgen.Stream{}, err
	}
	r := p.compiled
	return loadgen.Stream{
		URL: r.URL, Header: r.Header, Body: r.Body, Vary: r.Vary,
		Count: s.Count, Send: s.Send, Seq: s.Seq,
	}, nil
}

func (c *Compiler) table(path string) *template.Table {
	for _, table := range c.Tables {
		if table.Path == path {
			return table
		}
	}
	table := &template.Table{Path: path}
	c.Tables = append(c.Tables, table)
	return table
}

// scope says which captured values a request may use.
type scope struct {
	made []string // captured before the request is sent
	all  []string // captured at some step of its login or journey
}

// within returns the scope of the first of some steps.
func (s scope) within(steps []Request) scope {
	s.all = slices.Concat(s.made, captureNames(steps...))
	return s
}

// after returns the scope of what follows a step.
func (s scope) after(step Request) scope {
	s.made = slices.Concat(s.made, captureNames(step))
	return s
}

func captureNames(steps ...Request) []string {
	var names []string
	for _, step := range steps {
		for _, capture := range step.Capture {
			names = append(names, capture.Name)
		}
	}
	return names
}

func (s scope) isLater(name string) bool {
	return slices.Contains(s.all, name) && !slices.Contains(s.made, name)
}

// check refuses a captured value that a request could not have.
func (s scope) check(parts template.Template) error {
	for _, part := range parts {
		if part.Captured != "" && !slices.Contains(s.made, part.Captured) {
			return parse.OnLine(part.Line, s.missing(part.Captured))
		}
	}
	return nil
}

func (s scope) missing(name string) error {
	if s.isLater(name) {
		return fmt.Errorf("{{captured.%s}} is used before it is captured", name)
	}
	if nearest, slip := parse.Nearest(name, s.made); slip {
		return fmt.Errorf("{{captured.%s}} is unknown: did you mean {{captured.%s}}?", name, nearest)
	}
	return fmt.Errorf("{{captured.%s}} is unknown: capture it in the login, or in an earlier step of the same journey",
		name)
}

// withoutLater returns the headers that need nothing which is captured later.
func (s scope) withoutLater(header Headers) Headers {
	needsLater := func(value template.Text) bool { return slices.ContainsFunc(value.CapturedNames(), s.isLater) }
	kept := Headers{}
	for name, values := range header {
		if !slices.ContainsFunc(values, needsLater) {
			kept[name] = values
		}
	}
	return kept
}
