// Package curl has the flags that describe a request, with curl's names and
// meanings.
package curl

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/loadcheck/loadcheck/internal/workload/files"
	"github.com/loadcheck/loadcheck/internal/workload/option"
	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/internal/workload/request"
	"github.com/loadcheck/loadcheck/internal/workload/template"
)

// Flags replace parts of every request of a run.
type Flags struct {
	files  *files.Reader
	method string
	header http.Header
	body   []byte
}

// New returns flags that replace nothing yet.
func New(reader *files.Reader) *Flags {
	return &Flags{files: reader, header: http.Header{}}
}

// Options returns the options that set the flags.
func (f *Flags) Options() []*option.Option {
	method := parse.One(&f.method, request.ParseMethod)
	method.Choices = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	return []*option.Option{{
		Name: "request", Short: "X", Value: method,
		Usage:   "the `METHOD`: GET, or POST with --body",
		NotAKey: "list requests under requests, each with its method",
	}, {
		Name: "header", Short: "H", Value: &parse.Value{Read: f.addHeader, Repeats: true},
		Usage:   "a `HEADER` as 'Name: value', or @FILE of them; repeatable",
		NotAKey: "write headers",
	}, {
		Name: "body", Value: &parse.Value{Read: f.setBody},
		Usage:   "the body: `TEXT`, or @FILE",
		NotAKey: "give it to one of the requests",
	}}
}

// Headers returns the headers that the flags set.
func (f *Flags) Headers() request.Headers { return request.LiteralHeaders(f.header) }

// Apply returns r as the flags change it. As with curl, a body makes it a POST
// of a form unless something says otherwise.
func (f *Flags) Apply(r request.Request) request.Request {
	r.Header = r.Header.With(f.Headers())
	if f.body != nil {
		r.Body = f.body
		r.BodyText = nil
		if r.Method == "" {
			r.Method = http.MethodPost
			r.BodyType = template.FormType
		}
	}
	r.Method = cmp.Or(f.method, r.Method)
	return r
}

func (f *Flags) addHeader(text string) error {
	path, fromFile := strings.CutPrefix(text, "@")
	if !fromFile {
		return request.AddHeaderLine(f.header, text)
	}
	content, err := f.files.Text("header", path, files.MaxSettings)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := request.AddHeaderLine(f.header, line); err != nil {
			return fmt.Errorf("%s: %w", path, parse.OnLine(i+1, err))
		}
	}
	return nil
}

func (f *Flags) setBody(text string) (err error) {
	f.body = []byte(text)
	if path, fromFile := strings.CutPrefix(text, "@"); fromFile {
		f.body, err = f.files.Bytes("body", path, files.MaxContent)
	}
	return err
}
