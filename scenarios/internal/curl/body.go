package curl

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// body collects the flags that give a body. They are of three kinds that do
// not mix: --body, --data and its relatives, and --form and its relative.
type body struct {
	files    *files.Reader
	warnings *parse.Warnings

	flag    string // the last one given
	content []byte
	form    *form
}

func (b *body) options() []*option.Option {
	whole := b.option("body", b.replace, afterAt, "the body: `TEXT`, or @FILE")
	whole.Value.Repeats = false
	data := b.option("data", b.piece(b.readText), afterAt,
		"a piece of a form: `TEXT`, or @FILE without its line breaks; pieces are joined by &")
	data.Short = "d"
	form := b.option("form", b.addField, formFile,
		"a `FIELD` of a multipart form: name=text, name=@FILE to upload, or name=<FILE; repeatable")
	form.Short = "F"
	return []*option.Option{
		whole,
		data,
		b.option("data-raw", b.piece(readRaw), nil, "as --data, with `TEXT` taken as it is"),
		b.option("data-binary", b.piece(b.readBinary), afterAt, "as --data, with `TEXT` or @FILE taken as it is"),
		b.option("data-urlencode", b.piece(b.readEncoded), encodedFile,
			"as --data, percent-encoding `TEXT`, name=TEXT or name@FILE"),
		form,
		b.option("form-string", b.addField, nil, "as --form, with the `FIELD`'s text taken as it is"),
	}
}

// option returns a flag that calls read, unless one of another kind came before.
func (b *body) option(name string, read func(flag, text string) error, find option.FileFinder, usage string,
) *option.Option {
	kind := func(flag string) string { return strings.Split(flag, "-")[0] }
	value := &option.Value{Repeats: true, FindFile: find, Set: func(text string) error {
		if b.flag != "" && kind(b.flag) != kind(name) {
			return fmt.Errorf("the request already has a body, from --%s", b.flag)
		}
		b.flag = name
		return read(name, text)
	}}
	return &option.Option{Name: name, Usage: usage, Value: value}
}

func (b *body) replace(flag, text string) (err error) {
	if b.content != nil {
		b.warnings.Add("--body was given more than once, and only the last is sent: --data joins its pieces")
	}
	b.content, err = b.readBinary(flag, text)
	return err
}

// piece returns a reader that adds what read gives to the body.
func (b *body) piece(read func(flag, text string) ([]byte, error)) func(flag, text string) error {
	return func(flag, text string) error {
		piece, err := read(flag, text)
		if len(b.content) > 0 {
			b.content = append(b.content, '&')
		}
		b.content = append(b.content, piece...)
		return err
	}
}

func readRaw(_, text string) ([]byte, error) { return []byte(text), nil }

func (b *body) readBinary(flag, text string) ([]byte, error) {
	if path, fromFile := strings.CutPrefix(text, "@"); fromFile {
		return b.files.Bytes(flag, path, files.MaxContent)
	}
	return []byte(text), nil
}

func (b *body) readText(flag, text string) ([]byte, error) {
	content, err := b.readBinary(flag, text)
	if strings.HasPrefix(text, "@") {
		for _, dropped := range []string{"\r", "\n", "\x00"} {
			content = bytes.ReplaceAll(content, []byte(dropped), nil)
		}
	}
	return content, err
}

func (b *body) readEncoded(flag, text string) ([]byte, error) {
	name, value, hasName := strings.Cut(text, "=")
	if before, path, _ := encodedFile(text); path != "" {
		content, err := b.files.Bytes(flag, path, files.MaxContent)
		if err != nil {
			return nil, err
		}
		name, value = strings.TrimSuffix(before, "@"), string(content)
	} else if !hasName {
		name, value = "", text
	}
	if name != "" {
		name += "="
	}
	return []byte(name + url.QueryEscape(value)), nil
}

// encodedFile finds the file in "@FILE" or "name@FILE".
func encodedFile(text string) (before, path, after string) {
	name, path, fromFile := strings.Cut(text, "@")
	if !fromFile || strings.Contains(text, "=") {
		return text, "", ""
	}
	return name + "@", path, ""
}

// apply puts the body into r.
func (b *body) apply(r request.Request) request.Request {
	r.Body = b.content
	r.BodyText = nil
	switch {
	case b.form != nil:
		r.Body = b.form.encode()
		r.BodyType = b.form.contentType("")
		r.Header = r.Header.With(request.Headers{"Content-Type": {{Value: r.BodyType}}})
	case r.Method == "" || b.flag != "body" && r.BodyType == "":
		r.BodyType = template.FormType
	}
	r.Method = cmp.Or(r.Method, http.MethodPost)
	return r
}
