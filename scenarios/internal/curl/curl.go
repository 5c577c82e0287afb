// Package curl has the flags that describe a request, with curl's names and
// meanings.
package curl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Flags replace parts of every request of a run.
type Flags struct {
	files    *files.Reader
	warnings *parse.Warnings

	method  string
	head    bool
	follow  *bool
	header  http.Header // from -H, which outranks every other flag
	agent   http.Header
	user    *url.Userinfo
	cookies cookies
	body    body
}

// New returns flags that replace nothing yet.
func New(reader *files.Reader, warnings *parse.Warnings) *Flags {
	return &Flags{
		files: reader, warnings: warnings, header: http.Header{},
		cookies: cookies{files: reader},
		body:    body{files: reader, warnings: warnings},
	}
}

// Options returns the options that set the flags.
func (f *Flags) Options() []*option.Option {
	method := option.One(&f.method, request.ParseMethod)
	method.Choices = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	follow := &option.Value{Toggle: true, Set: func(text string) error {
		f.follow = new(bool)
		return option.Toggle(f.follow).Set(text)
	}}
	const inRequest = "list requests under requests, each with its method"
	return slices.Concat([]*option.Option{{
		Name: "request", Short: "X", Value: method, NotAKey: inRequest,
		Usage: "the `METHOD`: GET, or POST with a body",
	}, {
		Name: "head", Short: "I", Value: option.Toggle(&f.head), NotAKey: inRequest,
		Usage: "send HEAD requests",
	}, {
		Name: "header", Short: "H", Value: &option.Value{Set: f.addHeader, Repeats: true, FindFile: afterAt},
		Usage:   "a `HEADER` as 'Name: value', or @FILE of them; repeatable",
		NotAKey: "write headers",
	}, {
		Name: "user", Short: "u", Value: option.One(&f.user, parseUser),
		Usage:   "basic authentication as `USER:PASSWORD`",
		NotAKey: "put USER:${PASSWORD}@ before the host in url; the number of users is the key users",
	}, {
		Name: "cookie", Short: "b", Value: &option.Value{Set: f.cookies.add, Repeats: true, FindFile: cookieFile},
		Usage:   "send these `COOKIES`: 'a=1; b=2', or a file as curl -c writes it; repeatable",
		NotAKey: "write Cookie under headers",
	}, {
		Name: "user-agent", Short: "A", Value: &option.Value{Set: f.setAgent},
		Usage:   "the User-Agent's `NAME`; '' sends none",
		NotAKey: "write User-Agent under headers",
	}, {
		Name: "location", Short: "L", Value: follow,
		Usage:   "follow up to 10 redirects, with cookies; each chain counts as one request",
		NotAKey: "write redirects: follow",
	}}, option.NotKeys("give one of the requests a body", f.body.options()))
}

// Check refuses flags that contradict each other.
func (f *Flags) Check() error {
	if f.head && f.BodyFlag() != "" {
		return fmt.Errorf("--head sends no body, so it cannot go with --%s", f.BodyFlag())
	}
	return nil
}

// BodyFlag names a flag that gave a body, or is empty if none did.
func (f *Flags) BodyFlag() string { return f.body.flag }

// Removes reports whether -H removed a header.
func (f *Flags) Removes(name string) bool {
	values, named := f.header[http.CanonicalHeaderKey(name)]
	return named && values == nil
}

// WithBody returns r with the method and the body of the flags. As with curl, a
// body makes it a POST of a form unless something says otherwise.
func (f *Flags) WithBody(r request.Request) request.Request {
	if f.BodyFlag() != "" {
		r = f.body.apply(r)
	}
	if f.head {
		r.Method = http.MethodHead
	}
	r.Method = cmp.Or(f.method, r.Method)
	return r
}

// WithHeaders returns r, which must have its Base, with the headers, the
// credentials and the -L of the flags.
func (f *Flags) WithHeaders(r request.Request) request.Request {
	r.Header = r.Header.With(request.LiteralHeaders(f.agent))
	r.Follow = cmp.Or(f.follow, r.Follow)
	if f.user != nil {
		base := *r.Base
		base.User = f.user
		r.Base = &base
		r.Header = maps.Clone(r.Header)
		maps.DeleteFunc(r.Header, func(name string, _ []template.Text) bool {
			return strings.EqualFold(name, "Authorization")
		})
	}
	if cookie := f.cookies.header(r); cookie != "" {
		r.Header = r.Header.With(request.Headers{"Cookie": {{Value: cookie}}})
	} else if f.cookies.jar != nil {
		f.warnings.Add("some requests get no cookie from the file: its cookies have expired, or are for other URLs")
	}
	r.Header = r.Header.With(request.LiteralHeaders(f.header))
	if given := f.header.Get("Content-Type"); given != "" && strings.HasPrefix(r.BodyType, "multipart/") {
		r.Header = r.Header.With(request.Headers{"Content-Type": {{Value: f.body.form.contentType(given)}}})
	}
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

func (f *Flags) setAgent(name string) error {
	f.agent = http.Header{}
	return request.AddHeaderLine(f.agent, "User-Agent:"+name)
}

func parseUser(text string) (*url.Userinfo, error) {
	name, password, hasColon := strings.Cut(text, ":")
	switch {
	case !hasColon:
		return nil, errors.New("write USER:PASSWORD, or USER: for an empty password; none is asked for")
	case name == "" && password == "":
		return nil, errors.New("the user and the password are empty: is a variable unset?")
	}
	return url.UserPassword(name, password), nil
}

// afterAt finds the file in "@FILE".
func afterAt(text string) (before, path, after string) {
	if path, ok := strings.CutPrefix(text, "@"); ok {
		return "@", path, ""
	}
	return text, "", ""
}
